import { isDeepStrictEqual } from "node:util";
import type { Effects, HookEvent } from "../../core/hook.js";
import { chargeOf, type Message } from "../../core/model.js";
import { assumedUsage, usageBoundOf } from "../../hooks/budget/usage-bound.js";
import { messageOf } from "../../values/errors.js";
import { JournalError } from "../errors.js";
import { patchOf } from "../patch.js";
import type { JournalLine } from "../storage/lines.js";
import { storeError } from "../stored-errors.js";
import { storeResult, storeThrown } from "../stored-values.js";
import type { TraceCall, TraceValue } from "../trace.js";
import { type Tape, TurnChance } from "./chance.js";
import { invokeEnding, turnEnding } from "./endings.js";
import type { Running } from "./running.js";
import { storeInputs } from "./stored-inputs.js";
import { storeBill, storeCeiling, storeReply } from "./stored-replies.js";
import { hasEnded, type Question } from "./turn-record.js";
import type { JournalWriter } from "./writer.js";

const CANCELLED = { name: "CancelledError", message: "The call was cancelled." };

interface OpenCall {
  /** It has the id under which the call was first recorded. */
  readonly place: { invoke: string; turn: number; callId: string };
  /** Whether this process has written its start. */
  starting?: boolean;
}

const agrees = (recorded: object | undefined, fields: object) =>
  recorded && Object.entries(fields).every(([name, value]) => isDeepStrictEqual(Reflect.get(recorded, name), value));

/** Writes what one invoke does, where its record does not have that already. */
export class Recorder {
  #completion: HookEvent<"invokeComplete"> | undefined;
  /** How this turn differs from its record, until the run has been let go on with that. */
  readonly #differences: JournalLine[] = [];
  #lastView: readonly Message[] | undefined;
  #chance: TurnChance | undefined;
  #tape: Tape | undefined;
  readonly #calls = new Map<string, OpenCall>();
  /** Of the calls that the record answers too, so that a turn which is repeated ends as it did. */
  readonly #completions = new Map<string, HookEvent<"callComplete">>();
  readonly #editedTools = new Set<string>();

  constructor(
    private readonly running: Running,
    private readonly writer: JournalWriter,
  ) {}

