import { isPlainObject } from "../values/kinds.js";
import { isError } from "../values/realm.js";
import type { EventType } from "./hook.js";

type EffectRule = readonly [expected: string, test: (value: unknown) => boolean];
export type HookCallbackName =
  "onStart" | "verify" | "onPrompt" | "onFile" | "onHostAccess" | "onResult" | "onSubInvoke" | "onDefer" | "acquire";
type UncheckedObject = Record<string, unknown> | null | undefined;

const isText = (value: unknown) => typeof value === "string";
const isMessage = (value: UncheckedObject) =>
  isText(value?.content) && (value?.role === "system" || value?.role === "user" || value?.role === "assistant");
export const isMessageList = (value: unknown) => Array.isArray(value) && value.length > 0 && value.every(isMessage);
const isFinal = (value: UncheckedObject) =>
  value?.kind === "return" || (value?.kind === "throw" && isError(value.error));
const isContinue = (value: UncheckedObject) =>
  value?.kind === "continue" && isText(value.output) && (value.error === undefined || isError(value.error));
export const isChance = (value: UncheckedObject) =>
  isText(value?.seed) && typeof value?.now === "function" && typeof value.wait === "function";

const values: EffectRule = ["an object of named values", isPlainObject];
const flag: EffectRule = ["true or false", (value) => typeof value === "boolean"];
const argument: EffectRule = ["any value", () => true];
const off: EffectRule = ["false", (value) => value === false];
const reply: EffectRule = ["a reply with a text", (value) => isText((value as UncheckedObject)?.text)];
const final: EffectRule = [
  '{ kind: "return", value } or { kind: "throw", error }',
  (value) => isFinal(value as UncheckedObject),
];
const exec: EffectRule = [
  `${final[0]} or { kind: "continue", output }`,
  (value) => isFinal(value as UncheckedObject) || isContinue(value as UncheckedObject),
];
const model: EffectRule = ["a Model", (value) => typeof (value as UncheckedObject)?.complete === "function"];
const callback: EffectRule = ["a function", (value) => typeof value === "function"];
const onStart = callback;
const messages: EffectRule = ["a list of { role, content }", isMessageList];
const maxOutputTokens: EffectRule = [
  "a positive whole number",
  (value) => Number.isInteger(value) && Number(value) > 0,
];
const checkpoint: EffectRule = [
  "a checkpoint",
  (value) => isMessageList((value as UncheckedObject)?.messages) && Array.isArray((value as UncheckedObject)?.history),
];
const exit = { write: values };
const abort: EffectRule = ["an Error", isError];
const always: Record<string, EffectRule> = { abort, ...exit };

/** What the `Effects` type says, as run-time checks for hooks written in JavaScript. */
const RULES: Record<EventType | HookCallbackName, Record<string, EffectRule>> = {
  invokeEnter: {
    ...always,
    inputs: values,
    recursion: off,
    history: off,
    fallbackModel: model,
    isLastTurn: callback,
    toolNames: values,
  },
  invokeSend: { ...always, supply: final, onStart },
  invokeComplete: { ...always, replace: final, verify: callback },
  invokeExit: { ...exit, usage: ["the totals of a run, as in event.usage", (value) => isPlainObject(value)] },
  queryEnter: {
    ...always,
    transcript: messages,
    view: callback,
    callIdSeed: ["a string", isText],
    inputWindow: ["a positive number", (value) => typeof value === "number" && value > 0],
  },
  querySend: {
    ...always,
    supply: [`${reply[0]}, or an Error`, (value) => value instanceof Error || reply[1](value)],
    onStart,
    maxOutputTokens,
    wantsTokens: flag,
  },
  queryComplete: { ...always, replace: reply },
  queryExit: exit,
  queryRetry: always,
  execEnter: {
    ...always,
    code: ["a string", isText],
    setVariables: values,
    dropVariables: ["a list of names", (value) => Array.isArray(value) && value.every(isText)],
    chance: ["{ seed, now, wait }", (value) => isChance(value as UncheckedObject)],
    wrapChance: callback,
  },
  execSend: { ...always, supply: exec, onStart },
  execComplete: { ...always, replace: exec },
  execExit: exit,
  callEnter: { ...always, argument, callId: ["a string", isText] },
  callSend: { ...always, supply: final, onStart, approved: flag, defer: flag, argument },
  callComplete: { ...always, replace: final },
  callExit: exit,
  onStart: { abort },
  verify: { abort },
  onPrompt: { abort, messages, callIdSeed: ["a string", isText], restore: checkpoint },
  onDefer: { abort, supply: final, approved: flag },
  onFile: { abort, supply: final, onResult: callback },
  onHostAccess: { abort, wrap: callback },
  onResult: { abort },
  onSubInvoke: { abort, supply: final },
  acquire: { abort, maxOutputTokens },
};

/** The effects in what a handler returned. Throws on anything that looks like an effect but would have none. */
export function readEffects(
  handler: keyof typeof RULES | "onEvent",
  answer: unknown,
): Record<string, unknown> | undefined {
  if (answer === false || isError(answer)) {
    throw new Error(`it returned ${answer || "false"}; to stop the run, return { abort: error }`);
  }
  // An arrow function may return anything by accident, such as the result of `list.push`.
  if (!isPlainObject(answer)) return undefined;
  const rules = handler === "onEvent" ? {} : RULES[handler];
  for (const name of Object.keys(answer)) {
    const value = answer[name];
    if (value === undefined) continue;
    const rule = Object.hasOwn(rules, name) ? rules[name] : undefined;
    if (!rule) throw new Error(`it returned "${name}", but may return ${Object.keys(rules).join(", ") || "nothing"}`);
    if (!rule[1](value)) throw new Error(`its "${name}" must be ${rule[0]}`);
  }
  return answer;
}
