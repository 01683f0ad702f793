import type { CallCharge, Model, ModelReply } from "../../core/model.js";
import { REPLY_RULES } from "../../core/protocol.js";
import { isAmount } from "../../hooks/budget/charges.js";
import type { UsageBound } from "../../hooks/budget/usage-bound.js";
import type { TraceModel, TraceQuery } from "../trace.js";
import { withoutUndefined } from "../tree.js";

// A model may be the user's own code. Only known fields with valid values are copied from it, so that a journal holds
// no API key and can always be parsed again.

function numbersIn<T extends object>(source: T | undefined, names: readonly (keyof T)[]): T {
  const numbers = {} as T;
  for (const name of names) if (source && isAmount(source[name])) numbers[name] = source[name];
  return numbers;
}

export function storeModel(model: Pick<Model, keyof TraceModel>): TraceModel {
  const price = numbersIn(model.price, ["input", "output", "cacheRead", "cacheWrite"]);
  const priced = price.input !== undefined && price.output !== undefined;
  return {
    ...numbersIn(model, ["contextWindow", "inputLimit", "maxOutputTokens"]),
    id: model.id,
    ...(priced && { price }),
  };
}

export function storeCharge(charge: CallCharge = {}): CallCharge {
  const usage = numbersIn(charge.usage, [
    "inputTokens",
    "outputTokens",
    "cachedTokens",
    "cacheWriteTokens",
    "reasoningTokens",
  ]);
  const counted = usage.inputTokens !== undefined && usage.outputTokens !== undefined;
  return { ...numbersIn(charge, ["costUsd"]), ...(counted && { usage }) };
}

function storeProgram({ program }: ModelReply): ModelReply["program"] {
  if (typeof program?.id !== "string") return undefined;
  const state = typeof program.state === "string" ? program.state : undefined;
  return withoutUndefined({ id: program.id, isTrial: program.isTrial ? (true as const) : undefined, state });
}

export const storeReply = (reply: ModelReply): ModelReply =>
  withoutUndefined({
    text: reply.text,
    finish: (["stop", "length", "filter"] as const).find((finish) => finish === reply.finish),
    ...storeCharge(reply),
    requestId: typeof reply.requestId === "string" ? reply.requestId : undefined,
    program: storeProgram(reply),
  });

/** The version of the rules for reading a reply. It is the current one, unless an older journal supplied the reply. */
export const storeRules = ({ rules }: ModelReply): number => (rules === 1 ? rules : REPLY_RULES);

export const storeCeiling = ({ inputTokens, outputTokens }: UsageBound): TraceQuery["ceiling"] =>
  Number.isFinite(outputTokens) ? { inputTokens, outputTokens } : undefined;
