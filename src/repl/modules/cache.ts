// Keeps bundles in memory and on disk, for as long as nothing that they were made from changes.
import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { cacheFolder } from "../../values/cache-folder.js";
import { cached } from "../../values/once.js";
import { requirePeer } from "../../values/peers.js";
import { buildScript, digestOf } from "./bundle.js";
import type { BundleRequest } from "./graph.js";
import { ESBUILD, fallbackFolders } from "./list.js";

export interface ModuleBundle {
  readonly script: string;
  /** The files and folders that it depends on. */
  readonly watched: readonly string[];
  /** A hash of their state when it was made. */
  readonly stamp: string;
}

const MAX_IN_MEMORY = 32;
const STATS_AT_ONCE = 256;
const inMemory = new Map<string, ModuleBundle>();
const inProgress = new Map<string, Promise<ModuleBundle>>();

/**
 * Besides the files themselves: what could make an import refer to another file, such as a new sibling, a manifest or
 * a link to another version, and the code that bundles.
 */
function watchedFor(paths: readonly string[], { specifier, folder }: BundleRequest): string[] {
  const ownFiles = ["bundle.js", "graph.js", "script-format.js"].map((name) =>
    fileURLToPath(new URL(name, import.meta.url)),
  );
  const watched = new Set([...paths, ...paths.map(dirname), ...fallbackFolders(), ...ownFiles, requirePeer(ESBUILD)]);
  const scopes = new Set([specifier, ...paths].flatMap((path) => path.match(/@[\w.-]+(?=[\\/])/g) ?? []));
  const names = ["package.json", "tsconfig.json", ...["", ...scopes].map((scope) => join("node_modules", scope))];
  const folders = new Set([folder, ...paths.map(dirname)]);
  for (const each of folders) {
    folders.add(dirname(each));
    for (const name of names) watched.add(join(each, name));
  }
  return [...watched];
}

/** It is the time of change that is read, because an installer may give every version the same time of modification. */
async function changeTimes(paths: readonly string[]): Promise<number[]> {
  const times: number[] = [];
  const timeOf = async (path: string) => (await stat(path).catch(() => undefined))?.ctimeMs ?? 0;
  for (let at = 0; at < paths.length; at += STATS_AT_ONCE) {
    times.push(...(await Promise.all(paths.slice(at, at + STATS_AT_ONCE).map(timeOf))));
  }
  return times;
}

async function ifFresh(bundle: ModuleBundle | undefined): Promise<ModuleBundle | undefined> {
  return bundle && digestOf((await changeTimes(bundle.watched)).join()) === bundle.stamp ? bundle : undefined;
}

/** A file is a checksum, a line break and the bundle as JSON. One that cannot be used is as good as none. */
async function readBundle(file: string): Promise<ModuleBundle | undefined> {
  const text = await readFile(file, "utf8").catch(() => "");
  const json = text.slice(text.indexOf("\n") + 1);
  return text.startsWith(`${digestOf(json)}\n`) ? JSON.parse(json) : undefined;
}

/** Replaces the file in one step, since other processes may be reading or writing it. */
async function writeBundle(file: string, bundle: ModuleBundle): Promise<void> {
  const json = JSON.stringify(bundle);
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(draft, `${digestOf(json)}\n${json}`, { mode: 0o600 });
    await rename(draft, file);
  } catch {
    // The next process bundles again.
    await rm(draft, { force: true }).catch(() => {});
  }
}

async function buildBundle(request: BundleRequest, file: string): Promise<ModuleBundle> {
  const startedAt = Date.now();
  const { script, paths } = await buildScript(request);
  const watched = watchedFor(paths, request);
  const times = await changeTimes(watched);
  // A file that changed meanwhile may have been read before the change.
  const isSettled = times.slice(0, paths.length).every((time) => time < startedAt + 1);
  const bundle = { script, watched, stamp: isSettled ? digestOf(times.join()) : "" };
  if (isSettled) await writeBundle(file, bundle);
  return bundle;
}

async function loadBundle(request: BundleRequest, file: string): Promise<ModuleBundle> {
  const bundle =
    (await ifFresh(inMemory.get(file))) ??
    (await ifFresh(await readBundle(file))) ??
    (await buildBundle(request, file));
  inMemory.delete(file);
  inMemory.set(file, bundle);
  if (inMemory.size > MAX_IN_MEMORY) inMemory.delete(inMemory.keys().next().value as string);
  return bundle;
}

export function bundleFor(request: BundleRequest): Promise<ModuleBundle> {
  const key = digestOf(JSON.stringify([request.specifier, request.folder, request.isListed, import.meta.url]));
  const file = join(cacheFolder(), "modules", key);
  return cached(inProgress, file, () => loadBundle(request, file).finally(() => inProgress.delete(file)));
}
