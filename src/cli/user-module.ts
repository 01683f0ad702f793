import { statSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { UsageError } from "../values/errors.js";
import { importFrom } from "./console/imports.js";
import { errorSentence } from "./report.js";

/** Imports the JavaScript or TypeScript file that a command was given. */
export async function importUserModule(file: string): Promise<object> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new UsageError(`There is no module at ${path}.`);
  return importFrom(path, pathToFileURL(path).href).catch((cause: unknown) => {
    throw new UsageError(`${file} cannot be loaded: ${errorSentence(cause)}`, { cause });
  });
}
