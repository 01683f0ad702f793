import { MemoryLimitError } from "../values/errors.js";
import type { PropertyFilter } from "../values/preview-context.js";
import { currentContext, withOptions } from "./context.js";
import { heapLimit } from "./heap.js";
import type { Hook } from "./hook.js";
import { propertyFilterOf, type Repl } from "./repl.js";
import { type RunEvent, replayTracker, toRunEvent } from "./run-events.js";
import { addUsage, NO_USAGE, type RunUsage } from "./usage.js";

/** A running invoke. Iterate it once for its events; leaving the loop early cancels it. */
export interface Run<T> extends AsyncIterable<RunEvent> {
  readonly result: Promise<T>;
  /** The totals so far. */
  readonly usage: RunUsage;
}

/** The share of the heap that unread events may take. */
const MAX_UNREAD = 1 / 8;
const EVENT_BYTES = 300;

function sizeOf(event: RunEvent): number {
  const texts = Object.values(event).map((field) => (typeof field === "object" ? JSON.stringify(field) : field));
  return texts.reduce<number>((sum, text) => sum + (typeof text === "string" ? 2 * text.length : 0), EVENT_BYTES);
}

const repls = new WeakMap<object, () => Repl | undefined>();

/** Records which REPL's policy applies to the values that a run or a conversation gives. */
export const setReplOf = (owner: object, repl: () => Repl | undefined): void => void repls.set(owner, repl);

/** The properties that the agent of a run or a conversation cannot read, and so must not be able to send to a page. */
export const hiddenIn = (owner: object): PropertyFilter | undefined => propertyFilterOf(repls.get(owner)?.());

/** `expectedRepl` stands for the root's REPL if the result is a stored one, so that no invoke starts. */
export function streamRun<T>(start: () => Promise<T>, expectedRepl?: Repl): Run<T> {
  const controller = new AbortController();
  let waiting: RunEvent[] = [];
  let waitingBytes = 0;
  /** Set once unread events take too much memory. Later ones are dropped, and the run goes on for its result. */
  let overflowed = false;
  let usage = NO_USAGE;
  let ended = false;
  let wake = () => {};
  const push = (event: RunEvent | undefined) => {
    if (!event) return;
    overflowed ||= waitingBytes > MAX_UNREAD * heapLimit();
    if (overflowed) return;
    waiting.push(event);
    waitingBytes += sizeOf(event);
    wake();
  };
  let rootRepl: Repl | undefined;
  const isReplayed = replayTracker();
  const watcher: Hook = {
    name: "stream",
    observer: true,
    phase: "review",
    onText: push,
    onEvent(event) {
      if (event.type === "queryExit") usage = addUsage(usage, event);
      const repl = currentContext().position?.frame.repl;
      rootRepl ??= repl;
      if (!overflowed) push(toRunEvent(event, isReplayed(event), propertyFilterOf(repl)));
    },
  };

  const result = withOptions({ hooks: [watcher], signal: controller.signal }, start);
  const end = () => {
    ended = true;
    wake();
  };
  const settled = result.then(end, end);

  async function leave(): Promise<void> {
    controller.abort(new Error("its events are no longer being read"));
    await settled;
  }

  async function* events(): AsyncGenerator<RunEvent, undefined> {
    while (!(ended || overflowed) || waiting.length > 0) {
      if (waiting.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const batch = waiting;
      [waiting, waitingBytes] = [[], 0];
      yield* batch;
    }
    if (overflowed) {
      await leave();
      throw new MemoryLimitError("The run's events were read too slowly, so there was no room for the later ones.");
    }
    // A loop that simply ended would hide the failure from a caller who never looks at `result`.
    if (!controller.signal.aborted) await result;
  }
  const generator = events();
  const iterator: AsyncIterator<RunEvent> = {
    next: () => generator.next(),
    // A generator's own `return` would first wait for the next event, which may be a long model call away.
    async return() {
      await leave();
      return generator.return(undefined);
    },
  };
  const run = {
    result,
    get usage() {
      return usage;
    },
    [Symbol.asyncIterator]: () => iterator,
  };
  setReplOf(run, () => rootRepl ?? expectedRepl);
  return run;
}
