import { inputWindowOf, type Message } from "../../core/model.js";
import type { Trace, TraceCall, TraceInvoke, TraceModel, TraceQuery, TraceTurn } from "../trace.js";
import { newTurn, noUsage, traceOf, withoutUndefined } from "../tree.js";
import type { CheckpointDelta } from "./checkpoints.js";
import { forked, reopened } from "./fork.js";
import type { JournalLine } from "./lines.js";

type TurnAddress = { readonly invoke: string; readonly turn: number };

/** Builds a trace from journal lines, one line at a time. Does no I/O. */
export class JournalState {
  /** The system messages that invokes share, by id. */
  readonly systems = new Map<string, Message>();
  readonly models = new Map<string, TraceModel>();
  /** The checkpoints of each root that has any, oldest first. Only the newest variables are kept. */
  readonly checkpoints = new Map<string, CheckpointDelta[]>();
  readonly #roots: TraceInvoke[] = [];
  readonly #invokes = new Map<string, TraceInvoke>();
  readonly #unanswered = new Map<string, [TraceQuery, TurnAddress]>();
  readonly #calls = new Map<string, TraceCall>();

  invoke(id: string): TraceInvoke {
    return required(this.#invokes.get(id), "an invoke");
  }

  trace(): Trace {
    const roots = this.#roots.toSorted((a, b) => (a.start ?? 0) - (b.start ?? 0) || a.order - b.order);
    return traceOf({ models: [...this.models.values()], roots });
  }

  /** Throws if the line refers to something that no earlier line has. */
  apply(line: JournalLine): void {
    switch (line.type) {
      case "system":
        return void this.systems.set(line.id, { role: "system", content: line.content });
      case "model": {
        const { type, ...model } = line;
        return void this.models.set(model.id, withoutUndefined(model));
      }
      case "invoke":
        return void this.#open(line);
      case "end": {
        const { type, invoke: id, time: end, ...ending } = line;
        const invoke = this.invoke(id);
        const last = invoke.turns.at(-1);
        if (last && last.code === undefined && ending.error?.name === "NoProgressError") endWithoutCode(last);
        return void replace(invoke, { ...reopened(invoke), end, ...ending });
      }
      case "reopen":
        if (line.checkpoint) this.#addCheckpoint(line.invoke, line.checkpoint);
        return void replace(this.invoke(line.invoke), reopened(this.invoke(line.invoke)));
      case "fork":
        // The run has started again from its prompt.
        if (line.turn === 0 && line.settled === undefined) this.checkpoints.delete(line.invoke);
        return void replace(this.invoke(line.invoke), forked(this.invoke(line.invoke), line));
      case "reply":
        return void this.#answer(line);
      case "call":
      case "start":
      case "result":
        return void this.#applyToCall(line);
      default:
        return void this.#applyToTurn(line);
    }
  }

  #addCheckpoint(invoke: string, added: CheckpointDelta): void {
    const deltas = this.checkpoints.get(invoke) ?? [];
    const outdated = added.variables && deltas.findLast(({ variables }) => variables);
    if (outdated) outdated.variables = undefined;
    deltas.push({ ...added });
    this.checkpoints.set(invoke, deltas);
  }

  #open({ type, parent, time: start, opening: parts, ...facts }: JournalLine<"invoke">): void {
    const opening = parts.map((part) =>
      typeof part === "string" ? required(this.systems.get(part), "a message") : part,
    );
    const known = this.#invokes.get(facts.id);
    const { inputs, editedInputs, capabilities, given = known?.given } = facts;
    if (known) return void replace(known, { ...known, inputs, editedInputs, capabilities, given, opening });
    const empty = { turns: [], usage: noUsage(), totalUsage: noUsage() };
    const invoke: TraceInvoke = withoutUndefined({ ...facts, start, opening, outcome: "unfinished", ...empty });
    (parent ? this.#turn(parent).children : this.#roots).push(invoke);
    this.#invokes.set(invoke.id, invoke);
  }

