// What the rest of the REPL needs from an engine: Pyodide in this process, or CPython in another.
import type { Chance } from "../../core/repl.js";
import { ReplError } from "../../values/errors.js";
import type { EncodedValues, ReplicaUpdates } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import type { PinnedLists } from "../membrane/pinned-lists.js";
import type { Computation } from "../tenant.js";

/** Receives the requests and the output of the Python code that one `enter` runs. */
export interface InterpreterClient {
  /** `hostRan` says that the host's event loop has turned since the last request. */
  serve(message: string, hostRan?: boolean): string;
  print(text: string): void;
  mustStop(): boolean;
  /** Tells that the code has passed its memory limit. `canWait` says that there is room for it to go on briefly. */
  outOfMemory?(error: Error, canWait: boolean): void;
  /** Throws if the host has no room for an answer of about this size. */
  checkMemory?(bytes: number): void;
  /** How long, on the interpreter's clock, the code may ignore interrupts before its process is killed. */
  readonly killAfterMs?: number;
}

export type PythonMessage = readonly [
  realm: number,
  job: number,
  operation: string,
  values: readonly Wire[],
  updates?: ReplicaUpdates,
];
export type PythonAnswer = [
  status: "ok" | "error" | "stop",
  values: EncodedValues,
  released: number[],
  usesLoop: boolean,
];

export interface Interpreter {
  /** Whether its code runs beside the host's, so that a computation may have to wait. */
  readonly isRemote: boolean;
  /** Present if the host's other work can run in the middle of its code. */
  readonly pinnedLists?: PinnedLists;
  /** Set once it has crashed or was killed. */
  readonly failure: ReplError | undefined;
  readonly crashListeners: Set<(failure: ReplError) => void>;
  /** The clock, in milliseconds, by which agent code is timed. */
  now(): number;
  /** Adds time for which the host's thread slept for the code. Present if the code runs on that thread. */
  countSleep?(ms: number): void;
  /** Sends one message to `guest/entry.py`. Only for a computation that `run` or `runBlocking` drives. */
  enter(message: PythonMessage, client: InterpreterClient): Computation<PythonAnswer>;
  run<T>(computation: Computation<T>, chance?: Chance): Promise<T>;
  runBlocking<T>(computation: Computation<T>): T;
  /** Keeps it running for a realm that outlives its REPL, until the result is called. */
  retain(realm: object): () => void;
  /** Loses all variables, as the recorded turn that is being replayed did. */
  kill(): void;
}

/** A REPL's use of an engine, from `open` to `close`. */
export interface InterpreterLease {
  /** The running interpreter, or a new one if that has crashed. `onWaiting` is called while one starts. */
  acquire(onWaiting?: () => void): Promise<Interpreter>;
  release(): void;
}

export interface PythonEngine {
  /** Starts the interpreter for a root, if it has none yet. */
  lease(root: object): InterpreterLease;
  /** An interpreter that can compile a reply without waiting for agent code. */
  checker(): Promise<Interpreter>;
}

/** The reply to a request that makes the Python code stop. */
export const STOP_REPLY = '["stop",null,0]';
/** Python gets this long to unwind between one interrupt and the next. */
export const INTERRUPT_EVERY_MS = 20;
export const REPL_CLOSED = "The Python REPL has been closed.";
export const VARIABLES_LOST = "Variables were lost; the inputs are defined again.";
const MAX_NESTING = 24;

export const replClosed = (): ReplError => new ReplError(REPL_CLOSED);

export function checkNesting(depth: number): void {
  if (depth < MAX_NESTING) return;
  throw new RangeError(`Python and the host can call each other at most ${MAX_NESTING} levels deep.`);
}

/** A client for work that belongs to no job. It serves nothing, and stops the code after `ms`. */
export function silentClient(python: Interpreter, ms: number): InterpreterClient {
  const deadline = python.now() + ms;
  return { serve: () => STOP_REPLY, print() {}, mustStop: () => python.now() > deadline };
}
