import { methodTakingList } from "../../cell/long-calls.js";
import { CellCompletion, type CellRuntime, type CompiledCell, commonRuntime } from "../../cell/runtime.js";
import type { CellEnding } from "../../channel/messages.js";
import { define } from "../../channel/wire.js";
import { askHost, reportDamage, request } from "./channel.js";
import { show } from "./globals.js";
import { language } from "./language.js";
import { importModule, isLibrary } from "./modules.js";
import { markChecked, repairBuiltIns, takeRestored } from "./repair.js";
import { restore, save } from "./saving.js";
import { checkStores, forgetStores } from "./stores.js";
import { captureTask, type GuestTask, listen, restoreTask, resumeTask } from "./tasks.js";
import { lastStore, spreadSource } from "./traps.js";
import { constants, explainError } from "./variables.js";

const variables = globalThis;
let compiled: unknown;
let finalError: unknown;

const at: CellRuntime["at"] & { stepsLeft: number } = { stepsLeft: 0 };

export const stepsLeft = (): number => at.stepsLeft;

/** Called by code whose steps are counted, when it has none left. */
function step(): void {
  at.stepsLeft = (request("steps", []) as number) - 1;
  // With none granted, the host is about to interrupt, which must happen before the agent's next statement.
  while (at.stepsLeft < 0);
}

const { apply, isExtensible } = Reflect;

const runtime: CellRuntime = Object.freeze({
  ...commonRuntime(variables, importModule),
  ...constants,
  method: methodTakingList((_, method, self, args) => apply(method, self, args)),
  at,
  step,
  caught: explainError,
  spread: spreadSource,
  restore: (saved: never, factories: never): Promise<string> => restore(runtime, saved, factories),
  tail: (fn: unknown) => (typeof fn === "function" && askHost("tailCall", fn)) || fn,
  here: captureTask,
  back: resumeTask as CellRuntime["back"],
  final<T>(error: T) {
    finalError = error;
    return error;
  },
  stored<T>(_?: unknown, value?: T) {
    const { given, stored } = lastStore;
    lastStore.given = lastStore.stored = undefined;
    return (value === given && value !== undefined ? stored : value) as T;
  },
});

export const saveVariables = (request: string): unknown => save(runtime.modules, request);

/** The engine calls this with a cell's function, or with its syntax error. */
export function evaluated(value: unknown): void {
  compiled = value;
}

export const stackOf = (thrown: unknown): string => (thrown instanceof Error ? String(thrown.stack) : "");

function tellOfRepairs(): void {
  const names = takeRestored();
  if (names !== "") request("repaired", [names]);
}

/** Repairs what the cell's code has damaged. If that cannot be done, the host ends the turn and this returns false. */
function canFinish(task: GuestTask, needsVariables: boolean): boolean {
  if (language.isV1 || task.cancelled) return true;
  restoreTask(task);
  const isUsable = repairBuiltIns() && (!needsVariables || isExtensible(variables));
  if (isUsable) tellOfRepairs();
  else reportDamage(true);
  return isUsable;
}

function finish(task: GuestTask, outcome: CellEnding["outcome"], value?: unknown): void {
  if (task.cancelled) return;
  restoreTask(task);
  explainError(value);
  request("finish", [outcome, value, outcome === "return" ? "" : stackOf(value), runtime.at.statement]);
  task.cancelled = outcome !== "done";
  if (!language.isV1) markChecked();
}

function finishWithResult(task: GuestTask, result: unknown): void {
  resumeTask(task);
  checkStores();
  if (!(result instanceof CellCompletion)) {
    finish(task, "return", result);
    return;
  }
  if (result.trailing !== undefined) {
    // Models import lodash as `_`, and go on using it in later turns.
    if (!isLibrary(Reflect.get(variables, "_"))) define(variables, "_", result.trailing);
    show("log", [result.trailing]);
  }
  finish(task, "done");
}

export function runCell(): void {
  const task = captureTask();
  const cell = compiled;
  compiled = finalError = runtime.at.statement = undefined;
  at.stepsLeft = 0;
  forgetStores();
  tellOfRepairs();
  const self = language.isV1 ? undefined : variables;
  const promise =
    typeof cell === "function" ? apply(cell as CompiledCell, self, [runtime, variables]) : Promise.reject(cell);
  // Copying the result out runs the agent's getters, which may throw, and so may those of what they throw.
  const failed = (error: unknown) => {
    try {
      if (canFinish(task, true)) finish(task, error === finalError && error ? "throw" : "error", error);
    } catch {
      finish(task, "error", new TypeError("The error could not be read."));
    }
  };
  const returned = (result: unknown) => {
    try {
      if (canFinish(task, result instanceof CellCompletion)) finishWithResult(task, result);
    } catch (error) {
      failed(error);
    }
  };
  try {
    // No job follows these, since each would cost the host another command.
    listen(promise, returned, failed);
  } catch {
    // The code so far has damaged `Promise`.
    if (canFinish(task, false)) listen(promise, returned, failed);
  }
}
