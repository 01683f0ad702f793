import type { Checkpoint } from "../../core/checkpoint.js";
import type { BudgetAccount, HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import type { PausedCall } from "../../hooks/errors.js";
import type { JournalHeapGuard } from "../heap-guard.js";
import type { RestoredTurn } from "../pause/restored-turn.js";
import type { WaitingCalls } from "../pause/waiting-calls.js";
import type { StallDetector } from "../replay/stall-detector.js";
import type { JournalLine } from "../storage/lines.js";
import type { TraceInvoke, TraceMessage } from "../trace.js";
import type { CurrentOpening } from "../upgrade/caller-input.js";

/** State that a root shares with all its descendants. */
interface RunningTree {
  readonly stallDetector: StallDetector;
  /** The lines that the tree added to the journal, in case it fails and this process resumes it. */
  readonly lines: JournalLine[];
  readonly heapGuard: JournalHeapGuard;
  /** Counts the recorded results that are decoded, since agent code may hold them all beside the trace. */
  readonly decodedGuard: JournalHeapGuard;
  /** Set once `lines` has nearly filled the heap. The run must end, but calls in flight are still recorded. */
  memoryError?: Error;
  /** Corrections to the record. They wait for the next new line, so a run that diverges first changes nothing. */
  readonly corrections: JournalLine[];
  /** How many bytes of file reads the tree has stored in the journal. */
  fileBytes: number;
  /** The files that its code has overwritten, which matters in turns whose file access is not recorded. */
  readonly overwrittenFiles: Set<string>;
  warnedOfFiles?: boolean;
  /** The calls whose approval was put off. */
  readonly deferred: Set<PausedCall>;
  /** Present while the root's turn runs again after its checkpoint was restored. */
  restoredTurn?: RestoredTurn;
  /** Present if the root was restored. */
  waitingCalls?: WaitingCalls;
  /** Whether the root is saved before each turn. */
  hasCheckpoints?: boolean;
}

/** An invoke that is running under a journal hook. */
export interface RunningInvoke {
  /** Its id in the journal: that of its record, once it has been matched with one. */
  id: string;
  readonly entered: HookEvent<"invokeEnter">;
  /** Absent if the journal treats the invoke as a root. */
  readonly parent: RunningInvoke | undefined;
  readonly parentTurn: number;
  readonly order: number;
  readonly tree: RunningTree;
  inputs: Readonly<Record<string, unknown>>;
  scope: Readonly<Record<string, unknown>>;
  /** The budgets that cover it. Empty until its first query, when it is set to `entered.budgets`. */
  accounts: readonly BudgetAccount[];
  /** Its opening as this release words it. Present from when the prompt is written until it is matched. */
  currentOpening?: CurrentOpening;
  /** The opening messages that the protocol wrote, if the transcript has the recorded ones in their place. */
  protocolOpening?: readonly Message[];
  /** The record that matched its prompt, until the first query confirms the match. */
  reserved?: TraceInvoke;
  /** The messages that its transcript began with. Absent until its first query, and so until it has been matched. */
  transcriptOpening?: readonly TraceMessage[];
  /** The record that it follows. */
  recorded?: TraceInvoke;
  /** The checkpoint from which it started. */
  restored?: Checkpoint;
  /** The latest checkpoint that the journal has. */
  writtenCheckpoint?: Checkpoint;
  /** The checkpoint of its running turn, which is written only if that turn pauses. */
  unwrittenCheckpoint?: Checkpoint;
  /** Its latest turn, and the transcript at the start of that turn. */
  turn: number;
  transcript: readonly Message[];
  /** The transcript as hooks left it for the latest turn's model call. */
  editedTranscript?: readonly Message[];
  /** The latest turn whose code has ended, or -1. */
  lastEndedTurn: number;
  /** The events of the latest turn's code, until the next turn begins. */
  execComplete?: HookEvent<"execComplete">;
  execExit?: HookEvent<"execExit">;
  /** Whether the latest turn is known to have ended as its record did. */
  endedAsRecorded?: boolean;
}
