import modules from "node:module";
import { pathToFileURL } from "node:url";
import { FROM_PREFIX, load, resolve } from "./module-hooks.js";

let registered = false;

/** Imports `specifier` as if from the file at `path`. TypeScript modules work too. */
export function importFrom(path: string, specifier: string): Promise<object> {
  if (modules.isBuiltin(specifier)) return import(specifier);
  if (!registered) {
    // Later versions of Node have `registerHooks`, and print a deprecation warning for `register`.
    const { registerHooks } = modules as { registerHooks?: (hooks: object) => void };
    if (registerHooks) registerHooks({ resolve, load });
    else modules.register("./module-hooks.js", import.meta.url);
    registered = true;
  }
  return import(FROM_PREFIX + encodeURIComponent(JSON.stringify([specifier, pathToFileURL(path).href])));
}
