import type { OnDivergence } from "../../journal/replay/cursor.js";
import { journalHook } from "../../journal/replay/hook.js";
import { type JournalSession, writingSession } from "../../journal/replay/session.js";
import type { JournalWriter } from "../../journal/replay/writer.js";
import { type Client, persist } from "../connection.js";
import { fitting, type Listen, type Post, type Reply, type Request } from "../messages.js";
import type { Sender } from "../parcels.js";

const REQUEST_CHARS = 256 * 2 ** 10;

interface Setting {
  readonly client: Client;
  readonly taskQueue: string;
  readonly workflow: { readonly workflowId: string; readonly runId: string };
  readonly epoch: number;
  readonly sender: Sender;
  /** Aborts once this activity may write no more. */
  readonly signal: AbortSignal;
  onHandOver(): void;
  /** The workflow refused this activity, or has closed. */
  onBreak(error: unknown): void;
}

/** An activity's line to its workflow, and the store of its journal. What is put in arrives once and in order. */
export class Link {
  /** The last turn that had a reply in the journal when it was opened. */
  lastTurn = -1;
  #lines: string[] = [];
  readonly #requests: Request[] = [];
  #posts = 0;
  #posting: Promise<void> = Promise.resolve();
  /** A post that waits for the one before it. */
  #next: Promise<void> | undefined;
  #closed = false;
  #handingOver = false;
  #writer: JournalWriter | undefined;

  constructor(private readonly setting: Setting) {}

  /** The hook that repeats these lines and adds to them. */
  journal(lines: Iterable<string>, onDivergence: OnDivergence) {
    const name = `of ${this.setting.workflow.workflowId}`;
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
        const sources = await enter();
        this.#writer = sources.writer;
        this.lastTurn = sources.trace?.roots[0]?.turns.findLastIndex(({ reply }) => reply !== undefined) ?? -1;
        return sources;
      },
    };
    return journalHook("temporal", session, rules);
  }

  request(request: Request): void {
    if (this.#closed) return;
    // The times that agent code read, and the order in which it saw things settle, may have led to this.
    this.#writer?.writeTapes();
    this.#requests.push(request);
    void this.flush();
  }

  /** Resolves once the workflow has all that was put in, or the link is broken. All who ask during a post share the next. */
  flush(): Promise<void> {
    if (this.#closed || this.#lines.length + this.#requests.length === 0) return this.#posting;
    this.#next ??= this.#posting
      // What agent code does in one go then makes one post.
      .then(() => new Promise(setImmediate))
      .then(() => {
        this.#next = undefined;
        return this.#postAll();
      })
      .catch(this.setting.onBreak);
    this.#posting = this.#next;
    return this.#posting;
  }

  /** Begins no further post. */
  close(): void {
    this.#closed = true;
  }

  /** The lines that no post has taken, for the activity's result. */
  takeLines() {
    const lines = this.#lines;
    this.#lines = [];
    return lines.length > 0 ? this.setting.sender.wrap(lines.join("\n")) : undefined;
  }

  listen(heard: number): Promise<Reply> {
    return this.#update("listen", {
      epoch: this.setting.epoch,
      heard,
      handingOver: this.#handingOver,
    } satisfies Listen);
  }

  async #postAll(): Promise<void> {
    const { client, taskQueue, epoch, sender, signal } = this.setting;
    const waiting = this.#requests.splice(0);
    if (this.#closed) return;
    for (let lines = this.takeLines(); lines || waiting.length > 0; lines = undefined) {
      const requests = waiting.splice(0, fitting(waiting, REQUEST_CHARS).length);
      await sender.send(client, taskQueue, signal);
      await this.#update("post", { epoch, number: ++this.#posts, lines, requests } satisfies Post);
    }
  }

  async #update(name: string, argument: object): Promise<Reply> {
    const { client, workflow, signal } = this.setting;
    const handle = client.workflow.getHandle(workflow.workflowId, workflow.runId);
    const options = { args: [argument] as [object], updateId: crypto.randomUUID() };
    const reply = (await persist(client, signal, () => handle.executeUpdate(name, options))) as Reply;
    this.#handingOver ||= reply.handOver;
    if (reply.handOver) this.setting.onHandOver();
    return reply;
  }
}
