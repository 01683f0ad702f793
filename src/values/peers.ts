import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { cacheFolder } from "./cache-folder.js";
import { UsageError } from "./errors.js";

/** An optional peer dependency: a large package that only some users install. */
export interface Peer {
  readonly name: string;
  readonly version: string;
  readonly neededBy: string;
  /** A subpath of the package, in place of its main file. */
  readonly entry?: string;
}

/** Where setup installs peers. It works for a global `jaz`, a clone or a project, and survives `npm ci`. */
export const packagesFolder = (): string => join(cacheFolder(), "packages");

/** The peer's main file, from the project or else from the packages folder. */
export function findPeer({ name, entry }: Peer): string | undefined {
  for (const from of [import.meta.url, join(packagesFolder(), "package.json")]) {
    try {
      return createRequire(from).resolve(entry ? `${name}/${entry}` : name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw error;
    }
  }
  return undefined;
}

/** The command that installs a peer in the current project, or else in `folder`. */
export const installCommand = ({ name, version }: Peer, folder?: string): string =>
  `npm install --ignore-scripts ${folder ? `--prefix "${folder}" ` : ""}${name}@${version}`;

export function requirePeer(peer: Peer): string {
  const file = findPeer(peer);
  if (file) return file;
  throw new UsageError(
    `${peer.neededBy} needs a package that is not installed; run: ${installCommand(peer)} ` +
      `(outside a project of your own, add --prefix "${packagesFolder()}")`,
  );
}

export const importPeer = async <Module>(peer: Peer): Promise<Module> => import(pathToFileURL(requirePeer(peer)).href);

/** For a peer that must be the project's own copy. `missing` is the message if it is not installed. */
export function orMissing<Module>(importing: Promise<Module>, missing: string): Promise<Module> {
  return importing.catch((cause: NodeJS.ErrnoException) => {
    throw cause.code === "ERR_MODULE_NOT_FOUND" ? new UsageError(missing, { cause }) : cause;
  });
}
