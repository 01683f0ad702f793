import { fingerprint } from "../../core/identity.js";
import type { Model } from "../../core/model.js";
import { messageOf } from "../../values/errors.js";
import { JournalError } from "../errors.js";
import { HEAP_SIZE_ADVICE } from "../heap-guard.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { HEADER } from "../storage/header.js";
import type { JournalLine } from "../storage/lines.js";
import type { JournalState } from "../storage/state.js";
import type { OpenJournal } from "../storage/store.js";
import type { TraceChance, TraceMessage } from "../trace.js";
import { NondeterminismRecorder } from "./nondeterminism-recorder.js";
import { storeModel } from "./stored-replies.js";

/** Adds lines to a journal in an order from which any prefix can be resumed. */
export class JournalWriter {
  /** Once a write has failed nothing more is written, so the journal has no gap. */
  failure: JournalError | undefined;
  journal: OpenJournal | undefined;
  #empty: boolean;
  readonly #systems = new Map<string, string>();
  /** The facts that the journal has of each model, as JSON, which is quick to compare before every query. */
  readonly #models = new Map<string, string>();
  readonly #unwritten = new Map<NondeterminismRecorder, { running: RunningInvoke; turn: number }>();
  readonly #changed = new WeakSet<RunningInvoke>();

  /** `state` has the journal's existing lines. With `keep`, new lines also stay in memory, for a resume in-process. */
  constructor(
    private readonly name: string,
    readonly state: JournalState,
    private readonly options: { empty: boolean; keep: boolean },
  ) {
    this.#empty = options.empty;
    for (const [id, { content }] of state.systems) this.#systems.set(content, id);
    for (const [id, facts] of state.models) this.#models.set(id, JSON.stringify(storeModel(facts)));
  }

  /** Whether this process has added anything for the invoke or below it. */
  hasChanged(running: RunningInvoke): boolean {
    return this.#changed.has(running);
  }

  write(running: RunningInvoke, line: JournalLine): void {
    // The line may depend on any clock read or settlement so far, so those go first.
    this.writeNondeterminism();
    this.#add(running, line);
  }

  /** Writes the buffered clock reads and settlements of every running turn. */
  writeNondeterminism(): void {
    for (const [recorder, { running: reader, turn }] of this.#unwritten) {
      this.#add(reader, { type: "chance", invoke: reader.id, turn, ...recorder.drain() });
    }
    this.#unwritten.clear();
  }

  newRecorder(running: RunningInvoke, turn: number, recorded: TraceChance | undefined): NondeterminismRecorder {
    const recorder: NondeterminismRecorder = new NondeterminismRecorder(recorded, () =>
      this.#unwritten.set(recorder, { running, turn }),
    );
    return recorder;
  }

  /** Once a turn is over, no later line can depend on what its recorder still buffers. */
  dropRecorder(recorder: NondeterminismRecorder): void {
    this.#unwritten.delete(recorder);
  }

  /** Writes a system message once, however many invokes open with it, and returns its id. Others are returned as is. */
  shareMessage(message: TraceMessage): TraceMessage | string {
    const { role, content } = message;
    if (role !== "system" || message.imageDigests) return message;
    const known = this.#systems.get(content);
    if (known) return known;
    const id = fingerprint(content).slice(0, 12);
    this.#systems.set(content, id);
    this.#addShared({ type: "system", id, content });
    return id;
  }

  /** Writes a `model` line, unless the journal already has the same facts. */
  writeModel(model: Model): void {
    const facts = storeModel(model);
    const text = JSON.stringify(facts);
    if (this.#models.get(facts.id) === text) return;
    this.#addShared({ type: "model", ...facts });
    this.#models.set(facts.id, text);
  }

  /** Never rejects: check `failure` afterwards. */
  async flush(): Promise<void> {
    await this.journal?.flush().catch((cause: unknown) => this.#fail(cause));
  }

  #addShared(line: JournalLine<"system" | "model">): void {
    this.#append(JSON.stringify(line));
    if (this.options.keep) this.state.apply(line);
  }

  #add(running: RunningInvoke, line: JournalLine): void {
    for (const correction of running.tree.corrections.splice(0)) this.#appendToTree(running, correction);
    // A run that only repeats its record writes nothing, not even that it was resumed.
    for (let at: RunningInvoke | undefined = running; at && !this.#changed.has(at); at = at.parent) {
      this.#changed.add(at);
      if (at.recorded && at.recorded.outcome !== "unfinished")
        this.#appendToTree(at, { type: "reopen", invoke: at.id });
    }
    this.#appendToTree(running, line);
  }

  #appendToTree({ tree }: RunningInvoke, line: JournalLine): void {
    const text = JSON.stringify(line);
    this.#append(text);
    if (!this.options.keep || this.failure) return;
    tree.lines.push(line);
    if (tree.heapGuard.add(text.length)) return;
    const fix = `The run was stopped; to resume it, ${HEAP_SIZE_ADVICE}.`;
    tree.memoryError ??= new JournalError(`What this run has added to ${this.name} no longer fits in memory. ${fix}`);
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
