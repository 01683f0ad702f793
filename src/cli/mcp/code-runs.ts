// An MCP request ends when it asks the user a question, and a later one brings the answer. The code waits in memory
// meanwhile: pausing it would run it again for each answer, with its plain calls and writes.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { CodeToolResult } from "../../ai/code-session.js";
import type { DeferEffects, Hook } from "../../core/hook.js";
import type { PausedCall } from "../../hooks/errors.js";
import { refusalFor } from "../../hooks/validation/approval.js";

/** How long to wait for more calls, so that calls which are made together are asked about together. */
const GATHER_MS = 20;

/** One piece of code, from its start until a request has taken its result. */
export class CodeRun {
  readonly id = randomUUID();
  readonly result: Promise<CodeToolResult>;
  /** Whether its questions are with the client, so that no request is waiting for it. */
  isAsking = false;
  readonly #stop = new AbortController();
  readonly #waiting = new Map<string, { readonly call: PausedCall; settle(effects?: DeferEffects): void }>();
  #onQuestion = () => {};

  constructor(
    readonly code: string,
    start: (signal: AbortSignal) => Promise<CodeToolResult>,
  ) {
    this.result = start(this.#stop.signal);
  }

  cancel = (): void => this.#stop.abort();

  hold(call: PausedCall, signal: AbortSignal): Promise<DeferEffects | undefined> {
    return new Promise((resolve) => {
      const settle = (effects?: DeferEffects) => {
        this.#waiting.delete(call.callId);
        resolve(effects);
      };
      signal.addEventListener("abort", () => settle(), { once: true });
      this.#waiting.set(call.callId, { call, settle });
      this.#onQuestion();
    });
  }

  answer(callId: string, answer: boolean | string): void {
    const waiting = this.#waiting.get(callId);
    if (!waiting) return;
    const refusal = { supply: { kind: "throw", error: refusalFor(waiting.call.name, answer) } } as const;
    waiting.settle(answer === true ? { approved: true } : refusal);
  }

  /** Waits for the result, or for calls that need an answer. */
  async next(): Promise<CodeToolResult | PausedCall[]> {
    this.isAsking = false;
    for (;;) {
      const question = new Promise<void>((resolve) => {
        this.#onQuestion = resolve;
        if (this.#waiting.size > 0) resolve();
      });
      const result = await Promise.race([this.result, question.then(() => sleep(GATHER_MS))]);
      if (result) return result;
      this.isAsking = this.#waiting.size > 0;
      if (this.isAsking) return [...this.#waiting.values()].map(({ call }) => call);
    }
  }
}

/** Runs one piece of code at a time. */
export class CodeRuns {
  /** The run that began last. It may have ended. */
  latest: CodeRun | undefined;
  #isRunning = false;

  readonly hook: Hook = {
    name: "mcp",
    onDefer: ({ callId, name, argument, signal }) => this.latest?.hold({ callId, name, argument }, signal),
  };

  /** A client may never answer, so new code cancels a run that waits for approval. The same code rejoins that run. */
  async start(code: string, run: (signal: AbortSignal) => Promise<CodeToolResult>): Promise<CodeRun> {
    if (this.#isRunning && this.latest?.isAsking) {
      if (this.latest.code === code) return this.latest;
      this.cancel();
    }
    while (this.#isRunning) await this.latest?.result.catch(() => {});
    this.#isRunning = true;
    this.latest = new CodeRun(code, (signal) =>
      run(signal).finally(() => {
        this.#isRunning = false;
      }),
    );
    return this.latest;
  }

  cancel(): void {
    this.latest?.cancel();
  }
}
