import { isDeepStrictEqual } from "node:util";
import { type Checkpoint, NO_CHECKPOINT } from "../../core/checkpoint.js";
import type { Effects, HookEvent } from "../../core/hook.js";
import { chargeOf, type Message } from "../../core/model.js";
import type { ReplCapabilities } from "../../core/repl.js";
import { LANGUAGE_VERSION } from "../../core/repl.js";
import { assumedUsage, usageBoundOf } from "../../hooks/budget/usage-bound.js";
import { messageOf } from "../../values/errors.js";
import { CallInterruptedError, JournalError } from "../errors.js";
import { TurnNondeterminism } from "../hook/nondeterminism.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { patchOf } from "../patch.js";
import { type CallMade, MAX_ARGUMENT_CHARS } from "../pause/calls-made.js";
import { deltaOf } from "../pause/deltas.js";
import { digestOfCall } from "../pause/waiting-calls.js";
import type { ForkPoint } from "../storage/fork.js";
import type { JournalLine } from "../storage/lines.js";
import { storeError } from "../stored-errors.js";
import { storeCallResult, storeResult } from "../stored-values.js";
import type { TraceCall, TraceQuery, TraceValue } from "../trace.js";
import { hasEnded } from "../tree.js";
import { invokeEnding, turnEnding } from "./endings.js";
import type { NondeterminismRecorder } from "./nondeterminism-recorder.js";
import { storeInputs } from "./stored-inputs.js";
import { storeCeiling, storeCharge, storeReply, storeRules } from "./stored-replies.js";
import type { JournalWriter } from "./writer.js";

const CANCELLED = { name: "CancelledError", message: "The call was cancelled." };

interface CallProposal {
  readonly preview: string;
  readonly digest: string;
  readonly ownId: string | undefined;
}

interface OpenCall {
  /** The `callId` is the one under which the call was first recorded. */
  readonly place: { invoke: string; turn: number; callId: string };
  /** Whether this process has written the call's `start` line. */
  wroteStart?: boolean;
  made?: CallMade;
}

const matchesRecord = (recorded: object | undefined, fields: object) =>
  recorded && Object.entries(fields).every(([name, value]) => isDeepStrictEqual(Reflect.get(recorded, name), value));

/** Turns one invoke's events into journal lines, skipping what its record already has. */
export class InvokeRecorder {
  #completion: HookEvent<"invokeComplete"> | undefined;
  /** Lines that would change a finished turn's record. Held until the turn has passed the divergence checks. */
  readonly #corrections: JournalLine[] = [];
  /** The latest turn's reply, as hooks left it. */
  #lastReply = "";
  #lastView: readonly Message[] | undefined;
  #chance: TurnNondeterminism | undefined;
  #nondeterminismRecorder: NondeterminismRecorder | undefined;
  readonly #calls = new Map<string, OpenCall>();
  /** Includes replayed calls, so that a repeated turn gets the same `editedTools`. */
  readonly #completions = new Map<string, HookEvent<"callComplete">>();
  readonly #proposals = new Map<string, CallProposal>();
  readonly #editedTools = new Set<string>();

  constructor(
    private readonly running: RunningInvoke,
    private readonly writer: JournalWriter,
  ) {}

