import type { HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { Account } from "../../hooks/budget/account.js";
import type { KeptText } from "../heap-guard.js";
import type { JournalLine } from "../storage/lines.js";
import type { TraceInvoke, TraceMessage } from "../trace.js";
import type { Opening } from "../upgrade/given.js";
import type { Watch } from "./watch.js";

/** One root and all below it. */
export interface Tree {
  readonly watch: Watch;
  /** What it added to the journal, in case it fails and this process resumes it. */
  readonly lines: JournalLine[];
  readonly kept: KeptText;
  /** Set once those lines have nearly filled the heap. The run must end, but what it has in flight is still written. */
  tooLarge?: Error;
  /** Corrections to what is recorded, held back until it is sure that the run does not diverge. */
  readonly amendments: JournalLine[];
  /** How much of what its code read from files is in the journal. */
  fileBytes: number;
  /** The files that its code has written anew, which matters in turns whose file access is not recorded. */
  readonly rewritten: Set<string>;
  warnedOfFiles?: boolean;
}

/** An invoke that is running under a journal hook. */
export interface Running {
  /** Its id in the journal: that of its record, once it has been matched with one. */
  id: string;
  readonly entered: HookEvent<"invokeEnter">;
  /** Absent for what the journal holds as a root. */
  readonly parent: Running | undefined;
  readonly parentTurn: number;
  readonly order: number;
  readonly tree: Tree;
  inputs: Readonly<Record<string, unknown>>;
  scope: Readonly<Record<string, unknown>>;
  accounts: readonly Account[];
  /** How it opens in this release's words. Set before its first query. */
  prompted?: Opening;
  /** The opening messages that the protocol wrote, if those of its record stand in their place. */
  reworded?: readonly Message[];
  /** The record that was found for it, until it follows that. */
  reserved?: TraceInvoke;
  /** Set at its first query. */
  opening?: readonly TraceMessage[];
  /** The record that it follows. */
  recorded?: TraceInvoke;
  /** Its latest turn, and the transcript that this began with. */
  turn: number;
  transcript: readonly Message[];
  /** The latest turn whose code has ended, or -1. */
  closed: number;
  /** What the code of its latest turn did, until the model is asked again. */
  ran?: HookEvent<"execComplete">;
  exit?: HookEvent<"execExit">;
  /** Whether the latest turn is known to have ended as its record did. */
  endedAsRecorded?: boolean;
}
