import { types } from "node:util";
import type { CellResult } from "../../core/repl.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { queueMicrotask } from "../../values/real-time.js";
import { printNote } from "../outcome.js";
import { type Task, TURN_ENDED } from "../task.js";
import { close, hasReturn, isBeingRead, isClosable, isNodeStream } from "./closable.js";
import { reachOf } from "./reach.js";

interface Entry {
  /** The task that opened it, or began to loop over it. */
  task: Task;
  /** What the code looped over, if it did. */
  source?: object;
  /** The code's own call made it. Otherwise the host handed it in. */
  readonly opened: boolean;
  /** The code gave it to the host, which may still be using it. */
  shared: boolean;
}

/** The end of some cannot be seen, so beyond this the oldest are forgotten. */
const MAX_OPEN = 10_000;
const IN_ARGUMENTS = { maxObjects: 100, maxMembers: 20 };
const IN_VARIABLES = { maxObjects: 5_000, maxMembers: 100 };
const CLOSED_NOTE = "[The iterators and streams that this code had open were closed.]\n";

const wasStopped = ({ error }: Task) => error !== undefined && error !== TURN_ENDED;

/**
 * The host's iterators and streams that one REPL has open. Code that is stopped runs no further, not even to leave its
 * loops, and a cursor that stays open can block every later query. So they are closed from here.
 */
export class OpenIterators {
  readonly #open = new Map<object, Entry>();
  /** The promises of calls, each with the object whose method gave it. */
  readonly #calls = new WeakMap<object, unknown>();
  readonly #followed = new WeakSet<Task>();
  readonly #closed = new WeakSet<object>();
  #returned: unknown;
  /** Whether the latest turn gave the invoke its result. If not, an end of the invoke is a stop. */
  #gaveResult = false;
  #ended = false;

  /** `given` are the values that the host put in variables. */
  constructor(private readonly given: () => Iterable<unknown>) {}

