import { setImmediate } from "../values/real-time.js";
import { Lifetime } from "./lifetime.js";
import { OutputBuffer } from "./output.js";
import { PendingWork } from "./pending.js";
import type { Chance, HistoryEntry } from "./repl.js";

const MAX_MARKED_TEXTS = 200;
const MAX_MARKED_CHARS = 5_000;

/** The execution of one reply's code, with the work that it starts and the text that it prints. */
export class Turn {
  readonly index: number;
  readonly lifetime: Lifetime;
  /** The lifetime of its tool calls that have not started yet. */
  readonly callsLifetime: Lifetime;
  /** The lifetime of its code, which a limit can end while sub-invokes and tool calls go on. */
  readonly codeLifetime: Lifetime;
  readonly pending = new PendingWork();
  /** Lines for the model that follow the output. They are sorted, so that a replay gives them in the same order. */
  readonly notices = new Set<string>();
  /** Notes and error messages of the runtime that may appear in the output. */
  readonly wording = new Set<string>();
  /** The limit that stopped its code, if that was not one of the REPL's own. */
  stoppedBy: Error | undefined;
  /** What its code has sent to the host: bytes in all, bytes in the latest message, and the number of large values. */
  readonly received = { bytes: 0, latestBytes: 0, largeValues: 0 };
  /** Which of the large values the host had no room for. */
  refusedValue: number | undefined;
  readonly #entry: HistoryEntry;
  #output: OutputBuffer | undefined = new OutputBuffer();

  constructor(
    frame: { readonly turn: number; readonly loopLifetime: Lifetime },
    entry: HistoryEntry,
    readonly chance: Chance | undefined,
  ) {
    this.index = frame.turn;
    this.lifetime = new Lifetime(frame.loopLifetime);
    this.callsLifetime = new Lifetime(frame.loopLifetime);
    this.codeLifetime = new Lifetime(this.lifetime);
    this.#entry = entry;
  }

  /** Cancels what the turn left running. A tool call that no hook is delaying still starts. */
  cancelPending(): void {
    const reason = "The turn that started this has ended.";
    this.lifetime.end(reason);
    if (this.pending.any) setImmediate(() => this.callsLifetime.end(reason));
    else this.callsLifetime.end(reason);
  }

  /** Ends its code with an error that the code cannot catch, so that a journal can repeat that. */
  stop(error: Error): void {
    if (this.codeLifetime.ended) return;
    this.stoppedBy = error;
    this.codeLifetime.end(error);
  }

  print(text: string): void {
    if (!this.#output) return;
    this.#output.add(text);
    this.#entry.output = this.#output.head;
  }

  markWording(text: string): void {
    if (text !== "" && text.length <= MAX_MARKED_CHARS && this.wording.size < MAX_MARKED_TEXTS) this.wording.add(text);
  }

  /** Gives all that was printed, with the notices if the model has another turn. What is printed later is dropped. */
  closeOutput(goesOn: boolean): string {
    const text = this.#output?.text() ?? "";
    for (const note of [...this.notices, this.#output?.note ?? ""]) this.markWording(note);
    this.#output = undefined;
    const notices = goesOn ? [...this.notices].sort().join("") : "";
    return notices && /[^\n]/.test(text.slice(-1)) ? `${text}\n${notices}` : text + notices;
  }
}
