import { messageOf, ReplError } from "../../values/errors.js";
import { performance } from "../../values/real-time.js";
import type { Wire } from "../wire.js";
import { boot } from "./boot.js";

/** On whose behalf Python code is on the stack. */
export interface Visitor {
  serve(message: string): string;
  print(text: string): void;
  /** Whether the code must stop. */
  overdue(): boolean;
}

export type Message = readonly [realm: number, job: number, operation: string, values: readonly Wire[]];
export type Answer = [
  status: "ok" | "error" | "stop",
  values: Wire[],
  nodes: Wire[],
  released: number[],
  loop: boolean,
];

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
  /** Each is called if it crashes. */
  readonly dependents = new Set<(failure: ReplError) => void>();
  readonly #visitors: Visitor[] = [];
  #enter: ((message: string) => string) | undefined;
  #interruptedAt = 0;

  async start(): Promise<this> {
    this.#enter = await boot({
      ask: (message) => (this.#visitors.at(-1) as Visitor).serve(message),
      write: (text) => this.#visitors.at(-1)?.print(text),
      interrupts: () => this.#interrupts(),
    });
    return this;
  }

  #interrupts(): boolean {
    if (!this.#visitors.at(-1)?.overdue() || performance.now() - this.#interruptedAt < INTERRUPT_EVERY_MS) return false;
    this.#interruptedAt = performance.now();
    return true;
  }

  enter(message: Message, visitor: Visitor): Answer {
    if (!this.#enter) throw this.failure;
    if (this.#visitors.length >= MAX_NESTING) {
      throw new RangeError(`Python and the host can call each other at most ${MAX_NESTING} levels deep.`);
    }
    const { exitCode } = process;
    this.#visitors.push(visitor);
    try {
      const answer = this.#enter(JSON.stringify(message));
      if (!this.failure) return JSON.parse(answer);
    } catch (cause) {
      // An interrupt can land after the last handler, and leaves the interpreter sound.
      if (!this.failure && (cause as { type?: string }).type === "Stop") return ["stop", [null], [], [], true];
      // `os._exit` sets it.
      process.exitCode = exitCode;
      this.#crashed(cause);
    } finally {
      this.#visitors.pop();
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
    for (const dependent of this.dependents) dependent(this.failure);
  }
}
