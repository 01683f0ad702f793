// What every worker would refuse, whatever its REPL, keys and addresses.
import type { Repl } from "../../core/repl.js";
import { checkVariables } from "../../core/variables.js";
import { backendModel } from "../../models/backends.js";
import { namedSource } from "../../models/source.js";
import { messageOf, UsageError } from "../../values/errors.js";
import type { Work } from "../work.js";

/** The words that a worker's REPL reserves are unknown here. */
const ANY_REPL = { reserved: new Set<string>() } as Pick<Repl, "reserved"> as Repl;
/** Keeps this process's environment out of the check. Nothing connects to it. */
const ANY_SERVER = { baseUrl: "https://unused.invalid" };

export function checkVariableNames(path: string, inputs: Work<string>["inputs"], scope: Work<string>["scope"]): void {
  try {
    checkVariables(ANY_REPL, Object.fromEntries(inputs), Object.fromEntries(scope));
  } catch (cause) {
    throw new UsageError(`${path}: ${messageOf(cause)}`);
  }
}

/** Both of these read the id as a worker would, and load nothing until a model is called. */
export function checkModelId(id: string): void {
  if (!backendModel(id, {})) namedSource(id, ANY_SERVER);
}
