import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder } from "../../values/cache-folder.js";
import { ModelError, UsageError } from "../../values/errors.js";
import { download, hasStarted, isComplete } from "./download.js";
import { type OnProgress, progressPrinter } from "./progress.js";
import { hubFetch, hubUrl, toDownloadError } from "./request.js";

/** A model's repository on Hugging Face. */
export interface HubRepository {
  readonly id: string;
  readonly revision: string;
}

export interface HubFile {
  readonly path: string;
  readonly size: number;
  /** The hub lists a hash only for large (LFS) files. */
  readonly sha256?: string;
}

interface RepositoryListing {
  readonly commit: string;
  readonly files: readonly HubFile[];
}

const WORD = String.raw`\w[\w.-]*`;
const REPOSITORY = new RegExp(`^(${WORD}/${WORD})(?:@(${WORD}(?:/${WORD})*))?$`);
/** A file name from the hub becomes a local path, so it must not lead out of the cache. */
const isSafePath = (path: string) => !/[\\:\p{C}]|(^|\/)\.{0,2}(\/|$)/u.test(path);

export function parseRepository(text: string): HubRepository | undefined {
  const [, id, revision = "main"] = REPOSITORY.exec(text) ?? [];
  return id ? { id, revision } : undefined;
}

export const modelsFolder = (): string => join(cacheFolder(), "models");
const folderOf = ({ id, revision }: HubRepository) => join(modelsFolder(), `${id}@${encodeURIComponent(revision)}`);
const listingPath = (repository: HubRepository) => join(folderOf(repository), ".listing.json");

type FilePicker = (files: readonly HubFile[]) => readonly HubFile[];

/** Ignored until a download has started, because a gated repository masks its hashes until access is granted. */
function cachedListing(repository: HubRepository): RepositoryListing | undefined {
  if (!existsSync(listingPath(repository))) return undefined;
  const listing: RepositoryListing = JSON.parse(readFileSync(listingPath(repository), "utf8"));
  return listing.files.some(({ path }) => hasStarted(join(folderOf(repository), path))) ? listing : undefined;
}

/** Whether `fetchFiles` would download nothing. */
export function hasFiles(repository: HubRepository, pick: FilePicker): boolean {
  try {
    const listing = cachedListing(repository);
    const isCached = ({ path, size }: HubFile) => isComplete(join(folderOf(repository), path), size);
    return !!listing && pick(listing.files).every(isCached);
  } catch {
    // `fetchFiles` will report what is wrong with the cache or with `pick`.
    return false;
  }
}

/**
 * Returns the local paths of the files that `pick` chooses, downloading any that are missing. The repository's listing
 * is cached with them, so that a cached model needs no network and never mixes two commits.
 */
export async function fetchFiles(
  repository: HubRepository,
  pick: FilePicker,
  { signal, onProgress = progressPrinter(process.stderr) }: { signal: AbortSignal; onProgress?: OnProgress },
): Promise<string[]> {
  const folder = folderOf(repository);
  const listingFile = listingPath(repository);
  try {
    const cached = cachedListing(repository);
    const listing = cached ?? (await fetchListing(repository, signal));
    const files = pick(listing.files);
    if (!cached) {
      const temporary = `${listingFile}.${randomUUID()}`;
      await mkdir(folder, { recursive: true });
      await writeFile(temporary, JSON.stringify(listing), { flush: true });
      await rename(temporary, listingFile);
    }
    for (const file of files) {
      const url = hubUrl(repository.id, "resolve", listing.commit, file.path);
      await download({ ...file, repository: repository.id, url, target: join(folder, file.path), signal, onProgress });
    }
    return files.map(({ path }) => join(folder, path));
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof ModelError || cause instanceof UsageError) throw cause;
    const advice = "make room there, remove that folder, or set JAZ_CACHE_DIR to another";
    throw new ModelError(`${folder} cannot be used (${(cause as Error).message}); ${advice}.`, { cause });
  }
}

interface HubTreeEntry {
  readonly type: string;
  readonly path: string;
  readonly size: number;
  readonly lfs?: { readonly oid: string };
}

async function fetchListing({ id, revision }: HubRepository, signal: AbortSignal): Promise<RepositoryListing> {
  try {
    const info = await hubFetch(id, `${hubUrl("api/models", id)}/revision/${encodeURIComponent(revision)}`, { signal });
    const { sha: commit } = (await info.json()) as { sha: string };
    const tree = `${hubUrl("api/models", id, "tree", commit)}?recursive=true`;
    const entries: HubTreeEntry[] = [];
    for (let url: string | undefined = tree; url; ) {
      const page = await hubFetch(id, url, { signal });
      entries.push(...((await page.json()) as HubTreeEntry[]));
      // Only the query is taken from the link, so that the token goes to no other server.
      const next = /<[^>?]*(\?[^>]*)>;\s*rel="next"/.exec(page.headers.get("link") ?? "")?.[1];
      url = next && new URL(next, tree).href;
    }
    const files = entries.filter(({ type, path }) => type === "file" && isSafePath(path));
    return { commit, files: files.map(({ path, size, lfs }) => ({ path, size, sha256: lfs?.oid })) };
  } catch (error) {
    throw toDownloadError(id, error);
  }
}
