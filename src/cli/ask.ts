import { invoke } from "../index.js";
import { UsageError } from "../values/errors.js";
import { preview } from "../values/preview.js";
import { Prompt } from "../values/prompt.js";
import type { Schema } from "../values/schema.js";
import type { Flags } from "./flags.js";
import { askForJson } from "./result.js";
import { hasKnownKeys, holdsKnownKey } from "./setup/keys.js";

/** Refuses what would show one of the user's keys to a model, and so to its provider and to every record. */
export async function refuseKeys(task: string, inputs: object): Promise<void> {
  if (!hasKnownKeys()) return;
  for (const [name, value] of [["The prompt", task], ...Object.entries(inputs)]) {
    const shown = typeof value === "string" ? value : (await preview(name, value, 50_000)).text;
    if (holdsKnownKey(shown))
      throw new UsageError(`${name} holds one of your API keys, so nothing was sent; remove it.`);
  }
}

/** Runs one prompt of the user's. */
export function ask(task: string, inputs: object, { json, returns }: Pick<Flags, "json"> & { returns?: Schema }) {
  return invoke({ task: new Prompt(task, {}), ...inputs }, { returns, local: { hooks: json ? [askForJson()] : [] } });
}
