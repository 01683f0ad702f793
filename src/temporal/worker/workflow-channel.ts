import { journalHook } from "../../journal/hook/hook.js";
import { type JournalSession, writingSession } from "../../journal/hook/session.js";
import type { JournalWriter } from "../../journal/recording/writer.js";
import type { OnDivergence } from "../../journal/replay/cursor.js";
import { retryTransient, type SdkClient } from "../connection.js";
import {
  type ListenUpdate,
  type PostUpdate,
  takeFitting,
  type UpdateReply,
  type WorkflowRequest,
} from "../messages.js";
import type { PayloadWriter } from "../payloads.js";

const MAX_REQUEST_CHARS = 256 * 2 ** 10;

interface ChannelContext {
  readonly client: SdkClient;
  readonly taskQueue: string;
  readonly workflow: { readonly workflowId: string; readonly runId: string };
  readonly epoch: number;
  readonly writer: PayloadWriter;
  /** Aborts once this activity may no longer send updates. */
  readonly signal: AbortSignal;
  onHandOver(): void;
  /** Called if a post fails: the workflow rejected this activity, or has closed. */
  onFailure(error: unknown): void;
}

/** Sends an activity's journal lines and requests to its workflow, once each and in order, and polls for replies. */
export class WorkflowChannel {
  /** The root invoke's last turn that had a model reply when the journal was opened. */
  lastTurn = -1;
  #lines: string[] = [];
  readonly #requests: WorkflowRequest[] = [];
  #posts = 0;
  #posting: Promise<void> = Promise.resolve();
  /** The post that is queued behind the one in progress. */
  #nextPost: Promise<void> | undefined;
  #closed = false;
  #handingOver = false;
  #journalWriter: JournalWriter | undefined;

  constructor(private readonly context: ChannelContext) {}

  /** Returns the journal hook, which replays `lines` and appends new lines to this channel. */
  journal(lines: Iterable<string>, onDivergence: OnDivergence) {
    const name = `of ${this.context.workflow.workflowId}`;
    const opened = {
      lines,
      append: (line: string) => void this.#lines.push(line),
      flush: () => this.flush(),
      close: async () => {},
    };
    const rules = { name: `the journal ${name}`, onDivergence, resuming: true, liveTools: false };
    const { enter, leave } = writingSession({ name, open: async () => opened }, rules);
    const session: JournalSession = {
      leave,
      enter: async () => {
        const access = await enter();
        this.#journalWriter = access.writer;
        this.lastTurn = access.trace?.roots[0]?.turns.findLastIndex(({ reply }) => reply !== undefined) ?? -1;
        return access;
      },
    };
    return journalHook("temporal", session, rules);
  }

  request(request: WorkflowRequest): void {
    if (this.#closed) return;
    // The request may depend on clock readings and on the order in which promises settled, so journal those first.
    this.#journalWriter?.writeNondeterminism();
    this.#requests.push(request);
    void this.flush();
  }

  /** Resolves once all that is buffered is posted, or posting failed. Calls during a post share the next one. */
  flush(): Promise<void> {
    if (this.#closed || this.#lines.length + this.#requests.length === 0) return this.#posting;
    this.#nextPost ??= this.#posting
      // Batches everything that agent code does in this turn of the event loop into one post.
      .then(() => new Promise(setImmediate))
      .then(() => {
        this.#nextPost = undefined;
        return this.#postAll();
      })
      .catch(this.context.onFailure);
    this.#posting = this.#nextPost;
    return this.#posting;
  }

  /** Stops further posts. A post in progress still finishes. */
  close(): void {
    this.#closed = true;
  }

  /** Removes the buffered lines, for a post or for the activity's result. */
  takeLines() {
    const lines = this.#lines;
    this.#lines = [];
    return lines.length > 0 ? this.context.writer.toRef(lines.join("\n")) : undefined;
  }

  listen(heard: number): Promise<UpdateReply> {
    return this.#update("listen", {
      epoch: this.context.epoch,
      heard,
      handingOver: this.#handingOver,
    } satisfies ListenUpdate);
  }

  async #postAll(): Promise<void> {
    const { client, taskQueue, epoch, writer, signal } = this.context;
    const waiting = this.#requests.splice(0);
    if (this.#closed) return;
    for (let lines = this.takeLines(); lines || waiting.length > 0; lines = undefined) {
      const requests = waiting.splice(0, takeFitting(waiting, MAX_REQUEST_CHARS).length);
      await writer.upload(client, taskQueue, signal);
      await this.#update("post", { epoch, number: ++this.#posts, lines, requests } satisfies PostUpdate);
    }
  }

  async #update(name: string, argument: object): Promise<UpdateReply> {
    const { client, workflow, signal } = this.context;
    const handle = client.workflow.getHandle(workflow.workflowId, workflow.runId);
    const options = { args: [argument] as [object], updateId: crypto.randomUUID() };
    const reply = (await retryTransient(client, signal, () => handle.executeUpdate(name, options))) as UpdateReply;
    this.#handingOver ||= reply.handOver;
    if (reply.handOver) this.context.onHandOver();
    return reply;
  }
}
