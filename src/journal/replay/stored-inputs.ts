import type { OpeningParts } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { inspectShort } from "../../values/inspect-short.js";
import { digestOf } from "../digest.js";
import { storeMessage } from "../patch.js";
import type { TraceInput } from "../trace.js";
import { givenIn, type Opening } from "../upgrade/given.js";
import type { Running } from "./running.js";

const PREVIEW_CHARS = 300;

const listed = (values: object, scope: boolean) =>
  Object.entries(values).map(([name, value]) => ({
    name,
    preview: inspectShort(value, PREVIEW_CHARS),
    scope,
    digest: digestOf(value),
  }));

export const storeInputs = ({ inputs, scope }: Running): TraceInput[] => [
  ...listed(inputs, false),
  ...listed(scope, true),
];

/** Its hashes are made when first read, since a replay whose prompts are as recorded needs none. */
export function openingOf(running: Running, written: readonly Message[], parts: OpeningParts): Opening {
  const known = { messages: written.map(storeMessage), parts, values: { ...running.scope, ...running.inputs } };
  let inputs: Opening["inputs"] | undefined;
  let given: Opening["given"] | undefined;
  return {
    ...known,
    source: written,
    language: running.entered.language,
    get inputs() {
      inputs ??= storeInputs(running);
      return inputs;
    },
    get given() {
      given ??= givenIn(known);
      return given;
    },
  };
}
