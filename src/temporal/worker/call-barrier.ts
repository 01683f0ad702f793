import type { Hook } from "../../core/hook.js";
import type { WorkflowChannel } from "./workflow-channel.js";

const forever = () => new Promise<never>(() => {});

/**
 * Stores each model reply and tool result before agent code sees it, and can halt a run with no call in flight, so that
 * another worker takes over without losing work. Its hook must come before the journal's, so that a call which it
 * blocks is not yet recorded as started.
 */
export class CallBarrier {
  /** Invokes that a running tool waits for. Blocking their calls would keep that tool from finishing. */
  readonly #invokesInTools = new Set<string>();
  #onHalt: (() => void) | undefined;

  constructor(
    private readonly channel: WorkflowChannel,
    /** The stall detector's `liveCalls`, which this keeps up to date. */
    private readonly inFlight: Set<unknown>,
  ) {}

  get #hasNoCallInFlight(): boolean {
    return this.inFlight.size === 0;
  }

  /** Blocks new calls, and calls `onHalt` as soon as none is in flight. */
  halt(onHalt: () => void): void {
    this.#onHalt ??= onHalt;
    if (this.#hasNoCallInFlight) this.#onHalt();
  }

  readonly hook: Hook = {
    name: "callBarrier",
    phase: "intercept",
    invokeEnter: ({ invokeId, parentId = "", startedBy }) => {
      if (startedBy === "tool" || this.#invokesInTools.has(parentId)) this.#invokesInTools.add(invokeId);
    },
    invokeExit: ({ invokeId }) => void this.#invokesInTools.delete(invokeId),
    // A model call is blocked before it reserves budget, since a call in flight might be waiting for that budget.
    querySend: ({ invokeId, queryId }) =>
      this.#onHalt && !this.#invokesInTools.has(invokeId) ? forever() : { onStart: () => this.#begin(queryId, true) },
    queryExit: ({ queryId }) => this.#finish(queryId),
    // A file write cannot wait for its record to be stored, so the record is sent as soon as the code pauses.
    onFile: ({ writes }) => (writes ? { onResult: () => void this.channel.flush() } : undefined),
    // A tool call is blocked only in `onStart`. Any earlier, the end of its turn would cancel it.
    callSend: ({ invokeId, callId, indirect }) => ({
      onStart: () => this.#begin(invokeId + callId, indirect || this.#invokesInTools.has(invokeId)),
    }),
    callExit: ({ invokeId, callId }) => this.#finish(invokeId + callId),
  };

  #begin(id: string, evenIfHalting: boolean): Promise<never> | undefined {
    if (this.#onHalt && (this.#hasNoCallInFlight || !evenIfHalting)) return forever();
    this.inFlight.add(id);
    return undefined;
  }

  async #finish(id: string): Promise<void> {
    await this.channel.flush();
    if (this.inFlight.delete(id) && this.#hasNoCallInFlight) this.#onHalt?.();
  }
}
