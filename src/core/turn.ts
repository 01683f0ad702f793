import { setImmediate } from "../values/real-time.js";
import { type Context, contextAt, currentContext, inContext } from "./context.js";
import { useFile } from "./file-access.js";
import type { Frame } from "./frame.js";
import { Lifetime } from "./lifetime.js";
import { Output } from "./output.js";
import { PendingWork } from "./pending.js";
import type { Caller, Chance, HistoryEntry } from "./repl.js";
import { checkMemory } from "./turn-memory.js";

const MAX_MARKED_TEXTS = 200;
const MAX_MARKED_CHARS = 5_000;

/** The running of one reply, with all that it starts and prints. */
export class Turn {
  readonly index: number;
  readonly lifetime: Lifetime;
  /** Of its tool calls, until they run. */
  readonly calls: Lifetime;
  /** Of its code, which a limit can stop before the rest. */
  readonly #code: Lifetime;
  readonly pending = new PendingWork();
  readonly caller: Caller;
  /** Lines for the model that follow the output. They are sorted, so that a replay gives them in the same order. */
  readonly notices = new Set<string>();
  /** Texts of the runtime's that may be in the output. */
  readonly wording = new Set<string>();
  /** The limit that stopped its code, if that was not one of the REPL's own. */
  stoppedBy: Error | undefined;
  /** What the host has taken in from its code: in all, and in the latest message. */
  readonly received = { bytes: 0, latestBytes: 0, largeValues: 0 };
  /** Which of the large values the host had no room for. */
  refusedValue: number | undefined;
  readonly #entry: HistoryEntry;
  #output: Output | undefined = new Output();

  constructor(
    frame: Frame,
    entry: HistoryEntry,
    readonly chance: Chance | undefined,
  ) {
    this.index = frame.turn;
    this.lifetime = new Lifetime(frame.work);
    this.calls = new Lifetime(frame.work);
    this.#code = new Lifetime(this.lifetime);
    this.caller = callerIn(contextAt({ frame, turn: this, lifetime: this.lifetime }), this.#code);
    this.#entry = entry;
  }

  /** Cancels what it left running. A tool call that no hook holds back still gets as far as its `run`. */
  cutShort(): void {
    const reason = "The turn that started this has ended.";
    this.lifetime.end(reason);
    if (this.pending.any) setImmediate(() => this.calls.end(reason));
    else this.calls.end(reason);
  }

  /** Ends its code with an error that the code cannot catch, so that a journal can repeat that. */
  stop(error: Error): void {
    if (this.#code.ended) return;
    this.stoppedBy = error;
    this.#code.end(error);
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

function callerIn(context: Context, lifetime: Lifetime | undefined): Caller {
  const turn = context.position?.turn;
  return {
    chance: turn?.chance,
    get busy() {
      return turn?.pending.any ?? false;
    },
    print: (text) => turn?.print(text),
    run: (hostCode) => inContext(context, hostCode),
    onCancel: (stop) => lifetime?.onEnd(stop) ?? (() => {}),
    markWording: (text) => turn?.markWording(text),
    checkMemory: (bytes) => context.position && checkMemory(context.position, bytes),
    useFile: (access, perform) => useFile(context, access, perform),
  };
}

/** Whom a function written by the agent of `author` works for when it is called now. */
export function currentCaller(author: Frame): Caller {
  let context = currentContext();
  // Called from outside any run, or after its own, it must not start a new root that has no limits.
  if (!context.position || author.root.lifetime.ended) {
    let frame = author;
    while (frame.work.ended && frame.parent) frame = frame.parent;
    context = { ...contextAt({ frame, lifetime: frame.work }), layers: context.layers };
  }
  const lifetime = context.position?.lifetime;
  // In an ended context the function still computes; only `invoke` and tools refuse.
  return callerIn(context, lifetime?.ended ? undefined : lifetime);
}
