import { define } from "../../channel/wire.js";
import { request } from "./channel.js";
import { imported, nonProxyIds } from "./import-table.js";
import { captureTask, type GuestTask } from "./tasks.js";
import { explainError } from "./variables.js";

interface PendingHostPromise {
  resolve(value: unknown): void;
  reject(reason: unknown): void;
  task?: GuestTask;
  /** Where the agent made the call, which a late error could not otherwise tell. */
  stack?: string;
}

const unsettled = new WeakMap<object, PendingHostPromise>();
/** Held so that the host's answer has somewhere to go. */
const watched = new Set<object>();

function watch(promise: object): PendingHostPromise | undefined {
  const pending = unsettled.get(promise);
  if (!pending || pending.task === captureTask()) return pending;
  request("watch", [nonProxyIds.get(promise)]);
  pending.task = captureTask();
  watched.add(promise);
  return pending;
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
  if (imported[id] !== undefined) return imported[id];
  let pending: PendingHostPromise | undefined;
  const promise = new HostPromise((resolve, reject) => {
    pending = { resolve, reject };
  });
  unsettled.set(promise, pending as PendingHostPromise);
  nonProxyIds.set(promise, id);
  imported[id] = promise;
  return promise;
}

/** The promise that a call returns is work that the agent started, whether or not it awaits it. */
export function watchResult(result: unknown): void {
  const pending = typeof result === "object" && result !== null ? watch(result) : undefined;
  if (pending) pending.stack = new Error().stack;
}

export function settle(promise: object, fulfilled: boolean, value: unknown): void {
  const pending = unsettled.get(promise);
  unsettled.delete(promise);
  watched.delete(promise);
  if (fulfilled) return void pending?.resolve(value);
  if (pending?.stack && value instanceof Error && nonProxyIds.has(value)) define(value, "stack", pending.stack, false);
  pending?.reject(value);
}

/** Called after a rollback, which undid every settlement since the snapshot. */
export function watchAgain(): void {
  for (const promise of watched) watch(promise);
}

const MAX_UNHANDLED = 100;
const unhandled = new Map<unknown, unknown>();

/** The engine calls this when a promise is rejected with no handler, and again if it gets one after all. */
export function rejected(promise: unknown, reason: unknown, handled: number): void {
  explainError(reason);
  if (handled) unhandled.delete(promise);
  else if (unhandled.size < MAX_UNHANDLED) unhandled.set(promise, reason);
}

export function takeUnhandled(): unknown[] {
  const reasons = [...unhandled.values()];
  unhandled.clear();
  return reasons;
}
