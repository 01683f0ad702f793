import { checkModelOptions, type ModelOptions } from "../../models/options.js";
import { EXAMPLE_ID } from "../../models/recommended.js";
import { envVar } from "../../values/environment.js";
import { UsageError } from "../../values/errors.js";
import { errorSentence, note } from "../report.js";
import type { CliRunner } from "../runner.js";
import { prepareModel } from "./local-model.js";
import { buildModel, type ChosenModel, changeModel, checkPriced, closeModel } from "./model-choice.js";
import { type ProbeRequest, probe } from "./probe.js";
import { saveModel, settingsPath } from "./settings.js";

/** Any reply will do. OpenAI rejects a lower `maxOutputTokens`. */
const PING: ProbeRequest = { messages: [{ role: "user", content: "Reply with OK." }], maxOutputTokens: 16 };

export async function ping(runner: CliRunner, choice: ChosenModel, signal: AbortSignal, key?: string): Promise<void> {
  const model = buildModel(choice, key);
  checkPriced(model, runner.flags);
  await prepareModel(choice.id, signal);
  await runner.runInternal(signal, (options) => probe(model, PING, options)).finally(() => closeModel(model));
}

/** Switches to a model and saves it. A failure to save is reported, not thrown. */
export async function useAndSaveModel(runner: CliRunner, choice: ChosenModel): Promise<void> {
  runner.useModel(choice);
  try {
    await saveModel(choice.id, choice.options);
    note(`The model is ${choice.id}, saved in ${settingsPath()}.`);
  } catch (error) {
    note(`The model is ${choice.id}, but only until you leave: ${errorSentence(error)}`);
  }
  const named = envVar("JAZ_MODEL");
  if (named && named !== choice.id) note("JAZ_MODEL is set, and wins at the next start unless you unset it.");
}

export async function switchModel(runner: CliRunner, signal: AbortSignal, id: string, options: ModelOptions = {}) {
  if (typeof id !== "string") throw new UsageError(`switchModel takes an id, as in switchModel("${EXAMPLE_ID}").`);
  checkModelOptions(options);
  if ("apiKey" in options) throw new UsageError("switchModel takes no key; store one with setCredential(provider).");
  const choice = changeModel(runner.choice, id, options);
  await ping(runner, choice, signal);
  await useAndSaveModel(runner, choice);
}
