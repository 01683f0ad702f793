import { UsageError } from "../../../values/errors.js";

let found: string | undefined;

/** The URL of Pyodide's module. Asked early, so that no model call is paid for before its absence is known. */
export function locatePyodide(): string {
  try {
    found ??= import.meta.resolve("pyodide");
    return found;
  } catch (cause) {
    throw new UsageError("The Python REPL needs a package that is not installed; run: npm install pyodide@~314.0.8", {
      cause,
    });
  }
}
