import { define } from "../../channel/wire.js";
import { request } from "./channel.js";
import { known, otherIds } from "./known.js";
import { type GuestTask, here } from "./tasks.js";

interface Waiting {
  resolve(value: unknown): void;
  reject(reason: unknown): void;
  task?: GuestTask;
  /** Where the agent made the call, which a late error could not otherwise tell. */
  stack?: string;
}

const unsettled = new WeakMap<object, Waiting>();
/** Held so that the host's answer has somewhere to go. */
const watched = new Set<object>();

function watch(promise: object): Waiting | undefined {
  const waiting = unsettled.get(promise);
  if (!waiting || waiting.task === here()) return waiting;
  request("watch", [otherIds.get(promise)]);
  waiting.task = here();
  watched.add(promise);
  return waiting;
}

/** Waits for the host only once someone listens, so a promise among the inputs holds no turn open. */
class HostPromise extends Promise<unknown> {
  static override get [Symbol.species]() {
    return Promise;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise
  override then<A, B>(fulfilled?: (value: unknown) => A | PromiseLike<A>, rejected?: () => B | PromiseLike<B>) {
    watch(this);
    return super.then(fulfilled, rejected);
  }
}
Object.defineProperty(HostPromise, "name", { value: "Promise" });

export function hostPromise(id: number): unknown {
  if (known[id] !== undefined) return known[id];
  let waiting: Waiting | undefined;
  const promise = new HostPromise((resolve, reject) => {
    waiting = { resolve, reject };
  });
  unsettled.set(promise, waiting as Waiting);
  otherIds.set(promise, id);
  known[id] = promise;
  return promise;
}

/** The promise that a call gives is work that the agent started, whether or not it awaits it. */
export function watchResult(result: unknown): void {
  const waiting = typeof result === "object" && result !== null ? watch(result) : undefined;
  if (waiting) waiting.stack = new Error().stack;
}

export function settle(promise: object, fulfilled: boolean, value: unknown): void {
  const waiting = unsettled.get(promise);
  unsettled.delete(promise);
  watched.delete(promise);
  if (fulfilled) return void waiting?.resolve(value);
  if (waiting?.stack && otherIds.has(value as object)) define(value as object, "stack", waiting.stack, false);
  waiting?.reject(value);
}

/** After a rollback, which undid whatever answers came since the snapshot. */
export function watchAgain(): void {
  for (const promise of watched) watch(promise);
}

const MAX_STRAYS = 100;
const strays = new Map<unknown, unknown>();

/** The engine calls this when a promise is rejected with no handler, and again if it gets one after all. */
export function rejected(promise: unknown, reason: unknown, handled: number): void {
  if (handled) strays.delete(promise);
  else if (strays.size < MAX_STRAYS) strays.set(promise, reason);
}

export function takeStrays(): unknown[] {
  const reasons = [...strays.values()];
  strays.clear();
  return reasons;
}
