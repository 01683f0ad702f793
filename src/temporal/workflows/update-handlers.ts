import { ApplicationFailure, condition, workflowInfo } from "@temporalio/workflow";
import {
  type ApprovalAnswer,
  type ListenUpdate,
  type Notification,
  type PendingApproval,
  type PostUpdate,
  takeFitting,
  type UpdateReply,
} from "../messages.js";
import { onSignal, onUpdate } from "./set-handler.js";
import type { WorkflowState } from "./workflow-state.js";

const MAX_NOTIFICATION_CHARS = 256 * 2 ** 10;
/** Just short of the limits at which Temporal refuses updates, or ends the workflow. */
const LIMITS = { updates: 1_950, events: 45_000, bytes: 40 * 2 ** 20 };
const MAX_REASON_CHARS = 2_000;

interface AnswerMessage {
  readonly id: string;
  readonly answer: ApprovalAnswer;
}

/** Handles what an invoke's workflow receives: its activity's updates, and clients' answers to approvals. */
export class UpdateHandlers {
  /** What has happened since the current activity was given the log. */
  notifications: Notification[] = [];
  readonly approvals: Map<string, PendingApproval>;
  #epoch = 0;
  #posts = 0;
  #updates = 0;

  constructor(
    private readonly state: WorkflowState,
    approvals: readonly PendingApproval[],
  ) {
    this.approvals = new Map(approvals.map((ask) => [ask.id, ask]));
    const validate = ({ epoch }: { epoch: number }) => this.#checkCanUpdate(epoch);
    onUpdate<PostUpdate>("post", (post) => this.#post(post), validate);
    onUpdate<ListenUpdate>("listen", (listen) => this.#listen(listen), validate);
    const checkAnswer = (given: AnswerMessage) => {
      if (!this.#isAwaited(given)) throw ApplicationFailure.nonRetryable("No call waits for this answer.", "NotAsked");
    };
    onUpdate<AnswerMessage>("answer", (given) => this.#answer(given), checkAnswer);
    onSignal<AnswerMessage>("answer", (given) => this.#answer(given));
  }

  get hasPosts(): boolean {
    return this.#posts > 0;
  }

  /** Fences off the previous activity, which may only seem to be dead. Returns the next activity's epoch. */
  nextEpoch(): number {
    this.#posts = 0;
    return ++this.#epoch;
  }

  #checkCanUpdate(epoch: number): void {
    const { historyLength, historySize } = workflowInfo();
    const full = this.#updates >= LIMITS.updates || historyLength >= LIMITS.events || historySize >= LIMITS.bytes;
    if (epoch !== this.#epoch || full) throw ApplicationFailure.nonRetryable("Another activity goes on.", "Replaced");
  }

  async #post({ number, lines, requests }: PostUpdate): Promise<UpdateReply> {
    const { state } = this;
    this.#updates++;
    if (number > this.#posts) {
      this.#posts = number;
      if (lines) state.pagedLog.add({ lines });
      for (const request of requests) {
        if ("start" in request) state.startChild(request.start, request.task, { place: request.place });
        else if ("ask" in request) this.#addApproval(request.ask);
        else if (!this.approvals.delete(request.withdraw)) state.cancelChild(request.withdraw);
      }
      void state.pagedLog.pageOut();
    }
    return { news: [], handOver: state.isHistoryLong };
  }

  #addApproval(ask: PendingApproval): void {
    // A new activity repeats the request, and the answer may have arrived since that activity was given the log.
    if (!this.notifications.some(({ id }) => id === ask.id)) this.approvals.set(ask.id, ask);
  }

  async #listen({ epoch, heard, handingOver }: ListenUpdate): Promise<UpdateReply> {
    this.#updates++;
    const mustHandOver = () => this.state.isHistoryLong && !handingOver;
    await condition(() => this.notifications.length > heard || mustHandOver() || epoch !== this.#epoch);
    return {
      news: epoch === this.#epoch ? takeFitting(this.notifications.slice(heard), MAX_NOTIFICATION_CHARS) : [],
      handOver: this.state.isHistoryLong,
    };
  }

  /** Accepts any input: anyone may send a signal, and throwing in a signal handler would stall the workflow. */
  #isAwaited(given: AnswerMessage | undefined): given is AnswerMessage {
    return this.approvals.has(given?.id ?? "") && ["boolean", "string"].includes(typeof given?.answer);
  }

  #answer(given: AnswerMessage): void {
    if (!this.#isAwaited(given)) return;
    const { id } = given;
    const answer = typeof given.answer === "string" ? given.answer.slice(0, MAX_REASON_CHARS) : given.answer;
    this.#updates++;
    this.approvals.delete(id);
    this.state.pagedLog.add({ answered: id, answer });
    this.notifications.push({ id, answer });
  }
}
