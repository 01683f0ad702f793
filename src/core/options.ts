import { types } from "node:util";
import { checkCopiesAgree } from "../values/copies.js";
import { checkDescription } from "../values/describe.js";
import { UsageError } from "../values/errors.js";
import { HANDLERS, registerHandle } from "../values/handles.js";
import type { DescriptionEntry } from "../values/invoke-descriptions.js";
import { isObject, isPlainObject } from "../values/kinds.js";
import { checkKeys, checkNumber } from "../values/options.js";
import type { Schema } from "../values/schema.js";
import { hasOtherCopies } from "../values/shared-state.js";
import type { Hook } from "./hook.js";
import { checkPhase } from "./hook-order.js";
import type { ModelChoice } from "./model.js";
import type { Protocol } from "./protocol.js";
import type { Repl } from "./repl.js";
import { checkRetry, type RetryOptions } from "./retry.js";

/** The parts that an invoke is made of. */
export interface Parts {
  /** `"provider/name"`, an AI SDK language model, or a `Model`. Default: `JAZ_MODEL`. */
  model?: ModelChoice;
  /** Default: `sandboxRepl()`. */
  repl?: Repl;
  /** Default: `codeOnly()`. */
  protocol?: Protocol;
  /** Added to the inherited hooks, which nothing removes. */
  hooks?: readonly Hook[];
}

/** Options that reach sub-invokes. */
export interface Options extends Parts {
  /** Variables bound at every depth. */
  scope?: object;
  /** What `describe` takes, for these invokes only. A later entry for an object overrides or adds to an earlier one. */
  descriptions?: readonly DescriptionEntry[] | ReadonlyMap<object, string>;
  /** Cancels model calls, tools and sub-invokes. */
  signal?: AbortSignal;
  /** How often, and after what waits, a failed model call is made again. */
  retry?: RetryOptions;
  /** How often an invoke may return a value that does not match `returns` and go on. Default: no limit. */
  maxReturnFailures?: number;
  /** Parts for the invokes at one absolute depth. The root has depth 1. */
  byDepth?: Readonly<Record<number, Parts>>;
}

export interface InvokeOptions<Returns extends Schema = Schema> extends Options {
  /** What the result must be. The model is shown it as a type, and told when its value does not match. */
  returns?: Returns;
  /** Names this invoke, as a batch item's id does. */
  key?: string;
  /** Parts for this invoke alone. */
  local?: Parts;
  /** `false` leaves out the defaults that `configure` set, except a `signal`. A sub-invoke inherits all the same. */
  useDefaults?: boolean;
  /** For a sub-invoke that an agent started in another process: the depth of its parent there. */
  parentDepth?: number;
}

const PARTS = ["model", "repl", "protocol", "hooks"];
export const INHERITED = [...PARTS, "scope", "descriptions", "signal", "retry", "maxReturnFailures", "byDepth"];
const ALL = [...INHERITED, "returns", "key", "local", "useDefaults", "parentDepth"];
const LIKE_A_HANDLER = /^(on)?_?(invoke|query|exec|call)_?(enter|send|complete|exit|retry|start|end)$/i;

const has = (value: unknown, method: string) => isObject(value) && typeof Reflect.get(value, method) === "function";

export function checkOptions(owner: "configure" | "withOptions" | "invoke", options: InvokeOptions): void {
  checkKeys(owner, options, owner === "invoke" ? ALL : INHERITED);
  checkParts(options);
  const { scope, signal, retry, byDepth, key, local } = options;
  if (scope !== undefined && !isPlainObject(scope)) throw new UsageError("scope must be an object of named values.");
  if (options.descriptions !== undefined) checkDescriptions(options.descriptions);
  if (signal !== undefined && !has(signal, "addEventListener")) {
    throw new UsageError("signal must be an AbortSignal, such as controller.signal.");
  }
  if (key !== undefined && typeof key !== "string") throw new UsageError("key must be a string.");
  checkNumber("maxReturnFailures", options.maxReturnFailures, { integer: true });
  checkNumber("parentDepth", options.parentDepth, { integer: true });
  if (typeof (options.useDefaults ?? true) !== "boolean") throw new UsageError("useDefaults must be true or false.");
  if (retry !== undefined) checkRetry(retry);
  if (local !== undefined) checkNarrowParts("local", local);
  if (byDepth !== undefined && !isPlainObject(byDepth))
    throw new UsageError("byDepth must look like { 2: { model } }.");
  for (const [depth, parts] of Object.entries(byDepth ?? {})) {
    if (!/^[1-9]\d*$/.test(depth)) throw new UsageError(`The keys of byDepth are depths from 1 up, not "${depth}".`);
    checkNarrowParts(`byDepth[${depth}]`, parts);
  }
}