  #turn({ invoke, turn: index }: TurnAddress): TraceTurn {
    const { turns } = this.invoke(invoke);
    if (index === turns.length && (index === 0 || turns[index - 1]?.observation !== undefined)) {
      turns.push(newTurn(index));
    }
    return required(turns[index], "a turn");
  }

  #applyToTurn(line: JournalLine<"query" | "edit" | "exec" | "chance" | "finish" | "observation">): void {
    const turn = this.#turn(line);
    if (line.type === "query") {
      const { type, invoke, turn: index, time: start, ...facts } = line;
      const window = (facts.side || facts.edit) && inputWindowOf(this.models.get(facts.model) ?? {});
      const query = withoutUndefined({ ...facts, start, inputWindow: Number.isFinite(window) ? window : undefined });
      turn.start ??= start;
      turn.queries.push(query);
      return void this.#unanswered.set(query.id, [query, { invoke, turn: index }]);
    }
    required(turn.reply, "a reply");
    if (line.type === "edit") return void replace(turn, { ...turn, editedReply: line.reply });
    if (line.type === "observation") {
      if (turn.code === undefined) endWithoutCode(turn);
      else if (turn.ending === "unfinished") required(undefined, "the end of a turn");
      return void replace(turn, { ...turn, observation: line.text, nextTranscript: line.nextTranscript });
    }
    if (line.type === "exec") {
      const { seed, languageVersion } = line;
      turn.chance ??= { seed, clock: [], settled: [], ...(languageVersion && { languageVersion }) };
      return void Object.assign(turn, { code: line.code, codeStart: turn.codeStart ?? line.time });
    }
    const chance = required(turn.chance, "code");
    if (line.type === "chance") {
      for (const field of ["clock", "settled"] as const) for (const number of line[field]) chance[field].push(number);
    } else {
      const { ending, output, value, error, byHook, course, time: end } = line;
      const observation = ending === "return" || ending === "throw" ? undefined : turn.observation;
      replace(turn, { ...turn, ending, output, value, error, byHook, course, observation, end });
    }
  }

  #answer({ query: id, time: end, reply, rules, error }: JournalLine<"reply">): void {
    const [query, place] = required(this.#unanswered.get(id), "a query");
    this.#unanswered.delete(id);
    Object.assign(query, withoutUndefined({ end, reply, rules, error }));
    const turn = this.invoke(place.invoke).turns[place.turn];
    if (reply && !query.side && turn?.queries.includes(query)) turn.reply = reply.text;
  }

  #applyToCall(line: JournalLine<"call" | "start" | "result">): void {
    const name = `${line.invoke} ${line.callId}`;
    if (line.type === "call") {
      const { type, invoke, turn, time: start, ...facts } = line;
      // A file operation has no `start` line, because it starts as soon as it is recorded.
      const call: TraceCall = withoutUndefined({
        ...facts,
        start,
        started: facts.file !== undefined,
        outcome: "unfinished",
      });
      this.#turn(line).calls.push(call);
      return void this.#calls.set(name, call);
    }
    const call = required(this.#calls.get(name), "a call");
    if (line.type === "start") return void Object.assign(call, { started: !line.undone });
    const { time: end, value, error, digest: resultDigest, unstored } = line;
    replace(call, { ...call, end, outcome: error ? "throw" : "return", value, error, resultDigest, unstored });
  }
}

/** A turn with no code has no `finish` line, and ends when its reply arrives. */
function endWithoutCode(turn: TraceTurn): void {
  const answer = turn.queries.findLast(({ reply, side }) => reply && !side);
  Object.assign(turn, withoutUndefined({ ending: "noCode", end: answer?.end }));
}

function required<T>(thing: T | undefined, what: string): T {
  if (thing === undefined) throw new Error(`it follows from ${what} that no earlier line has`);
  return thing;
}

/** Replaces an object's fields in place, because its parent holds a reference to it. */
function replace<T extends object>(target: T, fields: T): void {
  for (const name of Object.keys(target)) {
    if (Reflect.get(fields, name) === undefined) Reflect.deleteProperty(target, name);
  }
  Object.assign(target, withoutUndefined(fields));
}
