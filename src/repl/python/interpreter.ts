import { messageOf, ReplError } from "../../values/errors.js";
import { performance } from "../../values/real-time.js";
import type { EncodedValues } from "../channel/messages.js";
import type { Wire } from "../channel/wire.js";
import { boot } from "./boot.js";

/** Receives the requests and the output of the Python code that one `enter` runs. */
export interface InterpreterClient {
  serve(message: string): string;
  print(text: string): void;
  mustStop(): boolean;
}

type PythonMessage = readonly [realm: number, job: number, operation: string, values: readonly Wire[]];
type PythonAnswer = [status: "ok" | "error" | "stop", values: EncodedValues, released: number[], usesLoop: boolean];

/** The reply to a request that makes the Python code stop. */
export const STOP_REPLY = '["stop",null,0]';

/** Python gets this long to unwind between one interrupt and the next. */
const INTERRUPT_EVERY_MS = 20;
const MAX_NESTING = 24;

let shared: Promise<Interpreter> | undefined;

/** The one interpreter of the process. It is replaced only if it crashes. */
export function interpreter(): Promise<Interpreter> {
  shared ??= new Interpreter().start().catch((error: unknown) => {
    shared = undefined;
    throw error;
  });
  return shared;
}

export class Interpreter {
  /** Set once it has crashed. */
  failure: ReplError | undefined;
  readonly crashListeners = new Set<(failure: ReplError) => void>();
  readonly #clients: InterpreterClient[] = [];
  #enter: ((message: string) => string) | undefined;
  #interruptedAt = 0;

  async start(): Promise<this> {
    this.#enter = await boot({
      ask: (message) => (this.#clients.at(-1) as InterpreterClient).serve(message),
      write: (text) => this.#clients.at(-1)?.print(text),
      interrupts: () => this.#interrupts(),
    });
    return this;
  }

  #interrupts(): boolean {
    if (!this.#clients.at(-1)?.mustStop() || performance.now() - this.#interruptedAt < INTERRUPT_EVERY_MS) return false;
    this.#interruptedAt = performance.now();
    return true;
  }

  enter(message: PythonMessage, client: InterpreterClient): PythonAnswer {
    if (!this.#enter) throw this.failure;
    if (this.#clients.length >= MAX_NESTING) {
      throw new RangeError(`Python and the host can call each other at most ${MAX_NESTING} levels deep.`);
    }
    const { exitCode } = process;
    this.#clients.push(client);
    try {
      const answer = this.#enter(JSON.stringify(message));
      if (!this.failure) return JSON.parse(answer);
    } catch (cause) {
      // An interrupt can land after the last handler, and leaves the interpreter sound.
      if (!this.failure && (cause as { type?: string }).type === "Stop") return ["stop", [[], [null]], [], true];
      // `os._exit` sets the host's exit code.
      process.exitCode = exitCode;
      this.#crashed(cause);
    } finally {
      this.#clients.pop();
    }
    throw this.failure;
  }

  #crashed(cause: unknown): void {
    if (this.failure) return;
    const why = cause instanceof RangeError ? "data or code was nested too deeply" : "it exited or failed inside";
    const lost = "Variables were lost; the inputs are defined again.";
    this.failure = new ReplError(`Python crashed, here or in another invoke: ${why}. ${lost}`, {
      cause: messageOf(cause),
    });
    this.#enter = shared = undefined;
    for (const listener of this.crashListeners) listener(this.failure);
  }
}