  /** After a call of a host function. */
  called(task: Task, fn: unknown, self: unknown, args: readonly unknown[], result: unknown): void {
    this.share(args);
    if (this.#open.has(self as object) && hasReturn(self) && fn === self.return) this.finished(self);
    if (typeof result !== "object" || result === null) return;
    if (types.isPromise(result)) this.#calls.set(result, self);
    else if (isObject(self) && hasReturn(result) && startsLoop(fn, self)) this.looping(task, result, self);
    else if (result !== self && !args.includes(result)) this.#received(task, self, result);
  }

  /** After a promise of the host's was fulfilled, whether or not the task is still there to see that. */
  fulfilled(task: Task, promise: object, value: unknown): void {
    if (!isObject(value) || !this.#calls.has(promise)) return;
    this.#received(task, this.#calls.get(promise), value);
    const entry = this.#open.get(value);
    if (!entry || !this.#ended || this.#gaveResult || !task.ended) return;
    if (!reachOf([this.#returned]).objects.has(promise)) this.#closeUnused((other) => other === entry);
  }

  looping(task: Task, iterator: object, source: object): void {
    const known = this.#open.get(source);
    this.#open.delete(source);
    const entry = { task, source, opened: known?.opened ?? iterator !== source, shared: known?.shared ?? false };
    if (hasReturn(iterator)) this.#add(iterator, entry);
  }

  /** It came to its end, or the code is closing it. Gives false if it was closed from here before. */
  finished(iterator: object): boolean {
    this.#open.delete(iterator);
    return !this.#closed.has(iterator);
  }

  /** The code has given these values to the host. */
  share(values: readonly unknown[]): void {
    if (this.#open.size === 0 || !values.some(isObject)) return;
    for (const object of reachOf(values, IN_ARGUMENTS).objects) {
      const entry = this.#open.get(object);
      if (entry) entry.shared = true;
    }
  }

  /** The code no longer holds this. In Python, leaving a loop early does not close its iterator; this does. */
  dropped(value: unknown): void {
    const entry = this.#open.get(value as object);
    // A stream can be looped over again, which closing its iterator would prevent.
    if (!entry?.source || !entry.opened || entry.shared || isNodeStream(entry.source)) return;
    if (!this.#inVariables().objects.has(value as object)) this.#close((other) => other === entry);
  }

  /** A `return` or an error cancels what the turn left running. With nothing running, it is an ordinary turn. */
  afterTurn(task: Task, result: CellResult): void {
    if (result.kind === "return") this.#returned = result.value;
    this.#gaveResult = result.kind !== "continue";
    if (task.error !== TURN_ENDED || !task.leftWorkRunning) return;
    const closed = this.#closeUnused((entry) => entry.task === task && entry.source !== undefined, true);
    if (closed && result.kind === "continue") printNote(task.caller, CLOSED_NOTE);
  }

  /** The invoke has ended. After a result, only loops are closed, since the host may still use the rest. */
  end(): void {
    this.#ended = true;
    this.#closeStopped();
    this.#closeUnused(({ task, source }) => task.ended && (source !== undefined || !this.#gaveResult));
  }

  #received(task: Task, self: unknown, result: object): void {
    const known = this.#open.get(result);
    // Only the host's own can be given twice.
    if (known) known.shared = true;
    else if (isClosable(result)) this.#add(result, { task, opened: true, shared: false });
    else if (this.#open.has(self as object) && !types.isProxy(result) && ownValue(result, "done") === true) {
      this.finished(self as object);
    }
  }

  #add(iterator: object, entry: Entry): void {
    if (this.#open.size >= MAX_OPEN) this.#open.delete(this.#open.keys().next().value as object);
    this.#open.set(iterator, entry);
    this.#closed.delete(iterator);
    const { task } = entry;
    if (this.#followed.has(task) && !task.ended) return;
    this.#followed.add(task);
    // Not at once: a generator that is on the stack cannot be closed.
    task.afterEnd(() => wasStopped(task) && queueMicrotask(() => this.#closeStopped(task)));
  }

  #closeStopped(task?: Task): void {
    if (this.#open.size === 0) return;
    const { objects } = this.#inVariables();
    const closed = this.#close(
      (entry, iterator) =>
        (task ? entry.task === task : wasStopped(entry.task)) && (entry.source !== undefined || !objects.has(iterator)),
    );
    if (closed && task) printNote(task.caller, CLOSED_NOTE);
  }

  /** Spares those that someone may go on using. With `cancelsLoops`, no loop can go on. */
  #closeUnused(isChosen: (entry: Entry) => boolean, cancelsLoops = false): boolean {
    if (this.#open.size === 0) return false;
    const [returned, variables] = [reachOf([this.#returned]), this.#inVariables()];
    return this.#close((entry, iterator) => {
      if (!isChosen(entry) || returned.objects.has(iterator)) return false;
      if (cancelsLoops && entry.source) return true;
      if (returned.hasAgentCode || variables.hasAgentCode || returned.objects.has(entry.source as object)) return false;
      return entry.opened && !entry.shared && !variables.objects.has(iterator) && !isBeingRead(iterator);
    });
  }

  /** Leaves out functions that were given as inputs, since this REPL did not write those. */
  #inVariables() {
    return reachOf(
      [...this.given()].filter((value) => typeof value !== "function"),
      IN_VARIABLES,
    );
  }

  /** The latest first, as loops would be left. Gives whether there were any. */
  #close(isChosen: (entry: Entry, iterator: object) => boolean): boolean {
    const chosen = [...this.#open].filter(([iterator, entry]) => isChosen(entry, iterator)).reverse();
    for (const [iterator, { task, source }] of chosen) {
      this.#open.delete(iterator);
      this.#closed.add(iterator);
      // A tool that its `finally` calls must still pass the hooks.
      task.caller.run(() => close(iterator, source));
    }
    return chosen.length > 0;
  }
}

const startsLoop = (fn: unknown, source: object) =>
  fn === Reflect.get(source, Symbol.iterator) || fn === Reflect.get(source, Symbol.asyncIterator);
