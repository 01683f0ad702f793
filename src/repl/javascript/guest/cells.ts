import { CellCompletion, type CellRuntime, type CompiledCell, commonRuntime } from "../../cell/runtime.js";
import type { CellEnding } from "../../channel/messages.js";
import { define } from "../../channel/wire.js";
import { withoutSteps } from "../step-code.js";
import { request } from "./channel.js";
import { show } from "./globals.js";
import { importModule, isLibrary } from "./modules.js";
import { explainWrite } from "./readonly.js";
import { checkStores, forgetStores } from "./stores.js";
import { captureTask, type GuestTask, listen, restoreTask, resumeTask } from "./tasks.js";
import { lastStore, spreadSource } from "./traps.js";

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

const nativeSourceOf = Function.prototype.toString;

export const sourceOf = (fn: unknown): string => withoutSteps(nativeSourceOf.call(fn));

const { toString: sourceWithoutSteps } = {
  toString() {
    return sourceOf(this);
  },
};

/** Keeps the counting code out of the source text that agent code sees. */
function hideSteps(): void {
  if (Function.prototype.toString === nativeSourceOf) Reflect.set(Function.prototype, "toString", sourceWithoutSteps);
}

const runtime: CellRuntime = Object.freeze({
  ...commonRuntime(variables, importModule),
  at,
  step,
  hideSteps,
  caught: explainWrite,
  spread: spreadSource,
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

/** The engine calls this with a cell's function, or with its syntax error. */
export function evaluated(value: unknown): void {
  compiled = value;
}

export const stackOf = (thrown: unknown): string => (thrown instanceof Error ? String(thrown.stack) : "");

function finish(task: GuestTask, outcome: CellEnding["outcome"], value?: unknown): void {
  if (task.cancelled) return;
  restoreTask(task);
  explainWrite(value);
  request("finish", [outcome, value, outcome === "return" ? "" : stackOf(value), runtime.at.statement]);
  task.cancelled = outcome !== "done";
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
  const promise = typeof cell === "function" ? (cell as CompiledCell)(runtime, variables) : Promise.reject(cell);
  // Copying the result out runs the agent's getters, which may throw, and so may those of what they throw.
  const failed = (error: unknown) => {
    try {
      finish(task, error === finalError && error ? "throw" : "error", error);
    } catch {
      finish(task, "error", new TypeError("The error could not be read."));
    }
  };
  const returned = (result: unknown) => {
    try {
      finishWithResult(task, result);
    } catch (error) {
      failed(error);
    }
  };
  // No job follows these, since each would cost the host another command.
  listen(promise, returned, failed);
}
