import { envVar } from "../../models/environment.js";
import { checkModelOptions, type ModelOptions } from "../../models/options.js";
import { EXAMPLE_ID } from "../../models/recommended.js";
import { UsageError } from "../../values/errors.js";
import { errorSentence, note } from "../report.js";
import type { Runner } from "../runner.js";
import { prepareModel } from "./local-model.js";
import { buildModel, type Choice, changeModel, checkPriced, closeModel } from "./model-choice.js";
import { type Probe, probe } from "./probe.js";
import { saveModel, settingsPath } from "./settings.js";

/** Any reply will do. OpenAI refuses a lower ceiling. */
const PING: Probe = { messages: [{ role: "user", content: "Reply with OK." }], maxOutputTokens: 16 };

export async function ping(runner: Runner, choice: Choice, signal: AbortSignal, key?: string): Promise<void> {
  const model = buildModel(choice, key);
  checkPriced(model, runner.flags);
  await prepareModel(choice.id, signal);
  await runner.aside(signal, () => probe(model, PING)).finally(() => closeModel(model));
}

/** Uses a model from now on. If it cannot be saved, that is only reported. */
export async function adopt(runner: Runner, choice: Choice): Promise<void> {
  runner.use(choice);
  try {
    await saveModel(choice.id, choice.options);
    note(`The model is ${choice.id}, saved in ${settingsPath()}.`);
  } catch (error) {
    note(`The model is ${choice.id}, but only until you leave: ${errorSentence(error)}`);
  }
  const named = envVar("JAZ_MODEL");
  if (named && named !== choice.id) note("JAZ_MODEL is set, and wins at the next start unless you unset it.");
}

export async function switchModel(runner: Runner, signal: AbortSignal, id: string, options: ModelOptions = {}) {
  if (typeof id !== "string") throw new UsageError(`switchModel takes an id, as in switchModel("${EXAMPLE_ID}").`);
  checkModelOptions(options);
  if ("apiKey" in options) throw new UsageError("switchModel takes no key; store one with setCredential(provider).");
  const choice = changeModel(runner.choice, id, options);
  await ping(runner, choice, signal);
  await adopt(runner, choice);
}
