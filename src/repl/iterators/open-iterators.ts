import { types } from "node:util";
import type { CellResult } from "../../core/repl.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { queueMicrotask } from "../../values/real-time.js";
import { printNote } from "../outcome.js";
import { type ReplTask, TURN_ENDED } from "../task.js";
import { closeIterator, hasReturn, isBeingRead, isClosable, isNodeStream } from "./closable.js";
import { reachableFrom } from "./reachable.js";

interface OpenIteratorEntry {
  /** The task that opened the iterator, or began to loop over it. */
  task: ReplTask;
  /** The iterable that agent code looped over. Absent if no loop has begun. */
  source?: object;
  /** Whether a call by agent code created the iterator, as opposed to the host passing it in. */
  readonly openedByAgent: boolean;
  /** Whether the host has a reference too, and so may still be using the iterator. */
  sharedWithHost: boolean;
}

/** Some iterators finish unobserved, so beyond this count the oldest entries are forgotten. */
const MAX_OPEN = 10_000;
const ARGUMENT_SCAN_LIMITS = { maxObjects: 100, maxMembers: 20 };
const VARIABLE_SCAN_LIMITS = { maxObjects: 5_000, maxMembers: 100 };
const CLOSED_NOTE = "[The iterators and streams that this code had open were closed.]\n";

const wasStopped = ({ error }: ReplTask) => error !== undefined && error !== TURN_ENDED;

/**
 * Tracks and closes the host's iterators and streams that one REPL has open. Stopped code runs no further, not even to
 * leave its loops, and a database cursor that stays open can block every later query.
 */
export class OpenIterators {
  readonly #open = new Map<object, OpenIteratorEntry>();
  /** For each promise that a host call returned, the `this` of that call. */
  readonly #receiverByPromise = new WeakMap<object, unknown>();
  readonly #watchedTasks = new WeakSet<ReplTask>();
  readonly #closed = new WeakSet<object>();
  #returnValue: unknown;
  /** Whether the latest turn gave the invoke its result. If the invoke ends without one, it was stopped. */
  #hasResult = false;
  #invokeEnded = false;

  /** `hostVariables` returns the values that the host put in the REPL's variables. */
  constructor(private readonly hostVariables: () => Iterable<unknown>) {}

