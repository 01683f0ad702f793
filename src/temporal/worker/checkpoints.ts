import type { Hook } from "../../core/hook.js";
import type { Link } from "./link.js";

const forever = () => new Promise<never>(() => {});

/**
 * Has each reply and tool result stored before agent code sees it, and can bring a run to a halt with no call under
 * way, so that another worker takes over at no loss. Its hook must come before the journal's: a call that it holds
 * back is then not yet recorded as started.
 */
export class Checkpoints {
  readonly #underWay = new Set<string>();
  /** Invokes that a running tool waits for, which therefore cannot be held back. */
  readonly #underTools = new Set<string>();
  #onHalt: (() => void) | undefined;

  constructor(private readonly link: Link) {}

  get isQuiet(): boolean {
    return this.#underWay.size === 0;
  }

  /** Starts no further call, and tells as soon as none is under way. */
  halt(onHalt: () => void): void {
    this.#onHalt ??= onHalt;
    if (this.isQuiet) this.#onHalt();
  }

  readonly hook: Hook = {
    name: "checkpoints",
    first: true,
    invokeEnter: ({ invokeId, parentId = "", startedBy }) => {
      if (startedBy === "tool" || this.#underTools.has(parentId)) this.#underTools.add(invokeId);
    },
    invokeExit: ({ invokeId }) => void this.#underTools.delete(invokeId),
    // A model call is held back before it takes a reservation, which a call that is under way might wait for.
    querySend: ({ invokeId, queryId }) =>
      this.#onHalt && !this.#underTools.has(invokeId) ? forever() : { onStart: () => this.#begin(queryId, true) },
    queryExit: ({ queryId }) => this.#finish(queryId),
    // A write cannot wait for its record to be stored, so that is sent as soon as the code pauses.
    onFile: ({ writes }) => (writes ? { onResult: () => void this.link.flush() } : undefined),
    // A tool call is held back only once it is committed, as the end of its turn would cancel it before that.
    callSend: ({ invokeId, callId, indirect }) => ({
      onStart: () => this.#begin(invokeId + callId, indirect || this.#underTools.has(invokeId)),
    }),
    callExit: ({ invokeId, callId }) => this.#finish(invokeId + callId),
  };

  #begin(id: string, evenIfHalting: boolean): Promise<never> | undefined {
    if (this.#onHalt && (this.isQuiet || !evenIfHalting)) return forever();
    this.#underWay.add(id);
    return undefined;
  }

  async #finish(id: string): Promise<void> {
    await this.link.flush();
    if (this.#underWay.delete(id) && this.isQuiet) this.#onHalt?.();
  }
}
