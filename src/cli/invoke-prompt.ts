import { invoke } from "../index.js";
import { UsageError } from "../values/errors.js";
import { preview } from "../values/preview.js";
import { Prompt } from "../values/prompt.js";
import type { Schema } from "../values/schema.js";
import { requireJsonResult } from "./result.js";
import { containsKnownKey, hasKnownKeys } from "./setup/keys.js";

/** Throws if the prompt or an input contains one of the user's API keys, which the provider and logs would get. */
export async function assertNoKeys(task: string, inputs: object): Promise<void> {
  if (!hasKnownKeys()) return;
  for (const [name, value] of [["The prompt", task], ...Object.entries(inputs)]) {
    const shown = typeof value === "string" ? value : (await preview(name, value, 50_000)).text;
    if (containsKnownKey(shown))
      throw new UsageError(`${name} holds one of your API keys, so nothing was sent; remove it.`);
  }
}

/** Runs one prompt of the user's. */
export function invokePrompt(task: string, inputs: object, { json, returns }: { json?: boolean; returns?: Schema }) {
  const hooks = json ? [requireJsonResult()] : [];
  return invoke({ task: new Prompt(task, {}), ...inputs }, { returns, local: { hooks } });
}
