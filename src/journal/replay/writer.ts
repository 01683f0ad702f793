import { isDeepStrictEqual } from "node:util";
import { fingerprint } from "../../core/identity.js";
import type { Model } from "../../core/model.js";
import { messageOf } from "../../values/errors.js";
import { JournalError } from "../errors.js";
import { RAISE_THE_HEAP } from "../heap-guard.js";
import { HEADER } from "../storage/header.js";
import type { JournalLine } from "../storage/lines.js";
import type { JournalState } from "../storage/state.js";
import type { OpenJournal } from "../storage/store.js";
import type { TraceChance, TraceMessage, TraceModel } from "../trace.js";
import { Tape } from "./chance.js";
import type { Running } from "./running.js";
import { storeModel } from "./stored-replies.js";

/** Adds lines to a journal in an order from which any prefix can be resumed. */
export class JournalWriter {
  /** Once a write has failed nothing more is written, so the journal has no gap. */
  failure: JournalError | undefined;
  journal: OpenJournal | undefined;
  #empty: boolean;
  readonly #systems = new Map<string, string>();
  readonly #models: Map<string, TraceModel>;
  readonly #tapes = new Map<Tape, { running: Running; turn: number }>();
  readonly #changed = new WeakSet<Running>();

  /** `state` is what the journal holds. With `keep`, each tree keeps its lines. */
  constructor(
    private readonly name: string,
    readonly state: JournalState,
    private readonly options: { empty: boolean; keep: boolean },
  ) {
    this.#empty = options.empty;
    for (const [id, { content }] of state.systems) this.#systems.set(content, id);
    this.#models = new Map(state.models);
  }

  /** Whether this process has added anything for the invoke or below it. */
  hasChanged(running: Running): boolean {
    return this.#changed.has(running);
  }

  write(running: Running, line: JournalLine): void {
    // Whatever any code has read of the clock may have led to this line.
    this.writeTapes();
    this.#add(running, line);
  }

  writeTapes(): void {
    for (const [tape, { running: reader, turn }] of this.#tapes) {
      this.#add(reader, { type: "chance", invoke: reader.id, turn, ...tape.take() });
    }
    this.#tapes.clear();
  }

  tape(running: Running, turn: number, after: TraceChance | undefined): Tape {
    const tape: Tape = new Tape(after, () => this.#tapes.set(tape, { running, turn }));
    return tape;
  }

  /** Its turn is over, so nothing can depend on what is left on it. */
  dropTape(tape: Tape): void {
    this.#tapes.delete(tape);
  }

  /** A system message is written once, however many invokes open with it. */
  share(message: TraceMessage): TraceMessage | string {
    const { role, content } = message;
    if (role !== "system" || message.imageDigests) return message;
    const known = this.#systems.get(content);
    if (known) return known;
    const id = fingerprint(content).slice(0, 12);
    this.#systems.set(content, id);
    this.#addShared({ type: "system", id, content });
    return id;
  }

  introduce(model: Model): void {
    const facts = storeModel(model);
    if (isDeepStrictEqual(this.#models.get(facts.id), facts)) return;
    this.#addShared({ type: "model", ...facts });
    this.#models.set(facts.id, facts);
  }

  /** Never rejects: look at `failure` afterwards. */
  async flush(): Promise<void> {
    await this.journal?.flush().catch((cause: unknown) => this.#fail(cause));
  }

  #addShared(line: JournalLine<"system" | "model">): void {
    this.#append(JSON.stringify(line));
    if (this.options.keep) this.state.apply(line);
  }

  #add(running: Running, line: JournalLine): void {
    for (const amendment of running.tree.amendments.splice(0)) this.#keep(running, amendment);
    // A run that only repeats its record writes nothing, not even that it was resumed.
    for (let at: Running | undefined = running; at && !this.#changed.has(at); at = at.parent) {
      this.#changed.add(at);
      if (at.recorded && at.recorded.outcome !== "unfinished") this.#keep(at, { type: "reopen", invoke: at.id });
    }
    this.#keep(running, line);
  }

  #keep({ tree }: Running, line: JournalLine): void {
    const text = JSON.stringify(line);
    this.#append(text);
    if (!this.options.keep || this.failure) return;
    tree.lines.push(line);
    if (tree.kept.add(text.length)) return;
    const fix = `The run was stopped; to resume it, ${RAISE_THE_HEAP}.`;
    tree.tooLarge ??= new JournalError(`What this run has added to ${this.name} no longer fits in memory. ${fix}`);
  }

  #append(text: string): void {
    if (this.failure || !this.journal) return;
    try {
      if (this.#empty) this.journal.append(HEADER);
      this.#empty = false;
      this.journal.append(text);
    } catch (cause) {
      this.#fail(cause);
    }
  }

  #fail(cause: unknown): void {
    const fix = "The run was stopped; it can be resumed once that is mended.";
    this.failure ??= new JournalError(`The journal ${this.name} cannot be written: ${messageOf(cause)}. ${fix}`, {
      cause,
    });
  }
}
