import { startChild, uuid4 } from "@temporalio/workflow";
import { type JobConfig, takeFitting, WORKFLOWS, type WorkflowLog, type WorkflowLogEntry } from "../messages.js";

/** At three bytes a character, this is still far from Temporal's limit for a payload. */
const PAGE_CHARS = 128 * 2 ** 10;

/** A workflow's log, of any length. Older entries move to a linked list of `jazKeep` workflows. */
export class PagedLog {
  #earlier: string | undefined;
  readonly #entries: WorkflowLogEntry[] = [];
  #chars = 0;
  #pendingMove: Promise<unknown> | undefined;

  constructor(
    private readonly job: JobConfig,
    { earlier, entries }: WorkflowLog = { entries: [] },
  ) {
    this.#earlier = earlier;
    for (const entry of entries) this.add(entry);
  }

  get log(): WorkflowLog {
    return { earlier: this.#earlier, entries: [...this.#entries] };
  }

  add(entry: WorkflowLogEntry): void {
    this.#entries.push(entry);
    this.#chars += JSON.stringify(entry).length;
  }

  /** Moves the oldest entries out until those left inline fit in about `chars` characters. */
  async pageOut(chars = PAGE_CHARS): Promise<void> {
    while (this.#pendingMove || this.#chars > chars) {
      this.#pendingMove ??= this.#movePage().finally(() => {
        this.#pendingMove = undefined;
      });
      await this.#pendingMove;
    }
  }

  async #movePage(): Promise<void> {
    const entries = takeFitting(this.#entries, 2 * PAGE_CHARS);
    const workflowId = `${this.job.prefix}/log/${uuid4()}`;
    const args = [this.job.id, { earlier: this.#earlier, entries }];
    await startChild(WORKFLOWS.keep, { workflowId, args, parentClosePolicy: "ABANDON" });
    this.#earlier = workflowId;
    for (const entry of this.#entries.splice(0, entries.length)) this.#chars -= JSON.stringify(entry).length;
  }
}
