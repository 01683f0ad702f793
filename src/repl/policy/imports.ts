import { createRequire, isBuiltin } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { clip } from "../../values/text.js";
import { nameList, refusal } from "./allow-list.js";
import { type FileUser, fileApi, grantsFiles } from "./files.js";

/** A specifier is a URL, in which `..` has several spellings, and `data:` would run any text on the host. */
const LEAVES_ITS_PLACE = /(^|\/)\.\.(\/|$)|[%\\?#\s]|^(?!node:)[a-z]+:/i;

const canonical = (name: string) => (isBuiltin(name) ? name.replace(/^(node:)?/, "node:") : name);

export function allowsImport(patterns: readonly string[], specifier: string): boolean {
  const name = canonical(specifier);
  const canonicalList = patterns.map((glob) => glob.replace(/[^!].*/, canonical));
  return nameList("imports", canonicalList).allows(name) && (patterns.includes(name) || !LEAVES_ITS_PLACE.test(name));
}

/** Loads a host module that the settings allow. `fs` gives the checked file API unless the real one is allowed. */
export async function importModule(user: FileUser, specifier: string): Promise<object> {
  const { settings } = user;
  const name = canonical(specifier);
  if (!allowsImport(settings.imports.patterns, name)) {
    if (!/^node:fs(\/promises)?$/.test(name) || !grantsFiles(settings))
      throw refusal("Importing", name, settings.imports);
    const files = name === "node:fs" ? fileApi(user) : fileApi(user).promises;
    return { ...files, default: files };
  }
  try {
    return await import(locate(name));
  } catch (error) {
    // Node's own message names folders of the host.
    const { code = "it threw while loading" } = error as NodeJS.ErrnoException;
    throw new Error(`The module "${clip(name, 200)}" could not be loaded: ${code}.`);
  }
}

/** Files are found from the working directory; packages from here, and failing that from there. */
function locate(name: string): string {
  if (/^[./]/.test(name)) return pathToFileURL(resolve(name)).href;
  try {
    return import.meta.resolve(name);
  } catch {
    return pathToFileURL(createRequire(resolve("index.js")).resolve(name)).href;
  }
}
