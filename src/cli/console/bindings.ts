import { builtinModules, createRequire } from "node:module";
import type { ModelOptions } from "../../models/options.js";
import { describe } from "../../values/describe.js";
import { UsageError } from "../../values/errors.js";
import type { CliRunner } from "../runner.js";
import { removeCredential, setCredential } from "../setup/credentials-command.js";
import { listCredentials } from "../setup/keys.js";
import { switchModel } from "../setup/switch-model.js";
import { setup } from "../setup/wizard.js";
import { canAsk } from "../terminal/questions.js";

export const ENTRY_POINTS: Readonly<Record<string, () => Promise<object>>> = {
  "jaz-ts": () => import("../../index.js"),
  "jaz-ts/files": () => import("../../files/index.js"),
  "jaz-ts/hooks": () => import("../../hooks/index.js"),
  "jaz-ts/models": () => import("../../models/index.js"),
  "jaz-ts/repl": () => import("../../repl/index.js"),
  "jaz-ts/tools": () => import("../../tools/index.js"),
  "jaz-ts/trace": () => import("../../export/index.js"),
  "jaz-ts/testing": () => import("../../models/testing.js"),
};

/** Creates the console's initial variables. `signal` returns the abort signal of the statement that is running. */
export async function initialVariables(runner: CliRunner, path: string, signal: () => AbortSignal) {
  const variables: Record<string, unknown> = Object.create(null);
  const require = createRequire(path);
  for (const name of builtinModules) {
    if (/^[a-z]\w*$/.test(name) && !(name in globalThis)) bindGetter(variables, name, () => require(name));
  }
  bindGetter(variables, "z", () => createRequire(import.meta.url)("zod").z);
  const api = Object.assign({}, ...(await Promise.all(Object.values(ENTRY_POINTS).map((load) => load()))));
  const consoleOnly = { jaz: api, require, _: undefined, ...setupFunctions(runner, signal) };
  return Object.assign(variables, api, consoleOnly, runner.scope, runner.inputs);
}

/** Defines a variable that calls `get` on each read, until the user assigns to it. */
export function bindGetter(variables: object, name: string, get: () => unknown): void {
  const set = (value: unknown) => Object.defineProperty(variables, name, { value, writable: true, enumerable: true });
  Object.defineProperty(variables, name, { get, set, configurable: true });
}

function setupFunctions(runner: CliRunner, signal: () => AbortSignal) {
  return {
    setup: describe(
      () => setup(runner, signal()),
      "Asks for a provider, a key and a model, tries them and saves them.",
    ),
    switchModel: describe(
      (id: string, options?: ModelOptions) => switchModel(runner, signal(), id, options),
      "Tries a model, and if it answers, uses and saves it. The options are those of model().",
    ),
    setCredential: describe(async (provider: string, ...key: unknown[]) => {
      if (key.length > 0) throw new UsageError("Leave the key out: setCredential(provider) asks for it, hidden.");
      if (!canAsk()) throw new UsageError("setCredential needs a terminal; pipe the key to jaz credentials set.");
      await setCredential(provider);
    }, "Asks for the key of a provider or of a server's URL, and stores it."),
    removeCredential: describe(removeCredential, "Removes a stored key."),
    listCredentials: describe(listCredentials, "Says where there are keys, without showing them."),
  };
}
