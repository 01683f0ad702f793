/** How an invoke or a tool call ended. */
export type FinalResult =
  { readonly kind: "return"; readonly value: unknown } | { readonly kind: "throw"; readonly error: Error };

/** A turn after which the agent goes on. `trace` points at the agent's own lines. */
export interface ContinueResult {
  readonly kind: "continue";
  readonly output: string;
  readonly error?: Error;
  readonly trace?: string;
}

export type ExecResult = FinalResult | ContinueResult;

/** What a REPL reports of a cell. The runtime adds the output that went through `print`. */
export type CellResult = (FinalResult | Omit<ContinueResult, "output">) & {
  /** The top-level statement in which the code ended, counted from 0, if the REPL knows. */
  readonly statement?: number;
  /** As in `ContinueResult`, but also for a `throw`. */
  readonly trace?: string;
  /** Where a limit stopped the code, if one did and the REPL can tell. */
  readonly stoppedAt?: StopPoint;
};

/** The point at which a limit stopped a turn's code, in terms that do not depend on the machine's speed. */
export interface StopPoint {
  /** How many loop passes and calls of the agent's own functions had begun. */
  readonly steps?: number;
  /** The REPL's variables were put back to how they were before the turn. */
  readonly undone?: true;
  /** Which of the turn's large values the host had no room for, counted from 1. */
  readonly refusedValue?: number;
}

/** How a limit stopped a turn that is now being replayed. The turn ends the same way, whatever its code does. */
export interface RecordedStop extends StopPoint {
  readonly output: string;
  readonly error: Error;
  readonly statement?: number;
  /** Aborts when the code is to be stopped at once. */
  readonly signal: AbortSignal;
}

/** One use of the file API by agent code. */
export interface FileAccess {
  /** Such as "readFile" or "appendFile". */
  readonly operation: string;
  /** As the code gave it. */
  readonly path: string;
  /** A hash of the other arguments, if there are any. */
  readonly digest?: string;
  readonly writes: boolean;
  /** For a write that must not be made twice: the file's size now and afterwards, or -1 where there is no file. */
  readonly sizes?: readonly [before: number, after: number];
}

/** A call of a host function that is no tool, or a write to a host object, by agent code. */
export interface HostAccess {
  readonly kind: "call" | "construct" | "write";
  /** The function, or the object that is written to. */
  readonly target: object;
  /** The `this` of a call. */
  readonly self?: unknown;
  readonly args?: readonly unknown[];
}

/** The sources of nondeterminism in one turn's code. A hook supplies them, to record or replay the turn. */
export interface Chance {
  /** `Math.random` and `crypto` draw from it, so it should be as hard to guess as a random UUID. */
  readonly seed: string;
  /** Called whenever the code reads the clock. Gives milliseconds since 1970. */
  now(): number;
  /**
   * Called as the code starts a timer or begins to wait for a host promise. It returns a function that is called
   * whenever the timer fires or the promise settles, and that calls `deliver`, at once or later, to resume the code.
   */
  wait(): (deliver: () => void) => void;
  /**
   * Called when a replayed turn runs out of time. `true` means that the recorded turn got further, and extends the
   * limit.
   */
  isBehind?(): boolean;
  /** Called every few milliseconds while the code computes off the host's thread, where it would look idle. */
  onComputing?(): void;
  /** Present while replaying a turn that a limit stopped. */
  readonly stop?: RecordedStop;
  /** Present while replaying a turn: the `LANGUAGE_VERSION` that it was recorded under, whose rules it must follow. */
  readonly languageVersion?: number;
}

/** Raised when a release changes what agent code does. docs/reference/javascript.md says how version 1 differs. */
export const LANGUAGE_VERSION = 2;

export const usesLanguageV1 = (chance: Chance | undefined): boolean => chance?.languageVersion === 1;

/** The data that an invoke was given through `readonly`. Its agent must change no part of it, by any path. */
export interface ReadonlyData {
  readonly isEmpty: boolean;
  /** Adds data that turns up inside an input, or as the result of a call. */
  add(data: object): void;
  /** Whether the object is inside the data. The first call takes time in proportion to the data. */
  has(object: object): boolean;
  /** Does the work of that first call for about `ms`. Returns whether all of it is done. */
  prepare(ms: number): boolean;
}

/** The invoke on whose behalf some agent code runs. */
export interface Caller {
  /** The clock, randomness and order of waits, if a hook supplied them. A REPL that cannot use them may ignore them. */
  readonly chance?: Chance;
  /** Whether sub-invokes or tool calls that this turn started are still running. */
  readonly busy: boolean;
  /** What the agent that wrote the code must not change. */
  readonly readonlyData?: ReadonlyData;
  /** Adds text, with its own line ends, to the observation. */
  print(text: string): void;
  /** Runs host code, so that the `invoke` and tool calls in it belong to this caller. */
  run<T>(hostCode: () => T): T;
  /** Calls `stop` once if the code must stop early. Returns a function that unsubscribes. */
  onCancel(stop: (reason: Error) => void): () => void;
  /** Marks a note or an error message as the runtime's wording, so that a replay ignores changes to it. */
  markWording?(text: string): void;
  /** Call it before copying about `bytes` to the host. If the heap has no room, it stops the turn and throws. */
  checkMemory?(bytes: number): void;
  /** Gives the result of `perform`, unless a hook supplies another or refuses. */
  useFile?(access: FileAccess, perform: () => unknown): unknown;
  /** Like `useFile`, for a call of a host function or a write to a host object. Absent if no hook listens. */
  readonly useHost?: ((access: HostAccess, perform: () => unknown) => unknown) | undefined;
}

