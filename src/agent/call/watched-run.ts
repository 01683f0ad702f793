// One call of an agent. A program may give the first reply; if it does not finish, the model goes on from there.
import type { Effects, Hook, HookEvent } from "../../core/hook.js";
import type { ModelReply } from "../../core/model.js";
import { detached } from "../../core/output.js";
import { withNotice } from "../../hooks/notices.js";
import { savedFields } from "../../hooks/saved-state.js";
import { cached } from "../../values/once.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { cutMiddle, formatCount } from "../../values/text.js";
import { UNTRIED } from "../programs/source.js";
import { type DataShape, isTooLarge, mergeShapes, noveltyOf, resultPath, shapeOfData } from "../shape.js";
import { CallLog, callKey, callText, copyOfOutcome, type HostCall, outcomeText } from "./call-log.js";
import { type CallInterceptor, forOneRun, type HostCallOutcome, type HostCallRequest, refused } from "./intercept.js";

export interface TurnSummary {
  readonly code: string;
  readonly output?: string;
  readonly error?: string;
}

/** What the model's turns need of the program's. It is saved when a run pauses. */
interface Handover {
  notice?: string;
  /** The keys of the program's calls that succeeded, and their outcomes in the same order. */
  keys: string[];
  outcomes: HostCallOutcome[];
}

const MAX_LISTED_CALLS = 40;
const MAX_SUMMARY_CHARS = { code: 6_000, output: 1_000 };

const TAKE_OVER =
  "That reply was a saved program, not yours, and it did not finish. It may be wrong for these inputs, so work from " +
  "the task and the inputs, and finish the task yourself.";
const ALREADY_MADE =
  "It made the calls below. Their effects have happened, so do not make them again in another form. The same call " +
  "in a reply of yours gives the same result without running, unless that reply makes it more often than is listed.";

export const charsOf = ({ messages }: HookEvent<"querySend">): number =>
  messages.reduce((total, { content }) => total + content.length, 0);

function noticeOf(calls: readonly HostCall[], hides: PropertyFilter | undefined): string {
  if (calls.length === 0) return TAKE_OVER;
  const lines = calls.slice(0, MAX_LISTED_CALLS).map((call) => `${callText(call, hides)} ${outcomeText(call, hides)}`);
  const more = calls.length > lines.length ? [`… and ${formatCount(calls.length - lines.length)} more calls`] : [];
  // As JSON, so that no text in a result reads as a line of this notice or as a tag.
  const listed = JSON.stringify([...lines, ...more], null, 1).replaceAll("<", "\\u003c");
  return `${TAKE_OVER} ${ALREADY_MADE}\n${listed}`;
}

function summaryOf({ code, output, result }: HookEvent<"execExit">): TurnSummary {
  const error = result?.kind === "return" ? undefined : result?.error?.message;
  const cut = (text: string) => detached(cutMiddle(text, MAX_SUMMARY_CHARS.output));
  return {
    code: cutMiddle(code, MAX_SUMMARY_CHARS.code),
    ...(output && { output: cut(output) }),
    ...(error && { error: cut(error) }),
  };
}

export class WatchedRun implements CallInterceptor {
  readonly log = new CallLog();
  /** The root's turns that the model wrote. */
  readonly turns: TurnSummary[] = [];
  /** The code of those turns and of their sub-invokes. */
  readonly modelCode: string[] = [];
  /** The characters that were sent to a model. */
  chars = 0;
  /** Set if a program gave the first reply. */
  program: ModelReply["program"];
  /** Of the results that the program got. */
  resultShape: DataShape = {};
  /** Whether a journal supplied any of it, so that it has been counted and learnt from before. */
  isReplayed = false;
  readonly #handover: Handover = { keys: [], outcomes: [] };
  #turn = 0;
  #isProgramTurn = false;
  /** Why the program may do nothing more. It cannot get past this by catching the error. */
  #stop: Error | undefined;
  #expected: DataShape | undefined;
  /** By key, the program's outcomes that the running turn has not been given again. */
  #unrepeated = new Map<string, (HostCallOutcome | undefined)[]>();
  readonly #running = new Set<Promise<void>>();

  constructor(
    private readonly offered: ModelReply | undefined,
    private readonly hides: PropertyFilter | undefined,
  ) {}

  get hasFallenBack(): boolean {
    return this.#handover.notice !== undefined;
  }