/** Another copy of the package may have set an option that this version lacks, and that could be a limit. */
export function checkAcrossCopies(options: InvokeOptions): void {
  if (!hasOtherCopies()) return;
  checkCopiesAgree();
  const set = Object.entries(options).filter(([, value]) => value !== undefined);
  checkKeys("The version of jaz-ts that runs this invoke", Object.fromEntries(set), ALL);
}

function checkDescriptions(descriptions: NonNullable<Options["descriptions"]>): void {
  const isList = Array.isArray(descriptions) && Array.from(descriptions).every(Array.isArray);
  if (!isList && !types.isMap(descriptions)) {
    throw new UsageError('descriptions must be a Map, or a list such as [[db, "text", { append: true }]].');
  }
  for (const entry of descriptions) checkDescription(entry);
}

function checkNarrowParts(owner: string, parts: Parts): void {
  checkKeys(owner, parts, PARTS);
  checkParts(parts);
  const wide = parts.hooks?.find((hook) => hook.wholeTree);
  if (wide) throw new UsageError(`${wide.name} must see every sub-invoke, so put it in hooks, not in ${owner}.`);
}

function checkParts({ model, repl, protocol, hooks }: Parts): void {
  if (repl !== undefined && !["open", "check", "describe"].every((method) => has(repl, method))) {
    throw new UsageError('repl must be a Repl, such as sandboxRepl() from "jaz-ts/repl".');
  }
  if (protocol !== undefined && !["open", "read", "observe"].every((method) => has(protocol, method))) {
    throw new UsageError("protocol must be a Protocol, such as codeOnly().");
  }
  if (hooks !== undefined && !Array.isArray(hooks)) throw new UsageError("hooks must be an array.");
  for (const hook of hooks ?? []) checkHook(hook);
  if (typeof model === "object" && has(model, "complete")) registerHandle(model, "model");
  if (repl) registerHandle(repl, "repl");
  if (protocol) registerHandle(protocol, "protocol");
}

function checkHook(hook: Hook): void {
  if (typeof hook === "function") throw new UsageError("A function was given as a hook; call it to make the hook.");
  if (typeof hook?.name !== "string") throw new UsageError("A hook must be an object with a name and handlers.");
  const misspelt = Object.keys(hook).find((key) => LIKE_A_HANDLER.test(key) && !HANDLERS.includes(key));
  if (misspelt || !(hook.queryGate || hook.budgetAccount || HANDLERS.some((handler) => has(hook, handler)))) {
    const fault = misspelt ? `"${misspelt}", which is no handler` : "no handler";
    throw new UsageError(`The hook ${hook.name} has ${fault}; use ${HANDLERS.join(", ")}.`);
  }
  const odd = HANDLERS.find((handler) => Reflect.get(hook, handler) && !has(hook, handler));
  if (odd) throw new UsageError(`The ${odd} of the hook ${hook.name} must be a function.`);
  const { queryGate, budgetAccount } = hook;
  if (queryGate && !(has(queryGate, "acquire") && ["slot", "budget"].includes(queryGate.kind))) {
    throw new UsageError(`The queryGate of the hook ${hook.name} must be { kind: "slot" or "budget", acquire }.`);
  }
  if (budgetAccount && !has(budgetAccount, "countEarlierCall")) {
    throw new UsageError(`The budgetAccount of the hook ${hook.name} must have a countEarlierCall method.`);
  }
  checkPhase(hook);
  registerHandle(hook, "hook");
}
