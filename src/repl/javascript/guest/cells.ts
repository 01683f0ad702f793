import { CellCompletion, type CellRuntime, type CompiledCell, commonRuntime } from "../../cell/runtime.js";
import type { CellEnding } from "../../channel/messages.js";
import { define } from "../../channel/wire.js";
import { withoutSteps } from "../step-code.js";
import { ask, request } from "./channel.js";
import { show } from "./globals.js";
import { watchResult } from "./promises.js";
import { checkStores, forgetStores } from "./stores.js";
import { back, type GuestTask, here, listen, restore } from "./tasks.js";
import { lastStore } from "./traps.js";

const variables = globalThis;
let compiled: unknown;
let finalError: unknown;

function importModule(specifier: string): Promise<unknown> {
  const loading = ask("import", specifier) as Promise<unknown>;
  watchResult(loading);
  return loading;
}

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

function hideSteps(): void {
  if (Function.prototype.toString === nativeSourceOf) Reflect.set(Function.prototype, "toString", sourceWithoutSteps);
}

const runtime: CellRuntime = Object.freeze({
  ...commonRuntime(variables, importModule),
  at,
  step,
  hideSteps,
  here,
  back: back as CellRuntime["back"],
  final<T>(error: T) {
    finalError = error;
    return error;
  },
  stored<T>(_?: unknown, value?: T) {
    const { given, kept } = lastStore;
    lastStore.given = lastStore.kept = undefined;
    return (value === given && value !== undefined ? kept : value) as T;
  },
});

/** The engine calls this with a cell's function, or with its syntax error. */
export function evaluated(value: unknown): void {
  compiled = value;
}

export const stackOf = (thrown: unknown): string => (thrown instanceof Error ? String(thrown.stack) : "");

function finish(task: GuestTask, outcome: CellEnding["outcome"], value?: unknown): void {
  if (task.cancelled) return;
  restore(task);
  request("finish", [outcome, value, outcome === "return" ? "" : stackOf(value), runtime.at.statement]);
  task.cancelled = outcome !== "done";
}

function conclude(task: GuestTask, result: unknown): void {
  back(task);
  checkStores();
  if (!(result instanceof CellCompletion)) {
    finish(task, "return", result);
    return;
  }
  if (result.trailing !== undefined) {
    define(variables, "_", result.trailing);
    show("log", [result.trailing]);
  }
  finish(task, "done");
}

export function runCell(): void {
  const task = here();
  const cell = compiled;
  compiled = finalError = runtime.at.statement = undefined;
  at.stepsLeft = 0;
  forgetStores();
  const running = typeof cell === "function" ? (cell as CompiledCell)(runtime, variables) : Promise.reject(cell);
  const failed = (error: unknown) => finish(task, error === finalError && error ? "throw" : "error", error);
  const ended = listen(running, (result) => conclude(task, result), failed);
  // Copying the result out runs the agent's getters, which may throw, and so may those of what they throw.
  listen(listen(ended, undefined, failed), undefined, () => failed(new TypeError("The error could not be read.")));
}
