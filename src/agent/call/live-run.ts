// The invoke of one call. A program may give the first reply; if it does not finish, the model goes on from there.
import type { Effects, Hook, HookEvent } from "../../core/hook.js";
import type { ModelReply } from "../../core/model.js";
import { detached } from "../../core/output.js";
import type { FinalResult } from "../../core/repl.js";
import { charsIn } from "../../core/transcript.js";
import { withNotice } from "../../hooks/notices.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { cutMiddle } from "../../values/text.js";
import { type DataShape, mergeShapes, noveltyOf, type ProgramVocabulary } from "../data/shape.js";
import { atOnce } from "../data/slices.js";
import { endsWithin } from "../ends-within.js";
import { UNTRIED } from "../programs/source.js";
import { CallLog, callKey, outcomesShapeWalk } from "./call-log.js";
import { Fallback } from "./fallback.js";
import { type CallInterceptor, forOneRun, type HostCallRequest, refused, unintercepted } from "./intercept.js";

export interface TurnSummary {
  readonly code: string;
  readonly output: string;
  readonly error: string;
}

/** The `state` of a program's reply: the shapes of the call results and errors that the program has seen. */
export interface ExpectedOutcomes {
  readonly shape: DataShape;
  readonly vocabulary: ProgramVocabulary;
}

const NOTHING_EXPECTED: ExpectedOutcomes = { shape: {}, vocabulary: { literals: [], tableKeys: [] } };
/** How long a fallback waits for calls that the program has left running, so as to tell the model how they ended. */
const MAX_CALL_WAIT_MS = 2_000;
const MAX_SUMMARY_CHARS = { code: 6_000, output: 1_000 };

function summaryOf({ code, output, result }: HookEvent<"execExit">): TurnSummary {
  const error = result?.kind === "return" ? "" : (result?.error?.message ?? "");
  const cut = (text: string) => detached(cutMiddle(text, MAX_SUMMARY_CHARS.output));
  return { code: cutMiddle(code, MAX_SUMMARY_CHARS.code), output: cut(output), error: cut(error) };
}

/** Runs the program, stops it at anything that no trial has confirmed, and logs the model's calls for a sample. */
export class LiveRun implements CallInterceptor {
  readonly log = new CallLog();
  /** The root's turns that the model wrote. */
  readonly turns: TurnSummary[] = [];
  /** The code of those turns and of their sub-invokes. */
  readonly modelCode: string[] = [];
  /** The characters that were sent to a model. */
  chars = 0;
  /** Set if a program gave the first reply. */
  program: ModelReply["program"];
  /** The shape of the call results and errors that the program got in this run. */
  outcomeShape: DataShape = {};
  /** Whether a journal supplied part of the run. If so, the run was counted and learnt from when it was recorded. */
  isReplayed = false;
  readonly #fallback = new Fallback();
  #turn = 0;
  #isProgramTurn = false;
  /** Set once the program is stopped. All its later calls get this error, so catching it does not help. */
  #stop: Error | undefined;
  #expected: ExpectedOutcomes | undefined;
  readonly #programCalls: Promise<void>[] = [];

  constructor(
    private readonly offered: ModelReply | undefined,
    private readonly hides: PropertyFilter | undefined,
    /** Whether the model's calls are to be kept, for learning or a trial. */
    private readonly isSampled: boolean,
  ) {}

  get hasFallenBack(): boolean {
    return this.#fallback.notice !== undefined;
  }