  #write(line: JournalLine): void {
    this.writer.write(this.running, line);
  }

  /** A line about a turn that the record has the end of must not spoil the record if the run then diverges. */
  #correct(line: JournalLine<"edit" | "exec" | "finish">): void {
    if (hasEnded(this.running.recorded?.turns[line.turn])) this.#differences.push(line);
    else this.#write(line);
  }

  #accept(): void {
    this.running.tree.amendments.push(...this.#differences.splice(0));
  }

  #at(turn: number) {
    return { invoke: this.running.id, turn };
  }

  open(facts: Pick<JournalLine<"invoke">, "pools" | "callIdSeed">): void {
    const { pools, callIdSeed } = facts;
    const { id, entered, parent, parentTurn, order, inputs, opening = [], prompted } = this.running;
    const { time, key, depth, startedBy, language } = entered;
    const names = Object.keys({ ...inputs, ...entered.inputs });
    const edited = names.some(
      (name) => name in inputs !== name in entered.inputs || !Object.is(inputs[name], entered.inputs[name]),
    );
    this.#write({
      type: "invoke",
      id,
      parent: parent && { invoke: parent.id, turn: parentTurn },
      ...{ time, key, depth, order, startedBy, language, pools, callIdSeed },
      inputs: [...(prompted?.inputs ?? storeInputs(this.running))],
      given: prompted?.given,
      editedInputs: edited || undefined,
      opening: opening.map((message) => this.writer.share(message)),
    });
  }

  observe(): void {
    const { turn, transcript, recorded } = this.running;
    const text = transcript.at(-1)?.content ?? "";
    const before = recorded?.turns[turn - 1]?.observation;
    this.#accept();
    // With divergences ignored, a later reply stays the answer to what was first observed.
    if (before === text || (before !== undefined && recorded?.turns[turn]?.reply !== undefined)) return;
    this.#write({ type: "observation", ...this.#at(turn - 1), text });
  }

  query(event: HookEvent<"querySend">, { side, edit }: Question): Effects<"querySend"> {
    const { queryId: id, model, messages, signal } = event;
    const { accounts } = this.running;
    let written = false;
    const write = (sent: boolean, maxOutputTokens?: number) => {
      const view = side ? undefined : patchOf(messages, event.transcript, this.#lastView);
      const demand = sent && accounts.length > 0 ? usageBoundOf(model, messages, maxOutputTokens) : undefined;
      const ceiling = demand && storeCeiling(assumedUsage(demand));
      if (view) this.#lastView = messages;
      written = true;
      this.writer.introduce(model);
      const facts = { id, time: Date.now(), model: model.id, sent, side: side && [...side], edit, view, ceiling };
      this.#write({ type: "query", ...this.#at(event.turn), ...facts });
    };
    // Not in a later stage, which an abort would skip although the reply has been paid for.
    event.settled.then(({ reply, error }) => {
      if (!written && !reply && signal.aborted) return;
      if (!written) write(false);
      const failure = error && (signal.aborted ? CANCELLED : { ...storeError(error), ...storeBill(chargeOf(error)) });
      this.#write({ type: "reply", query: id, time: Date.now(), reply: reply && storeReply(reply), error: failure });
    });
    return {
      onStart: ({ maxOutputTokens }) => {
        for (const account of accounts) account.know(id);
        write(true, maxOutputTokens);
        return { abort: this.writer.failure };
      },
    };
  }

  replied({ side, result, original, turn }: HookEvent<"queryExit">): void {
    if (side || !result) return;
    const reply = result.text === original?.text ? undefined : result.text;
    const recorded = this.running.recorded?.turns[turn];
    if (recorded?.editedReply !== reply) this.#correct({ type: "edit", ...this.#at(turn), reply });
  }

  exec(event: HookEvent<"execSend">): void {
    const { turn, time, code } = event;
    const recorded = this.running.recorded?.turns[turn];
    this.#chance = TurnChance.of(event);
    if (recorded?.code !== code)
      this.#correct({ type: "exec", ...this.#at(turn), time, code, seed: this.#chance.seed });
    if (!hasEnded(recorded)) this.#startTape(turn);
  }

  #startTape(turn: number): void {
    const after = this.running.recorded?.turns[turn]?.chance;
    if (this.#tape || !this.#chance) return;
    this.#tape = this.writer.tape(this.running, turn, after);
    this.#chance.tapes.push(this.#tape);
  }

  fork(fork: Pick<JournalLine<"fork">, "turn" | "settled">): void {
    this.#accept();
    this.#write({ type: "fork", invoke: this.running.id, ...fork });
    if (fork.settled !== undefined) this.#startTape(fork.turn);
    else if (fork.turn === 0) this.open({});
  }

  finish(exit: HookEvent<"execExit">): void {
    const { turn, time } = exit;
    const { ran } = this.running;
    const ending = ran && turnEnding(ran, exit, [...this.#editedTools].sort());
    this.#editedTools.clear();
    const recorded = this.running.recorded?.turns[turn];
    if (ending && !agrees(recorded, ending) && (exit.result || !hasEnded(recorded))) {
      this.#correct({ type: "finish", ...this.#at(turn), time, ...ending });
    }
    if (this.#tape) this.writer.dropTape(this.#tape);
    this.#chance = this.#tape = undefined;
  }

  call(event: HookEvent<"callSend">, argument: TraceValue, recorded: TraceCall | undefined): Effects<"callSend"> {
    const { turn, time, name, idempotent, indirect, callId } = event;
    const call: OpenCall = { place: { ...this.#at(turn), callId: recorded?.callId ?? callId } };
    const facts = { time, name: String(name), argument, idempotent, indirect: indirect || undefined };
    if (!recorded) this.#write({ type: "call", ...call.place, ...facts });
    this.#calls.set(callId, call);
    return {
      onStart: async () => {
        call.starting = !recorded?.started;
        if (call.starting) this.#write({ type: "start", ...call.place });
        await this.writer.flush();
        return { abort: this.writer.failure };
      },
    };
  }

  result(event: HookEvent<"callComplete">): void {
    const { callId, original, name, time } = event;
    const call = this.#calls.get(callId);
    this.#completions.set(callId, event);
    if (!call) return;
    const error = original.kind === "throw" ? storeError(original.error) : undefined;
    let value: TraceValue;
    try {
      value = original.kind === "throw" ? storeThrown(original.error) : storeResult(original.value);
    } catch (cause) {
      const fix = "Have the tool return plain data, or make it a plain function, which is called again on a resume.";
      throw new JournalError(`The tool ${name} ran, but its result cannot be recorded: ${messageOf(cause)}. ${fix}`);
    }
    this.#write({ type: "result", ...call.place, time, value: value as Required<TraceValue>, error });
  }

  callEnded({ callId, name, result, started }: HookEvent<"callExit">): void {
    const call = this.#calls.get(callId);
    const { original, editedArgument } = this.#completions.get(callId) ?? {};
    this.#completions.delete(callId);
    if (editedArgument || (original && result && result !== original)) this.#editedTools.add(name);
    this.#calls.delete(callId);
    // It was cancelled while its start was being made durable, so it is known not to have run.
    if (call?.starting && !started) this.#write({ type: "start", ...call.place, undone: true });
  }

  complete(event: HookEvent<"invokeComplete">): void {
    this.#completion = event;
    this.#accept();
  }

  end(exit: HookEvent<"invokeExit">): void {
    const { id, recorded, parent, tree } = this.running;
    const ending = invokeEnding(this.running, exit, this.#completion);
    const repeated = recorded && !this.writer.hasChanged(this.running);
    // A failure is news if the parent goes on with it. Being cancelled is not, and no root's failure changes a resume.
    const idle = ending.outcome === "cancelled" || (ending.outcome === "failed" && !parent);
    if (repeated && (idle || agrees(recorded, ending))) return;
    const line = { type: "end", invoke: id, time: exit.time, ...ending } as const;
    if (repeated && parent && recorded.outcome !== "unfinished") tree.amendments.push(line);
    else this.#write(line);
  }
}
