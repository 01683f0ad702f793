import type { OpeningParts } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { inspectShort } from "../../values/inspect-short.js";
import { digestOf } from "../digest.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { storeMessage } from "../patch.js";
import type { TraceInput } from "../trace.js";
import { type CurrentOpening, hashCallerInput } from "../upgrade/caller-input.js";

const PREVIEW_CHARS = 300;

const listed = (values: object, scope: boolean) =>
  Object.entries(values).map(([name, value]) => ({
    name,
    preview: inspectShort(value, PREVIEW_CHARS),
    scope,
    digest: digestOf(value),
  }));

export const storeInputs = ({ inputs, scope }: RunningInvoke): TraceInput[] => [
  ...listed(inputs, false),
  ...listed(scope, true),
];

/** `inputs` and `given` are computed lazily, since a replay whose prompts are unchanged needs neither. */
export function openingOf(running: RunningInvoke, written: readonly Message[], parts: OpeningParts): CurrentOpening {
  const known = {
    messages: written.map(storeMessage),
    parts,
    values: { ...running.scope, ...running.inputs },
    isInConversation: running.entered.conversation !== undefined,
  };
  let inputs: CurrentOpening["inputs"] | undefined;
  let given: CurrentOpening["given"] | undefined;
  return {
    ...known,
    source: written,
    language: running.entered.language,
    get inputs() {
      inputs ??= storeInputs(running);
      return inputs;
    },
    get given() {
      given ??= hashCallerInput(known);
      return given;
    },
  };
}
