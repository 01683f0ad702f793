import { createRequire, isBuiltin } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { lazyImport } from "../../values/lazy-import.js";
import { clip } from "../../values/text.js";
import { allowsModule } from "../modules/list.js";
import type { ReplSettings } from "../settings.js";
import { nameList, notAllowedError } from "./allow-list.js";
import { type FileApiContext, fileApi, grantsFiles } from "./files.js";

/** Specifiers that a glob must not allow: in a URL `..` has several spellings, and `data:` would run any code. */
const UNSAFE_SPECIFIER = /(^|\/)\.\.(\/|$)|[%\\?#\s]|^(?!node:)[a-z]+:/i;

const loadModuleServer = lazyImport(() => import("../modules/serve.js"));

const canonical = (name: string) => (isBuiltin(name) ? name.replace(/^(node:)?/, "node:") : name);

export function allowsImport(patterns: readonly string[], specifier: string): boolean {
  const name = canonical(specifier);
  const canonicalList = patterns.map((glob) => glob.replace(/[^!].*/, canonical));
  return nameList("imports", canonicalList).allows(name) && (patterns.includes(name) || !UNSAFE_SPECIFIER.test(name));
}

/** All that agent code may import, as the prompt and a refusal list it. */
export function importable({ imports, modules }: ReplSettings): { readonly patterns: readonly string[] } {
  // The modules come last, since a later entry overrides a denial.
  return modules
    ? { patterns: [...imports.patterns.filter((glob) => !modules.names.includes(glob)), ...modules.names] }
    : imports;
}

/**
 * Gives the script of one of the sandbox's `modules`, or else loads a host module that the settings allow. `fs`
 * resolves to `fileApi` unless the real module is allowed.
 */
export async function importModule(context: FileApiContext, specifier: string): Promise<object | string> {
  const { settings } = context;
  if (settings.modules && allowsModule(settings.modules.names, specifier)) {
    return (await loadModuleServer()).moduleScript(context, settings.modules, specifier);
  }
  const name = canonical(specifier);
  if (!allowsImport(settings.imports.patterns, name)) {
    if (!/^node:fs(\/promises)?$/.test(name) || !grantsFiles(settings))
      throw notAllowedError("Importing", name, importable(settings));
    const files = name === "node:fs" ? fileApi(context) : fileApi(context).promises;
    return { ...files, default: files };
  }
  try {
    return await import(resolveSpecifier(name));
  } catch (error) {
    // Node's own message would reveal paths on the host.
    const { code = "it threw while loading" } = error as NodeJS.ErrnoException;
    throw new Error(`The module "${clip(name, 200)}" could not be loaded: ${code}.`);
  }
}

/** Resolves a file from the working directory, and a package from this module or else the working directory. */
function resolveSpecifier(name: string): string {
  if (/^[./]/.test(name)) return pathToFileURL(resolve(name)).href;
  try {
    return import.meta.resolve(name);
  } catch {
    return pathToFileURL(createRequire(resolve("index.js")).resolve(name)).href;
  }
}
