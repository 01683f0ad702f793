import { statSync } from "node:fs";
import { resolve } from "node:path";
import { Writable } from "node:stream";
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

/** Keeps standard output for the caller. What a module writes there, as by `console.log`, goes to standard error. */
export function takeStdout(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new Writable({ write: (chunk, _encoding, done) => write(chunk, done) });
}