  #halt(why: string): Error {
    this.#stop ??= new Error(`The saved program was stopped, because ${why}.`);
    return this.#stop;
  }

  onWrite(what: string): Error | undefined {
    if (this.#isProgramTurn) return this.#halt(`it ${what}, which no trial has confirmed`);
    this.log.noReuseReason ??= `its code ${what}`;
    return undefined;
  }

  onResultWrite(): void {
    this.#fallback.areResultsChanged = true;
  }

  onIdempotentCall({ name, argument, callId }: HookEvent<"callEnter">): string | undefined {
    if (!this.#isProgramTurn && !this.hasFallenBack) return undefined;
    const key = callKey({ name, args: [argument] });
    return this.#isProgramTurn ? void this.#fallback.noteCallId(key, callId) : this.#fallback.takeCallId(key);
  }

  onCall(request: HostCallRequest): ReturnType<CallInterceptor["onCall"]> {
    if (this.#isProgramTurn) return this.#stop ? refused(this.#stop) : this.#observeProgramCall(request);
    const isLogged = this.isSampled && !this.log.noReuseReason;
    const key = isLogged || this.hasFallenBack ? callKey(request) : undefined;
    const repeat = this.#fallback.takeRepeat(request, key);
    if (repeat) return repeat;
    if (!isLogged) return () => undefined;
    const call = this.log.begin(request, key, this.#turn);
    return (outcome) => void this.log.end(call, outcome);
  }

  #observeProgramCall(request: HostCallRequest): ReturnType<CallInterceptor["onCall"]> {
    const call = this.log.begin(request, callKey(request), 0);
    let ended = () => {};
    this.#programCalls.push(new Promise((resolve) => (ended = resolve)));
    return (outcome) => {
      this.log.end(call, outcome);
      ended();
      if (outcome && call.outcome) this.#fallback.noteOriginal(call.outcome, outcome);
      return outcome && this.#checkShape(call.name, outcome.result);
    };
  }

  #checkShape(name: string, result: FinalResult): Error | undefined {
    this.#expected ??= this.program?.state ? (JSON.parse(this.program.state) as ExpectedOutcomes) : NOTHING_EXPECTED;
    const shape = atOnce(outcomesShapeWalk(name, [result], this.#expected.vocabulary));
    const novelty = noveltyOf(shape, this.#expected.shape);
    if (novelty) return this.#halt(`it has never met such an outcome: the ${novelty}`);
    this.outcomeShape = mergeShapes(this.outcomeShape, shape);
    return undefined;
  }

  async #fallBack(event: HookEvent<"queryEnter">): Promise<Effects<"queryEnter">> {
    if (this.program) {
      await endsWithin(MAX_CALL_WAIT_MS, Promise.all(this.#programCalls));
      this.#fallback.begin(this.log.calls, this.hides);
    }
    const { notice } = this.#fallback;
    if (notice === undefined) return {};
    event.markWording(notice);
    return { transcript: withNotice(event.transcript, notice) };
  }

  #beginTurn(turn: number): Effects<"execEnter"> | undefined {
    this.#turn = turn;
    this.#isProgramTurn = turn === 0 && this.program !== undefined;
    if (!this.#isProgramTurn) return void this.#fallback.beginTurn();
    const untried = unintercepted(() => {
      throw this.#halt("it came to a branch that no trial has taken");
    });
    return { setVariables: { [UNTRIED]: untried } };
  }

  /** If the program threw or was stopped, discards its result, so that the invoke goes on to the model. */
  #endProgram({ result, output }: HookEvent<"execComplete">): Effects<"execComplete"> | undefined {
    const error = this.#stop ?? (result.kind === "throw" ? result.error : undefined);
    this.#halt("its turn has ended");
    return error && result.kind !== "continue" ? { replace: { kind: "continue", output, error } } : undefined;
  }

  /** The hook for the call's own invoke, which supplies the program and handles a fallback. */
  rootHook(): Hook {
    const { persistence } = this.#fallback;
    let earlierTurns = 0;
    const isFirst = ({ side, turn }: HookEvent<"querySend" | "queryComplete">) => !side && turn + earlierTurns === 0;
    return {
      name: "agentProgram",
      queryEnter: (event) => {
        if (event.side) return undefined;
        earlierTurns = event.earlierTurns;
        this.isReplayed ||= earlierTurns > 0;
        return earlierTurns + event.turn === 1 && event.attempt === 0 ? this.#fallBack(event) : undefined;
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
        // A journal saves its checkpoint before this hook's `queryEnter` for the next turn, so the fallback begins
        // here.
        if (this.#isProgramTurn) this.#fallback.begin(this.log.calls, this.hides);
        return persistence.onSave?.(run);
      },
      onRestore: persistence.onRestore,
    };
  }

  /** The hook for that invoke and all its sub-invokes, which collects what a sample needs. */
  treeHook(): Hook {
    return forOneRun({
      name: "agentSample",
      phase: "review",
      querySend: (event) => {
        this.isReplayed ||= event.replayed === true;
        if (!event.supplied) this.chars += charsIn(event.messages);
      },
      execExit: ({ code }) => {
        if (this.isSampled && !this.#isProgramTurn) this.modelCode.push(code);
      },
    });
  }
}
