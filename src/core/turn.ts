import { JazError, MemoryLimitError } from "../values/errors.js";
import { setImmediate } from "../values/real-time.js";
import { type Context, contextAt, currentContext, inContext, type Position } from "./context.js";
import { useFile } from "./file-access.js";
import type { Frame } from "./frame.js";
import { Lifetime } from "./lifetime.js";
import { Output } from "./output.js";
import { Pending } from "./pending.js";
import type { Caller, Chance, HistoryEntry } from "./repl.js";

const MAX_MARKED_TEXTS = 200;
const MAX_MARKED_CHARS = 5_000;
const LARGE_TURN_BYTES = 2 ** 20;
/** Journals count the values of at least this size, so it must not change. */
const LARGE_VALUE_BYTES = 2 ** 18;

const NO_ROOM = "The code was stopped, because the host has no memory left for what it stores, passes or prints.";
const TOO_MANY =
  "The code was stopped, because more sub-invokes and tool calls are running than the host has memory for. " +
  "Start fewer at once, and await each batch.";

/** The running of one reply, with all that it starts and prints. */
export class Turn {
  readonly index: number;
  readonly lifetime: Lifetime;
  /** Of its tool calls, until they run. */
  readonly calls: Lifetime;
  /** Of its code, which a limit can stop before the rest. */
  readonly #code: Lifetime;
  readonly pending = new Pending();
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

  /** For an error on its way to agent code, which may print it. */
  markError(error: unknown): void {
    if (error instanceof JazError) this.markWording(error.message);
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

function refuse(turn: Turn | undefined, message: string): never {
  const error = new MemoryLimitError(message);
  turn?.stop(error);
  throw error;
}

function checkMemory({ frame, turn }: Position, bytes: number): void {
  if (turn) {
    turn.received.bytes += bytes;
    turn.received.latestBytes = bytes;
  }
  const ordinal = turn && bytes >= LARGE_VALUE_BYTES ? ++turn.received.largeValues : undefined;
  // With more room than before, a repeated turn would store what it could not, and the agent was told that it had not.
  if (ordinal !== undefined && ordinal === turn?.chance?.stop?.refusedValue) refuse(turn, NO_ROOM);
  if (frame.memory.hasRoomFor(bytes, (turn?.received.bytes ?? bytes) > LARGE_TURN_BYTES)) return;
  // A turn that is being repeated had room before, and now shares the heap with its record.
  const hadRoom = turn?.chance?.isBehind?.() || (ordinal ?? Infinity) < (turn?.chance?.stop?.refusedValue ?? 0);
  if (hadRoom && frame.memory.hasRoomFor(bytes, false)) return;
  if (turn) turn.refusedValue ??= ordinal;
  refuse(turn, NO_ROOM);
}

/** Makes room for a sub-invoke or a tool call, or stops the turn. Gives the bytes to release when that has ended. */
export function reserveMemory({ frame, turn }: Position, ownBytes: number): number {
  // The latest message brought the argument. Half of what that took was its text, which is garbage now.
  const bytes = ownBytes + Math.ceil((turn?.received.latestBytes ?? 0) / 2);
  if (turn) turn.received.latestBytes = 0;
  return frame.memory.reserve(bytes) ? bytes : refuse(turn, TOO_MANY);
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
