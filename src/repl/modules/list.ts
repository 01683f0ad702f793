// The `modules` option: which libraries run inside the sandbox, and where they are on the host.
import { existsSync, statSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { isAbsolute, join, resolve } from "node:path";
import { UsageError } from "../../values/errors.js";
import { type Peer, requirePeer } from "../../values/peers.js";
import { clip } from "../../values/text.js";

export interface ModuleList {
  readonly names: readonly string[];
  /** The working directory when the REPL was made. */
  readonly folder: string;
}

/** Not a dependency, since it is large and has an install script. */
export const ESBUILD: Peer = { name: "esbuild", version: "0.28", neededBy: "Loading modules into the sandbox" };

/** No segment starts with a dot, so a path cannot leave its package or name a hidden file. */
const PACKAGE_PATH = /^@?[\w-][\w.-]*(\/[\w$@+-][\w$@+.-]*)*$/;
const MAX_SPECIFIER_CHARS = 300;

const isPackagePath = (specifier: string) => specifier.length <= MAX_SPECIFIER_CHARS && PACKAGE_PATH.test(specifier);
const isLocalFile = (name: string): boolean => /^\.\.?[\\/]/.test(name) || isAbsolute(name);
const packageNameOf = (specifier: string) => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");

/** Whether a specifier is one of the names, or a subpath of one that is a package. */
export function allowsModule(names: readonly string[], specifier: string): boolean {
  if (names.includes(specifier)) return true;
  if (!names.some((name) => specifier.startsWith(`${name}/`))) return false;
  return isPackagePath(specifier) && !/\/node_modules\/|\.json$/i.test(specifier);
}

/** Where packages are looked for after the working directory: a server is often started from elsewhere. */
export const fallbackFolders = (): string[] => packageFoldersFrom(import.meta.url);

// The argument only has to be a name that is not one of Node's own.
const packageFoldersFrom = (file: string) => createRequire(file).resolve.paths("package") ?? [];

export function findPackage(specifier: string, folder: string): string | undefined {
  return [...packageFoldersFrom(join(folder, "index.js")), ...fallbackFolders()]
    .map((packages) => join(packages, packageNameOf(specifier)))
    .find((path) => existsSync(path));
}

export const moduleError = (name: string, reason: string, cause?: unknown): UsageError =>
  new UsageError(`The module ${JSON.stringify(clip(name, 200))} cannot run in the sandbox: ${reason}`, { cause });

export const IMPORTS_ADVICE = "List it in imports instead, if agent code may have the rights of your process.";

function problemWith(name: string, folder: string): string | undefined {
  if (isLocalFile(name)) {
    const path = resolve(folder, name);
    return existsSync(path) && statSync(path).isFile() ? undefined : `there is no file at ${path}.`;
  }
  if (isPackagePath(name) && findPackage(name, folder)) return undefined;
  if (isBuiltin(name)) return `it is one of Node's own. ${IMPORTS_ADVICE}`;
  if (!isPackagePath(name)) return 'modules takes no globs or URLs, but names such as "lodash" and "./helpers.ts".';
  if (existsSync(resolve(folder, name))) return `it is not an installed package. For a file, write "./${name}".`;
  return `it is not installed in ${folder}; run: npm install ${packageNameOf(name)}`;
}

/** Checks what can be checked at once. `checkModules` finds the rest. */
export function moduleList(names: readonly string[] = []): ModuleList | undefined {
  if (!Array.isArray(names) || !names.every((name) => typeof name === "string")) {
    throw new UsageError('modules must be an array of names, such as ["lodash", "./helpers.ts"].');
  }
  if (names.length === 0) return undefined;
  const folder = process.cwd();
  for (const name of names) {
    const problem = problemWith(name, folder);
    if (problem) throw moduleError(name, problem);
  }
  requirePeer(ESBUILD);
  return { names: [...new Set(names)], folder };
}