  /** Call after agent code has called a host function. */
  onHostCall(task: ReplTask, fn: unknown, self: unknown, args: readonly unknown[], result: unknown): void {
    this.markShared(args);
    if (this.#open.has(self as object) && hasReturn(self) && fn === self.return) this.onFinished(self);
    if (typeof result !== "object" || result === null) return;
    if (types.isPromise(result)) this.#receiverByPromise.set(result, self);
    else if (isObject(self) && hasReturn(result) && startsLoop(fn, self)) this.onLoopStart(task, result, self);
    else if (result !== self && !args.includes(result)) this.#trackResult(task, self, result);
  }

  /** Call when a host promise is fulfilled. An iterator that arrives after the invoke was stopped is closed. */
  onFulfilled(task: ReplTask, promise: object, value: unknown): void {
    if (!isObject(value) || !this.#receiverByPromise.has(promise)) return;
    this.#trackResult(task, this.#receiverByPromise.get(promise), value);
    const entry = this.#open.get(value);
    if (!entry || !this.#invokeEnded || this.#hasResult || !task.ended) return;
    if (!reachableFrom([this.#returnValue]).objects.has(promise)) this.#closeUnused((other) => other === entry);
  }

  /** Call when agent code begins to loop over `source`. */
  onLoopStart(task: ReplTask, iterator: object, source: object): void {
    const known = this.#open.get(source);
    this.#open.delete(source);
    const openedByAgent = known?.openedByAgent ?? iterator !== source;
    const sharedWithHost = known?.sharedWithHost ?? false;
    if (hasReturn(iterator)) this.#add(iterator, { task, source, openedByAgent, sharedWithHost });
  }

  /** Call when an iterator is exhausted or agent code closes it. Returns false if this class already closed it. */
  onFinished(iterator: object): boolean {
    this.#open.delete(iterator);
    return !this.#closed.has(iterator);
  }

  /** Call when agent code passes values to the host. */
  markShared(values: readonly unknown[]): void {
    if (this.#open.size === 0 || !values.some(isObject)) return;
    for (const object of reachableFrom(values, ARGUMENT_SCAN_LIMITS).objects) {
      const entry = this.#open.get(object);
      if (entry) entry.sharedWithHost = true;
    }
  }

  /** Call when agent code releases a value. Python does not close an iterator on leaving its loop, so this does. */
  onReleased(value: unknown): void {
    const entry = this.#open.get(value as object);
    // A stream can be looped over again, which closing its iterator would prevent.
    if (!entry?.source || !entry.openedByAgent || entry.sharedWithHost || isNodeStream(entry.source)) return;
    if (!this.#reachableFromVariables().objects.has(value as object)) this.#closeWhere((other) => other === entry);
  }

  /** If the turn's `return` or error cancelled work that was still running, closes the loops of that work. */
  afterTurn(task: ReplTask, result: CellResult): void {
    if (result.kind === "return") this.#returnValue = result.value;
    this.#hasResult = result.kind !== "continue";
    if (task.error !== TURN_ENDED || !task.leftWorkRunning) return;
    const closed = this.#closeUnused((entry) => entry.task === task && entry.source !== undefined, true);
    if (closed && result.kind === "continue") printNote(task.caller, CLOSED_NOTE);
  }

  /** Call when the invoke ends. After a result, only loops are closed, since the host may still use the rest. */
  end(): void {
    this.#invokeEnded = true;
    this.#closeStopped();
    this.#closeUnused(({ task, source }) => task.ended && (source !== undefined || !this.#hasResult));
  }

  #trackResult(task: ReplTask, self: unknown, result: object): void {
    const known = this.#open.get(result);
    // If the host returned the same iterator twice, it keeps a reference.
    if (known) known.sharedWithHost = true;
    else if (isClosable(result)) this.#add(result, { task, openedByAgent: true, sharedWithHost: false });
    else if (this.#open.has(self as object) && !types.isProxy(result) && ownValue(result, "done") === true) {
      this.onFinished(self as object);
    }
  }

  #add(iterator: object, entry: OpenIteratorEntry): void {
    if (this.#open.size >= MAX_OPEN) this.#open.delete(this.#open.keys().next().value as object);
    this.#open.set(iterator, entry);
    this.#closed.delete(iterator);
    const { task } = entry;
    if (this.#watchedTasks.has(task) && !task.ended) return;
    this.#watchedTasks.add(task);
    // Deferred, because a generator that is on the stack cannot be closed.
    task.afterEnd(() => wasStopped(task) && queueMicrotask(() => this.#closeStopped(task)));
  }

  /** Closes what `task`, or any stopped task, had open, except unlooped iterators in the host's variables. */
  #closeStopped(task?: ReplTask): void {
    if (this.#open.size === 0) return;
    const { objects } = this.#reachableFromVariables();
    const closed = this.#closeWhere(
      (entry, iterator) =>
        (task ? entry.task === task : wasStopped(entry.task)) && (entry.source !== undefined || !objects.has(iterator)),
    );
    if (closed && task) printNote(task.caller, CLOSED_NOTE);
  }

  /** Spares iterators that may still be used. With `cancelsLoops`, a loop's iterator is spared only if returned. */
  #closeUnused(isChosen: (entry: OpenIteratorEntry) => boolean, cancelsLoops = false): boolean {
    if (this.#open.size === 0) return false;
    const [returned, variables] = [reachableFrom([this.#returnValue]), this.#reachableFromVariables()];
    return this.#closeWhere((entry, iterator) => {
      if (!isChosen(entry) || returned.objects.has(iterator)) return false;
      if (cancelsLoops && entry.source) return true;
      if (returned.hasAgentCode || variables.hasAgentCode || returned.objects.has(entry.source as object)) return false;
      return entry.openedByAgent && !entry.sharedWithHost && !variables.objects.has(iterator) && !isBeingRead(iterator);
    });
  }

  /** Skips input functions: this REPL did not write them, so they must not count as `hasAgentCode`. */
  #reachableFromVariables() {
    return reachableFrom(
      [...this.hostVariables()].filter((value) => typeof value !== "function"),
      VARIABLE_SCAN_LIMITS,
    );
  }

  /** Closes the newest first, as nested loops would exit. Returns whether anything was closed. */
  #closeWhere(isChosen: (entry: OpenIteratorEntry, iterator: object) => boolean): boolean {
    const chosen = [...this.#open].filter(([iterator, entry]) => isChosen(entry, iterator)).reverse();
    for (const [iterator, { task, source }] of chosen) {
      this.#open.delete(iterator);
      this.#closed.add(iterator);
      // In the caller's context, so that a tool called by a generator's `finally` still goes through the hooks.
      task.caller.run(() => closeIterator(iterator, source));
    }
    return chosen.length > 0;
  }
}

const startsLoop = (fn: unknown, source: object) =>
  fn === Reflect.get(source, Symbol.iterator) || fn === Reflect.get(source, Symbol.asyncIterator);