  #halt(why: string): Error {
    this.#stop ??= new Error(`The saved program was stopped, because ${why}.`);
    return this.#stop;
  }

  onFileWrite(): Error | undefined {
    if (this.#isProgramTurn) return this.#halt("no trial has confirmed its writing a file");
    this.log.obstacle ??= "it writes files";
    return undefined;
  }

  onCall(request: HostCallRequest): ReturnType<CallInterceptor["onCall"]> {
    if (this.#isProgramTurn && this.#stop) return refused(this.#stop);
    const key = callKey(request);
    const earlier = this.#unrepeated.get(key ?? "");
    if (earlier?.length) {
      const outcome = earlier.shift();
      if (outcome) return this.log.obstacle ? outcome : copyOfOutcome(outcome);
      return refused(new Error(`This call of ${request.name} has been made, but its result is not known.`));
    }
    // Only a fallback would need the call then, and it needs only the program's.
    if (this.log.obstacle && !this.#isProgramTurn) return () => undefined;
    const [call, isProgramCall] = [this.log.begin(request, key, this.#turn), this.#isProgramTurn];
    let ended = () => {};
    if (isProgramCall) this.#running.add(new Promise((resolve) => (ended = resolve)));
    return (outcome) => {
      this.log.end(call, outcome);
      ended();
      return isProgramCall && outcome?.result.kind === "return"
        ? this.#checkShape(call, outcome.result.value)
        : undefined;
    };
  }

  #checkShape({ name }: HostCall, value: unknown): Error | undefined {
    const shape = shapeOfData(resultPath(name), [value]);
    this.#expected ??= JSON.parse(this.program?.state ?? "{}") as DataShape;
    const novelty = isTooLarge(shape) ? `result of ${name} is too large` : noveltyOf(shape, this.#expected);
    if (novelty) return this.#halt(`it has never met such data: the ${novelty}`);
    this.resultShape = mergeShapes(this.resultShape, shape);
    return undefined;
  }

  async #handOver(event: HookEvent<"queryEnter">): Promise<Effects<"queryEnter">> {
    const handover = this.#handover;
    await Promise.all(this.#running);
    if (this.program) this.#noteCalls();
    if (handover.notice === undefined) return {};
    event.markWording(handover.notice);
    return { transcript: withNotice(event.transcript, handover.notice) };
  }

  #noteCalls(): void {
    const made = this.log.calls.filter(({ key, outcome }) => key && outcome?.result.kind !== "throw");
    Object.assign(this.#handover, {
      notice: noticeOf(this.log.calls, this.hides),
      keys: made.map(({ key }) => key),
      outcomes: made.map(({ outcome }) => outcome),
    });
  }

  #beginTurn(turn: number): Effects<"execEnter"> | undefined {
    this.#turn = turn;
    this.#isProgramTurn = turn === 0 && this.program !== undefined;
    this.#unrepeated = new Map();
    const { keys, outcomes } = this.#handover;
    for (const [at, key] of keys.entries()) cached(this.#unrepeated, key, () => []).push(outcomes[at]);
    if (!this.#isProgramTurn) return undefined;
    const untried = () => {
      throw this.#halt("it came to a branch that no trial has taken");
    };
    return { setVariables: { [UNTRIED]: untried } };
  }

  /** An error of the program's is the model's to deal with, and a result after a stop counts for nothing. */
  #endProgram({ result, output }: HookEvent<"execComplete">): Effects<"execComplete"> | undefined {
    const stop = this.#stop;
    this.#halt("its turn has ended");
    if (stop ? result.kind === "continue" : result.kind !== "throw") return undefined;
    return { replace: { kind: "continue", output, error: stop ?? (result as { error: Error }).error } };
  }

  /** For the call's own invoke alone. */
  rootHook(): Hook {
    const saved = savedFields({ of: () => this.#handover }, ["notice", "keys", "outcomes"]);
    let earlierTurns = 0;
    const isFirst = ({ side, turn }: HookEvent<"querySend" | "queryComplete">) => !side && turn + earlierTurns === 0;
    return {
      name: "agent",
      queryEnter: (event) => {
        if (event.side) return undefined;
        earlierTurns = event.earlierTurns;
        this.isReplayed ||= earlierTurns > 0;
        return earlierTurns + event.turn === 1 && event.attempt === 0 ? this.#handOver(event) : undefined;
      },
      querySend: (event) => (isFirst(event) ? { supply: this.offered } : undefined),
      queryComplete: (event) => {
        if (isFirst(event)) this.program = event.original.program;
      },
      execEnter: ({ turn }) => this.#beginTurn(earlierTurns + turn),
      execComplete: (event) => (this.#isProgramTurn ? this.#endProgram(event) : undefined),
      execExit: (event) => {
        if (!this.#isProgramTurn) this.turns.push(summaryOf(event));
      },
      onSave: (run) => {
        // A journal saves the agent before this hook is told of the next turn.
        if (this.#isProgramTurn) this.#noteCalls();
        return saved.onSave?.(run);
      },
      onRestore: saved.onRestore,
    };
  }

  /** For that invoke and its sub-invokes. */
  treeHook(): Hook {
    return forOneRun({
      name: "agent",
      phase: "review",
      querySend: (event) => {
        this.isReplayed ||= event.replayed === true;
        if (!event.supplied) this.chars += charsOf(event);
      },
      execExit: ({ code }) => {
        if (!this.#isProgramTurn) this.modelCode.push(code);
      },
    });
  }
}
