import { type FileHandle, open } from "node:fs/promises";
import { basename } from "node:path";
import { fullPath } from "../../values/cache-folder.js";
import { UsageError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { fileSha256 } from "../hub/download.js";
import { fetchFiles, type HubFile, type HubRepository, hasFiles, parseRepository } from "../hub/repository.js";
import type { Adapter } from "./options.js";

interface HubWeights {
  readonly repository: HubRepository;
  /** A file's name, or a quantisation. */
  readonly choice?: string;
}

export type Weights = { readonly path: string } | HubWeights;

/** This model does not reason before answering, which saves minutes a turn on a CPU. Its commit is pinned. */
export const DEFAULT_LOCAL_MODEL = {
  repository: { id: "unsloth/Qwen3-4B-Instruct-2507-GGUF", revision: "a06e946bb6b655725eafa393f4a9745d460374c9" },
  choice: "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
  size: 2_497_281_120,
  licence: "Apache-2.0",
} as const;

const DEFAULT_QUANTS = ["Q4_K_M", "Q4_K_S", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0"];
const PART_SUFFIX = /-(\d{5})-of-\d{5}(?=\.gguf$)/i;

/** Tells a path from a repository by syntax alone, so that a mistyped path is never sent to the hub. */
export function parseWeights(name: string | undefined): Weights {
  if (name === undefined) return DEFAULT_LOCAL_MODEL;
  if (typeof name !== "string") throw new UsageError("localModel takes a name first, or undefined for the default.");
  const [, head = "", choice] = /^([^:]*)(?::(.+))?$/.exec(name) ?? [];
  if (/^([.~\\/]|[a-z]:[\\/])/i.test(name) || (!choice && /\.gguf$/i.test(name))) return { path: fullPath(name) };
  const repository = parseRepository(head);
  if (repository) return { repository, choice };
  const given = JSON.stringify(clip(name, 80));
  throw new UsageError(`The local model ${given} must be the path of a .gguf file, "owner/repo" or "owner/repo:Q8_0".`);
}

export const isCached = (weights: HubWeights): boolean =>
  hasFiles(weights.repository, (files) => pickWeights(files, weights));

/** The path of the file to load, which is downloaded if need be. */
export async function fetchWeights(weights: Weights, options: Parameters<typeof fetchFiles>[2]): Promise<string> {
  if ("path" in weights) return weights.path;
  const [first] = await fetchFiles(weights.repository, (files) => pickWeights(files, weights), options);
  return first as string;
}

/** Picks the file that matches a name or a quantisation, followed by its other parts if it is split. */
function pickWeights(files: readonly HubFile[], { repository: { id }, choice }: HubWeights): HubFile[] {
  const models = files.filter(({ path }) => /\.gguf$/i.test(path) && !/mmproj|imatrix/i.test(basename(path)));
  const firstParts = models.filter(({ path }) => Number(PART_SUFFIX.exec(path)?.[1] ?? 1) === 1);
  if (firstParts.length === 0) {
    throw new UsageError(`${id} has no GGUF file; choose a repository that has, whose name mostly ends in -GGUF.`);
  }
  const named = (wanted: string) => {
    const exact = firstParts.filter(({ path }) => path === wanted);
    const ending = `-${wanted}.gguf`.toLowerCase().replaceAll(".", "-");
    const hasEnding = ({ path }: HubFile) =>
      `-${path.replace(PART_SUFFIX, "")}`.toLowerCase().replace(/[./]/g, "-").endsWith(ending);
    return exact.length > 0 ? exact : firstParts.filter(hasEnding);
  };
  const byDefault = () =>
    firstParts.length === 1 ? firstParts : DEFAULT_QUANTS.map(named).find(({ length }) => length > 0);
  const [first, ...others] = (choice ? named(choice) : byDefault()) ?? [];
  if (!first || others.length > 0) {
    const names = clip((first ? [first, ...others] : firstParts).map(({ path }) => path).join(", "), 1_500);
    const problem = first ? "has several files that fit" : `has no ${choice ?? "usual quantisation"}`;
    throw new UsageError(`${id} ${problem}; write "local/${id}:FILE" with one of: ${names}.`);
  }
  const baseName = first.path.replace(PART_SUFFIX, "");
  const isLaterPart = (file: HubFile) => !firstParts.includes(file) && file.path.replace(PART_SUFFIX, "") === baseName;
  return [first, ...(PART_SUFFIX.test(first.path) ? models.filter(isLaterPart) : [])];
}

/** Opens a file and checks that it is GGUF, because llama.cpp would report only that loading failed. */
async function withGguf<T>(path: string, advice: string, use: (file: FileHandle) => T): Promise<Awaited<T>> {
  let file: FileHandle | undefined;
  try {
    file = await open(path);
    const { buffer } = await file.read({ buffer: Buffer.alloc(4), position: 0 });
    if (buffer.toString() !== "GGUF") throw new UsageError(`${path} is not a GGUF file; ${advice}.`);
    return await use(file);
  } catch (cause) {
    const { code, syscall } = cause as NodeJS.ErrnoException;
    if (!syscall) throw cause;
    if (code === "EISDIR") throw new UsageError(`${path} is a folder, not a GGUF file; ${advice}.`, { cause });
    const fault = code === "ENOENT" ? "does not exist" : `cannot be read (${code})`;
    throw new UsageError(`${path} ${fault}; check the path.`, { cause });
  } finally {
    await file?.close();
  }
}

/** Checks the files and returns a version label. Adapters are hashed, because a trainer may reuse one path. */
export async function weightVersion(path: string, adapters: readonly Required<Adapter>[], signal: AbortSignal) {
  const names = [await withGguf(path, "convert it with llama.cpp's convert_hf_to_gguf.py", () => basename(path))];
  for (const { path, scale } of adapters) {
    const hash = await withGguf(path, "convert it with llama.cpp's convert_lora_to_gguf.py", (file) =>
      fileSha256(file, signal),
    );
    names.push(`${hash.slice(0, 12)}${scale === 1 ? "" : `*${scale}`}`);
  }
  return names.join("+");
}