export interface ReplStart {
  /** Inputs and scope, and `invoke` and `__history__` unless a hook withheld them. */
  readonly variables: Readonly<Record<string, unknown>>;
  /** The same object for every invoke under one root, so that their REPLs can share limits. */
  readonly root?: object;
  /** When the host calls a function that the agent wrote, this returns the caller on whose behalf it runs. */
  currentCaller(): Caller;
}

export interface LostVariable {
  readonly name: string;
  /** Such as "it holds an instance of Cursor". */
  readonly reason: string;
  /** Set if it would have been saved under a higher limit. */
  readonly isTooLarge?: boolean;
}

export interface SaveRequest {
  /** The variables that the host has set are saved by their names alone, except these. */
  readonly byValue: readonly string[];
  readonly maxBytes: number;
}

/** A REPL's variables as plain JSON, which any REPL of the same language can restore. */
export interface SavedVariables {
  /** In a form of the language's own. */
  readonly data: string;
  /** The variables that are in `data`, smallest first. */
  readonly names: readonly string[];
  readonly lost: readonly LostVariable[];
  /** The variables that the host had set, and to which the agent has given other values. */
  readonly replaced: readonly string[];
}

export interface RestoredVariables {
  readonly lost: readonly LostVariable[];
  /** The variables that hold read-only copies of parts of an input. */
  readonly readonly: readonly string[];
}

/** The variables of one invoke, or of one conversation. */
export interface ReplSession {
  /** Rejects only when the REPL itself failed or the caller was cancelled. */
  exec(code: string, turn: number, caller: Caller): Promise<CellResult>;
  set(name: string, value: unknown): void;
  drop(name: string): void;
  /** Called between the messages of a conversation, since the host may then have changed its read-only data. */
  refresh?(): void;
  /** Called between turns. Without it, the agent's variables last only as long as the session. */
  save?(request: SaveRequest, caller: Caller): Promise<SavedVariables>;
  /** Defines the variables with these names, from the `data` of a save. It must not run the code of old turns. */
  restore?(data: string, names: readonly string[], caller: Caller): Promise<RestoredVariables>;
  /** For code that runs off the host's thread, asked during one of its calls: resolves when it awaits or ends. */
  whenSuspended?(): Promise<void> | undefined;
  /** The invoke has ended. Functions that the agent handed out must keep working. */
  close(): void;
}

export interface ReplFeatures {
  readonly recursion: boolean;
  readonly history: boolean;
  /** The names of the agent's inputs and scope, which the prompt must not say that it lacks. */
  readonly variableNames?: readonly string[];
  /** Marks these prompt sections as the runtime's wording, so that a replay ignores changes to them. */
  markWording?(sections: Readonly<Record<string, string>>): void;
}

/** What a REPL lets agent code do. Journals record it, so that a compiled workflow can do the same. */
export interface ReplCapabilities {
  /** Whether data that agent code makes is copied when it reaches the host. */
  readonly copiesData: boolean;
  /** Whether some properties of host objects are hidden. */
  readonly hidesProperties: boolean;
  /** Globs of the modules that it may import. */
  readonly imports: readonly string[];
  /** The libraries that it may load into its sandbox, if any. */
  readonly modules?: readonly string[];
  /** Whether it has a file API. */
  readonly files: boolean;
}

/** What a REPL is told when it reviews a model's code. */
export interface ReviewContext {
  /** The inputs and the scope. */
  readonly inputs: ReadonlyMap<string, unknown>;
  /** Those of them that the code of an earlier turn mentions. */
  readonly mentioned: ReadonlySet<string>;
}

/** With `problem` the code does not run. A `note` is shown after its output. */
export interface CodeReview {
  readonly problem?: string;
  readonly note?: string;
}

export interface Repl {
  /** As the model knows it, such as "TypeScript". */
  readonly language: string;
  /** The lower-case labels of Markdown fences that hold this language. */
  readonly fences: readonly string[];
  /** Keywords and built-in names, which no input may have. */
  readonly reserved: ReadonlySet<string>;
  readonly capabilities?: ReplCapabilities;
  /** Whether it passes every call of a host function, and every write to a host object, through `useHost`. */
  readonly reportsHostAccess?: boolean;
  /** Whether agent code is kept from a property of host objects. If so, previews leave it out too. */
  hides?(property: string): boolean;
  /** The prompt sections, by name, that tell the model about this REPL and its settings. */
  describe(features: ReplFeatures): Readonly<Record<string, string>>;
  /** `true` if the text is code that does something; otherwise why it is not. */
  check(text: string): true | string | Promise<true | string>;
  /** Awaited before each invoke's first model call. It rejects if the REPL could not work as it was set up. */
  prepare?(): Promise<void>;
  /** Looks for mistakes in a model's code that would give no error, such as made-up data in place of an input. */
  review?(code: string, context: ReviewContext): CodeReview | Promise<CodeReview>;
  /** Must be cheap: an invoke may end before any cell runs. */
  open(start: ReplStart): ReplSession;
}

/** A REPL's `hides` as a function of its own. Undefined if it hides nothing. */
export const propertyFilterOf = (repl: Repl | undefined): Repl["hides"] => repl?.hides?.bind(repl);

/** One turn, as the agent sees it in `__history__`. */
export interface HistoryEntry {
  reply: string;
  code: string;
  output: string;
  error: Error | undefined;
}
