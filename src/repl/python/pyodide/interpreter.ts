import { messageOf, ReplError } from "../../../values/errors.js";
import { performance } from "../../../values/real-time.js";
import type { Computation } from "../../tenant.js";
import {
  checkNesting,
  INTERRUPT_EVERY_MS,
  type Interpreter,
  type InterpreterClient,
  type PythonAnswer,
  type PythonEngine,
  type PythonMessage,
  VARIABLES_LOST,
} from "../interpreter.js";
import { boot } from "./boot.js";
import { ThreadClock } from "./clock.js";

let shared: Promise<Interpreter> | undefined;

/** The one interpreter of the process. It is replaced only if it crashes. */
function interpreter(): Promise<Interpreter> {
  shared ??= new PyodideInterpreter().start().catch((error: unknown) => {
    shared = undefined;
    throw error;
  });
  return shared;
}

export const pyodideEngine: PythonEngine = {
  lease() {
    // Python takes seconds to start, which it can do while the model writes. `check` reports a failure.
    interpreter().catch(() => {});
    return { acquire: interpreter, release() {} };
  },
  checker: interpreter,
};

/** It runs on the caller's thread, so its computations never wait, and have ended when `run` returns. */
class PyodideInterpreter implements Interpreter {
  readonly isRemote = false;
  failure: ReplError | undefined;
  readonly crashListeners = new Set<(failure: ReplError) => void>();
  readonly #clients: InterpreterClient[] = [];
  readonly #clock = new ThreadClock();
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

  now(): number {
    return this.#clock.now();
  }

  countSleep(ms: number): void {
    this.#clock.countSleep(ms);
  }

  async run<T>(computation: Computation<T>): Promise<T> {
    return this.runBlocking(computation);
  }

  runBlocking<T>(computation: Computation<T>): T {
    return computation.next().value as T;
  }

  retain(): () => void {
    return () => {};
  }

  /** Other roots use it too, so it stays. */
  kill(): void {}

  // biome-ignore lint/correctness/useYield: there is nothing to wait for
  *enter(message: PythonMessage, client: InterpreterClient): Computation<PythonAnswer> {
    if (!this.#enter) throw this.failure;
    checkNesting(this.#clients.length);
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
    this.failure = new ReplError(`Python crashed, here or in another invoke: ${why}. ${VARIABLES_LOST}`, {
      cause: messageOf(cause),
    });
    this.#enter = shared = undefined;
    for (const listener of this.crashListeners) listener(this.failure);
  }
}
