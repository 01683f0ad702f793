import { MemoryLimitError, messageOf, TimeLimitError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { AgentRepl } from "./agent-repl.js";
import { type Checkpoint, NO_CHECKPOINT, restoreTurn, type SavedTurn, saveTurn } from "./checkpoint.js";
import type { Frame } from "./frame.js";
import type { ConversationFacts } from "./hook-events.js";
import { restoreHookState, saveHookState } from "./hook-state.js";
import type { Message } from "./model.js";
import type { Brief, Protocol } from "./protocol.js";
import type { TranscriptState } from "./query.js";
import { type HistoryEntry, propertyFilterOf, type Repl, type ReplSession } from "./repl.js";
import { restoreVariables } from "./restore.js";
import { freezeMessages } from "./transcript.js";

/** What makes an invoke one step of a conversation. */
export interface Continuation {
  readonly conversation: ConversationFacts;
  /** It stays open after the invoke. If it is open already, it has the variables of `from`. */
  readonly repl: AgentRepl;
  readonly from: Checkpoint;
  /** The inputs that a later process will not bind again. */
  readonly byValue: readonly string[];
  readonly maxStateBytes: number;
  /** The user's words, as the transcript has them. */
  readonly message: string | undefined;
  /** For code, which runs as the first reply and ends the invoke: whether some other model wrote it, so that it is read and reviewed as a reply is. */
  readonly isModelWritten: boolean;
  /** Writes the messages of the first request, in the protocol's place. */
  open(brief: Brief, protocol: Protocol): Promise<readonly Message[]>;
}

export const DEFAULT_STATE_MB = 4;
/** The name in a list of lost variables when a whole save has failed. */
const ALL_CHANGES = "the latest changes to variables";

/** An agent's transcript, history and REPL, which the loop works on. */
export class AgentState {
  readonly repl: AgentRepl;
  readonly transcript: TranscriptState;
  /** The agent's `__history__`, which its code can change. */
  readonly history: HistoryEntry[] = [];
  /** The turn whose reply is not in the transcript yet. */
  openTurn: { readonly reply: string; readonly entry: HistoryEntry } | undefined;
  /** What the model is told in its next message. */
  notes: string[] = [];
  /** Whether the REPL has all that a save would record. It lacks that before it is restored, and after a crash. */
  isReplCurrent = false;
  hasBegunTurn = false;
  /** Whether the latest turn has no result yet. */
  isTurnRunning = false;
  #from = NO_CHECKPOINT;
  #frame: Frame | undefined;
  #savedTurns: (SavedTurn | null)[] = [];
  readonly #unsavedTurns: HistoryEntry[] = [];
  #variables: Promise<Checkpoint["variables"]> = Promise.resolve(undefined);
  #hasUnsavedVariables = false;

  constructor(readonly continuation?: Continuation) {
    this.repl = continuation?.repl ?? new AgentRepl();
    const checkpoint = (messages: readonly Message[]) => {
      const frame = this.#frame as Frame;
      const { returnFailures } = frame;
      const hooks = saveHookState(frame);
      return this.checkpoint(messages).then((saved) => ({ ...saved, hooks, returnFailures }));
    };
    this.transcript = { messages: [], opening: 0, side: false, message: continuation?.message, checkpoint };
    if (continuation) this.#load(continuation.from);
  }

  #load(from: Checkpoint): void {
    this.#from = from;
    Object.assign(this.transcript, { messages: freezeMessages(from.messages), opening: from.opening });
    this.#savedTurns = [...from.history];
    this.history.length = 0;
    for (const turn of from.history) this.history.push(restoreTurn(turn));
    this.notes = [...from.notes];
    this.#variables = Promise.resolve(from.variables);
  }

  /** Starts from a hook's checkpoint, in place of whatever there was. */
  startFrom(frame: Frame, checkpoint: Checkpoint): void {
    this.repl.close();
    this.isReplCurrent = false;
    this.#load(checkpoint);
    frame.earlierTurns = checkpoint.turn;
    frame.returnFailures = checkpoint.returnFailures ?? 0;
    restoreHookState(frame, checkpoint.hooks ?? []);
  }

  /** Takes the messages of the first request. */
  startWith(messages: readonly Message[]): void {
    const opening = this.continuation?.conversation.isCode
      ? messages.length
      : this.transcript.opening || messages.length;
    Object.assign(this.transcript, { messages: freezeMessages(messages), opening });
  }

  /** Binds the invoke's variables, in a REPL that has the agent's own. */
  async openRepl(frame: Frame, variables: Readonly<Record<string, unknown>>): Promise<void> {
    const wasOpen = this.repl.isOpen;
    this.#frame = frame;
    const byValue = this.continuation?.byValue ?? [];
    this.repl.bind(frame, variables, byValue);
    if (!wasOpen && this.#from.variables) {
      this.notes.push(...(await frame.lifetime.race(restoreVariables(this.repl, this.#from, frame.repl.language))));
      // The model has now been told what was lost, so later checkpoints do not list it.
      this.#variables = Promise.resolve({ ...this.#from.variables, lost: [] });
    }
    this.isReplCurrent = true;
    this.#hasUnsavedVariables = byValue.length > 0;
  }

  get hides(): Repl["hides"] {
    return propertyFilterOf(this.#frame?.repl);
  }

  /** The place of the running turn in `__history__`. */
  get turnIndex(): number {
    return this.#from.history.length + (this.#frame?.turn ?? 0);
  }

  /** The code of the turns before this invoke. */
  get earlierCode(): string[] {
    return this.#from.history.flatMap((turn) => (turn?.code ? [turn.code] : []));
  }

  beginTurn(reply: string, hasHistory: boolean): HistoryEntry {
    const entry: HistoryEntry = { reply, code: "", output: "", error: undefined };
    // Agent code can change the array, its methods included.
    if (hasHistory) this.history[this.turnIndex] = entry;
    // Without a history, nothing may keep the turn's output alive.
    this.#unsavedTurns.push(hasHistory ? entry : restoreTurn(null));
    this.openTurn = { reply, entry };
    this.hasBegunTurn = this.isTurnRunning = true;
    return entry;
  }

  /** This invoke's turns, without those of a conversation's earlier messages. Not read from the agent's array. */
  ownTurns(): (SavedTurn | null)[] {
    return [...this.#savedTurns.slice(this.continuation?.from.history.length), ...this.#unsavedTurns.map(saveTurn)];
  }

  /** The REPL as a turn uses it. Cells are numbered as in `__history__`. */
  readonly session: Pick<ReplSession, "exec" | "set" | "drop"> = {
    exec: (code, _turn, caller) => {
      this.#hasUnsavedVariables = true;
      return this.repl.exec(code, this.turnIndex, caller);
    },
    set: (name, value) => {
      this.#hasUnsavedVariables = true;
      this.repl.set(name, value);
    },
    drop: (name) => {
      this.#hasUnsavedVariables = true;
      this.repl.drop(name);
    },
  };

  /** Call it while no turn runs. */
  async checkpoint(messages = this.transcript.messages): Promise<Checkpoint> {
    if (this.#hasUnsavedVariables) this.#variables = this.#variables.then((before) => this.#saveVariables(before));
    this.#hasUnsavedVariables = false;
    const variables = await this.#variables;
    for (const entry of this.#unsavedTurns.splice(0)) this.#savedTurns.push(saveTurn(entry));
    const turn = this.#from.turn + (this.#frame?.turn ?? 0);
    const { opening } = this.transcript;
    return { turn, messages, opening, history: [...this.#savedTurns], notes: [...this.notes], variables };
  }

  async #saveVariables(before: Checkpoint["variables"]): Promise<Checkpoint["variables"]> {
    const { language } = (this.#frame as Frame).repl;
    const maxBytes = this.continuation?.maxStateBytes ?? DEFAULT_STATE_MB * 2 ** 20;
    const asBefore = (reason: string) => {
      const lost = [...(before?.lost ?? []).filter(({ name }) => name !== ALL_CHANGES), { name: ALL_CHANGES, reason }];
      return { language, data: "", names: [], replaced: [], ...before, lost };
    };
    try {
      const saved = await this.repl.save(maxBytes);
      this.isReplCurrent = true;
      // `_` is the runtime's own, and the prompt does not mention it.
      return saved
        ? { ...saved, language, lost: saved.lost.filter(({ name }) => name !== "_") }
        : asBefore("this REPL cannot save them");
    } catch (error) {
      // A limit stops the save and leaves the variables.
      this.isReplCurrent = error instanceof MemoryLimitError || error instanceof TimeLimitError;
      return asBefore(`they could not be saved: ${clip(messageOf(error), 200)}`);
    }
  }
}