  #write(line: JournalLine): void {
    this.writer.write(this.running, line);
  }

  /** Holds back a line about a finished turn, so that it cannot spoil the record if the run then diverges. */
  #writeOrHold(line: JournalLine<"edit" | "exec" | "finish">): void {
    if (hasEnded(this.running.recorded?.turns[line.turn])) this.#corrections.push(line);
    else this.#write(line);
  }

  #acceptCorrections(): void {
    this.running.tree.corrections.push(...this.#corrections.splice(0));
  }

  #at(turn: number) {
    return { invoke: this.running.id, turn };
  }

  open(rootFacts: Pick<JournalLine<"invoke">, "conversation" | "pools" | "callIdSeed">): void {
    const {
      id,
      entered,
      parent,
      parentTurn,
      order,
      inputs,
      transcriptOpening: opening = [],
      currentOpening,
    } = this.running;
    const { time, key, isAgentKey, depth, startedBy, language } = entered;
    const names = Object.keys({ ...inputs, ...entered.inputs });
    const edited = names.some(
      (name) => name in inputs !== name in entered.inputs || !Object.is(inputs[name], entered.inputs[name]),
    );
    this.#write({
      type: "invoke",
      id,
      parent: parent && { invoke: parent.id, turn: parentTurn },
      ...{ time, key, isAgentKey, depth, order, startedBy, language, ...rootFacts },
      capabilities: entered.capabilities && storeCapabilities(entered.capabilities),
      inputs: [...(currentOpening?.inputs ?? storeInputs(this.running))],
      given: currentOpening?.given,
      editedInputs: edited || undefined,
      opening: opening.map((message) => this.writer.shareMessage(message)),
    });
  }

  writeObservation(): void {
    const { turn, transcript, recorded } = this.running;
    const text = transcript.at(-1)?.content ?? "";
    const before = recorded?.turns[turn - 1]?.observation;
    this.#acceptCorrections();
    // If a divergence was ignored, keep the observation that the recorded reply answered.
    if (before === text || (before !== undefined && recorded?.turns[turn]?.reply !== undefined)) return;
    // Hooks that run before the journal may have changed more of the transcript than the observation.
    const nextTranscript = patchOf(transcript, [
      ...(this.running.editedTranscript ?? []),
      { role: "assistant", content: this.#lastReply },
      { role: "user", content: text },
    ]);
    this.#write({ type: "observation", ...this.#at(turn - 1), text, nextTranscript });
  }

  query(
    event: HookEvent<"querySend">,
    { side, edit }: Pick<TraceQuery, "side" | "edit">,
    awaitsWrites = false,
  ): Effects<"querySend"> {
    const { queryId: id, model, messages, signal } = event;
    const { accounts } = this.running;
    let written = false;
    const write = (sent: boolean, maxOutputTokens?: number) => {
      const view = patchOf(messages, event.transcript, side ? undefined : this.#lastView);
      const bound = sent && accounts.length > 0 ? usageBoundOf(model, messages, maxOutputTokens) : undefined;
      const ceiling = bound && storeCeiling(assumedUsage(bound));
      if (view && !side) this.#lastView = messages;
      written = true;
      this.writer.writeModel(model);
      const facts = { id, time: Date.now(), model: model.id, sent, side, edit, view, ceiling };
      this.#write({ type: "query", ...this.#at(event.turn), ...facts });
    };
    // Written here because an abort would skip the later stages, although the reply has been paid for.
    event.settled.then(({ reply, error }) => {
      if (!written && !reply && signal.aborted) return;
      if (!written) write(false);
      const failure = error && (signal.aborted ? CANCELLED : { ...storeError(error), ...storeCharge(chargeOf(error)) });
      const answer = reply && { reply: storeReply(reply), rules: event.side ? undefined : storeRules(reply) };
      this.#write({ type: "reply", query: id, time: Date.now(), ...answer, error: failure });
    });
    return {
      onStart: ({ maxOutputTokens }) => {
        write(true, maxOutputTokens);
        const outcome = () => ({ abort: this.writer.failure });
        return awaitsWrites ? this.writer.flush().then(outcome) : outcome();
      },
    };
  }

  replied({ side, result, original, turn }: HookEvent<"queryExit">): void {
    if (side || !result) return;
    this.#lastReply = result.text;
    const reply = result.text === original?.text ? undefined : result.text;
    const recorded = this.running.recorded?.turns[turn];
    if (recorded?.editedReply !== reply) this.#writeOrHold({ type: "edit", ...this.#at(turn), reply });
  }

  exec(event: HookEvent<"execSend">): void {
    const { turn, time, code } = event;
    const recorded = this.running.recorded?.turns[turn];
    this.#chance = TurnNondeterminism.of(event);
    const { seed, languageVersion = LANGUAGE_VERSION } = this.#chance;
    if (recorded?.code !== code)
      this.#writeOrHold({ type: "exec", ...this.#at(turn), time, code, seed, languageVersion });
    if (!hasEnded(recorded)) this.#recordNondeterminism(turn);
  }

  #recordNondeterminism(turn: number): void {
    const recorded = this.running.recorded?.turns[turn]?.chance;
    if (this.#nondeterminismRecorder || !this.#chance) return;
    this.#nondeterminismRecorder = this.writer.newRecorder(this.running, turn, recorded);
    this.#chance.recorders.push(this.#nondeterminismRecorder);
  }

  /** Written as a `reopen` line, which an earlier release reads as meaning only that the invoke has not ended. */
  checkpoint(checkpoint: Checkpoint, base = NO_CHECKPOINT): void {
    const delta = deltaOf(this.running.writtenCheckpoint ?? base, checkpoint);
    this.running.writtenCheckpoint = checkpoint;
    this.#write({ type: "reopen", invoke: this.running.id, checkpoint: delta });
  }

  /** Notes a call as the code made it, under the id that it gets. */
  propose(callId: string, proposal: CallProposal): void {
    this.#proposals.set(callId, proposal);
  }

  fork(fork: ForkPoint): void {
    this.#acceptCorrections();
    this.#write({ type: "fork", invoke: this.running.id, ...fork });
    if (fork.settled !== undefined) this.#recordNondeterminism(fork.turn);
    else if (fork.turn === 0) this.open({});
  }

  finish(exit: HookEvent<"execExit">): void {
    const { turn, time } = exit;
    const { execComplete } = this.running;
    const ending = execComplete && turnEnding(execComplete, exit, [...this.#editedTools].sort());
    this.#editedTools.clear();
    const recorded = this.running.recorded?.turns[turn];
    if (ending && !matchesRecord(recorded, ending) && (exit.result || !hasEnded(recorded))) {
      this.#writeOrHold({ type: "finish", ...this.#at(turn), time, ...ending });
    }
    if (this.#nondeterminismRecorder) this.writer.dropRecorder(this.#nondeterminismRecorder);
    this.#chance = this.#nondeterminismRecorder = undefined;
  }

  call(event: HookEvent<"callSend">, argument: TraceValue, recorded: TraceCall | undefined): Effects<"callSend"> {
    const { turn, time, name, idempotent, indirect, callId } = event;
    const call: OpenCall = { place: { ...this.#at(turn), callId: recorded?.callId ?? callId } };
    const { preview, digest, ownId } = this.#proposals.get(callId) ?? {};
    // A model may later be told of the call, and must not be shown what a hook has added to the argument.
    const proposed = preview === argument.preview ? undefined : preview?.slice(0, MAX_ARGUMENT_CHARS);
    const digests = digest ? { proposed: digest, final: digestOfCall(event) } : undefined;
    call.made = indirect ? undefined : { name, argument, proposed, outcome: "unfinished" };
    const facts = {
      time,
      name: String(name),
      argument,
      proposed,
      digests,
      ownId,
      idempotent,
      indirect: indirect || undefined,
    };
    if (!recorded) this.#write({ type: "call", ...call.place, ...facts });
    this.#calls.set(callId, call);
    return {
      onStart: async () => {
        call.wroteStart = !recorded?.started;
        if (call.wroteStart) this.#write({ type: "start", ...call.place });
        await this.writer.flush();
        return { abort: this.writer.failure };
      },
    };
  }

  /** A conversation goes on with a result that cannot be recorded, since its user did not ask for a journal. */
  result(event: HookEvent<"callComplete">, isInConversation: boolean): void {
    const { callId, original, name, time } = event;
    const call = this.#calls.get(callId);
    this.#completions.set(callId, event);
    if (!call) return;
    let stored: ReturnType<typeof storeCallResult>;
    try {
      stored = storeCallResult(original);
    } catch (cause) {
      if (isInConversation) {
        const message = `This call of ${name} was made in an earlier run, and had its effect. Its result could not be stored.`;
        const value = storeResult(new CallInterruptedError(message));
        return void this.#write({ type: "result", ...call.place, time, value, unstored: true });
      }
      const fix = "Have the tool return plain data, or make it a plain function, which is called again on a resume.";
      throw new JournalError(`The tool ${name} ran, but its result cannot be recorded: ${messageOf(cause)}. ${fix}`);
    }
    this.#write({ type: "result", ...call.place, time, ...stored });
  }

  callEnded({ callId, name, result, started }: HookEvent<"callExit">): void {
    const call = this.#calls.get(callId);
    const { original, editedArgument } = this.#completions.get(callId) ?? {};
    this.#completions.delete(callId);
    if (editedArgument || (original && result && result !== original)) this.#editedTools.add(name);
    this.#calls.delete(callId);
    this.#proposals.delete(callId);
    if (started && call?.made) {
      this.running.tree.restoredTurn?.add(call.place.callId, { ...call.made, outcome: original?.kind ?? "unfinished" });
    }
    // The call was cancelled while its `start` line was being synced, so the tool is known not to have run.
    if (call?.wroteStart && !started) this.#write({ type: "start", ...call.place, undone: true });
  }

  complete(event: HookEvent<"invokeComplete">): void {
    this.#completion = event;
    this.#acceptCorrections();
  }

  end(exit: HookEvent<"invokeExit">): void {
    const { id, recorded, parent, tree } = this.running;
    const ending = invokeEnding(this.running, exit, this.#completion);
    const repeated = recorded && !this.writer.hasChanged(this.running);
    // A child's failure is written because its parent sees it. A cancellation or a root's failure changes no resume.
    const irrelevant = ending.outcome === "cancelled" || (ending.outcome === "failed" && !parent);
    if (repeated && (irrelevant || matchesRecord(recorded, ending))) return;
    const errorUsage = parent && (ending.outcome === "throw" || ending.outcome === "failed") ? exit.usage : undefined;
    const line = { type: "end", invoke: id, time: exit.time, ...ending, errorUsage } as const;
    if (repeated && parent && recorded.outcome !== "unfinished") tree.corrections.push(line);
    else this.#write(line);
  }
}

/** A REPL may be the user's own, and a value of another type would make the journal unreadable. */
const storeCapabilities = ({ copiesData, hidesProperties, imports, modules, files }: ReplCapabilities) => ({
  copiesData: Boolean(copiesData),
  hidesProperties: Boolean(hidesProperties),
  imports: Array.from(imports ?? [], String),
  ...(modules && { modules: Array.from(modules, String) }),
  files: Boolean(files),
});
