import { resolve } from "node:path";
import type { FileEffects, FileEvent } from "../../core/hook.js";
import { fingerprint } from "../../core/identity.js";
import type { FinalResult } from "../../core/repl.js";
import { CancelledError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { quote } from "../quote.js";
import { fileResultRecorder, recordFileCall } from "../recording/file-calls.js";
import type { JournalWriter } from "../recording/writer.js";
import type { TraceCall } from "../trace.js";
import { isOfFirstRelease } from "../upgrade/first-release.js";
import type { ReplayCursor } from "./cursor.js";
import { interruptedResult, recordedResult } from "./recorded-results.js";
import type { TurnRecord } from "./turn-record.js";

const DONE: FinalResult = { kind: "return", value: undefined };

const shown = ({ operation, path }: FileEvent) => `fs.${operation}(${quote(clip(path, 200))})`;

interface FileCallContext {
  readonly running: RunningInvoke;
  readonly cursor: ReplayCursor | undefined;
  readonly writer: JournalWriter | undefined;
}

/** Handles one file operation of agent code: supplies its recorded result, or records the new one. */
export function onFile({ running, cursor, writer }: FileCallContext, event: FileEvent): FileEffects | undefined {
  // Not recorded, since a replay runs a hook's code again and does not run a tool's at all.
  if (event.indirect) return undefined;
  const record = cursor && !cursor.rules.foreign ? cursor.turn(event.turn) : undefined;
  const call = record?.files.take(event, cursor?.ignoresDivergence === true);
  if (call) record?.markReplayed(call);
  if (call && event.writes && event.operation !== "appendFile") running.tree.overwrittenFiles.add(resolve(event.path));
  if (cursor && call?.outcome === "unfinished") {
    const supply = cursor.rules.liveTools ? undefined : resultAfterKill(call, event);
    return { supply, onResult: writer && fileResultRecorder(writer, running, event, call.callId) };
  }
  if (cursor && call) return cursor.rules.liveTools ? undefined : replayFileCall(cursor, event, call);
  if (cursor && record && mayHaveRunUnrecorded(cursor, event)) {
    // Recorded now, so that a further resume does not write over what later turns have written since.
    return { ...(writer && recordFileCall(writer, running, event)), supply: skipRepeatedAppend(cursor, event) };
  }
  const refusal = cursor && refuseUnrecorded(cursor, record, event);
  return refusal ? { supply: { kind: "throw", error: refusal } } : writer && recordFileCall(writer, running, event);
}

function replayFileCall(cursor: ReplayCursor, event: FileEvent, call: TraceCall): FileEffects {
  if (call.resultDigest === undefined) return { supply: recordedResult(cursor, call) };
  const onResult = (result: FinalResult | undefined) => {
    if (!result || (result.kind === "return" && fingerprint(result.value) === call.resultDigest)) return;
    const what = `${shown(event)} was too large to record, and the file has changed since.`;
    if (!cursor.running.tree.restoredTurn) cursor.diverge(what, { turn: event.turn, inCode: true });
  };
  return { onResult };
}

/** The result of a write during which the process died, judged by the file's size. Undefined means to write again. */
function resultAfterKill(call: TraceCall, { sizes }: FileEvent): FinalResult | undefined {
  const [before, after] = call.file?.sizes ?? [];
  if (!call.started || !sizes || sizes[0] === before) return undefined;
  return sizes[0] === after ? DONE : interruptedResult(call);
}

/** Whether the record is from release 0.1.0, which recorded no file access, and may have made this access. */
function mayHaveRunUnrecorded(cursor: ReplayCursor, { turn }: FileEvent): boolean {
  const { recorded } = cursor.running;
  // A loop that a limit stopped never ends by itself, so it may go no further than its first resume recorded.
  if (cursor.stop && recorded?.turns[turn]?.calls.some(({ file }) => file)) return false;
  const past = cursor.isFullyRecorded(turn) || cursor.turn(turn)?.hasUnreplayed === true;
  return past && recorded !== undefined && isOfFirstRelease(recorded);
}

/**
 * Finished turns from release 0.1.0 access files again. Overwriting is harmless, but a repeated append is not, so it is
 * skipped unless this run has overwritten the file first.
 */
function skipRepeatedAppend({ running: { tree }, rules }: ReplayCursor, event: FileEvent): FinalResult | undefined {
  if (!rules.resuming || !event.writes) return undefined;
  if (!tree.warnedOfFiles) {
    const what = "holds no record of the files that its finished turns used, because an earlier release wrote it";
    process.emitWarning(`${rules.name} ${what}. Those turns write their files again, but append nothing twice.`);
  }
  tree.warnedOfFiles = true;
  if (event.operation === "appendFile") return tree.overwrittenFiles.has(resolve(event.path)) ? undefined : DONE;
  tree.overwrittenFiles.add(resolve(event.path));
  return undefined;
}

/** Checks an unrecorded access for divergence. Returns an error if the code is about to be stopped or cancelled. */
function refuseUnrecorded(cursor: ReplayCursor, record: TurnRecord | undefined, event: FileEvent): Error | undefined {
  const { turn } = event;
  const hasWritesLeft = record?.files.hasWritesLeft === true;
  if (cursor.stop && !hasWritesLeft) {
    cursor.stop.stopNow();
    return cursor.stop.error;
  }
  const { restoredTurn } = cursor.running.tree;
  const isUnexpected = cursor.isFullyRecorded(turn) || hasWritesLeft;
  if (restoredTurn && event.writes && (isUnexpected || restoredTurn.hasChanged)) return restoredTurn.change();
  if (isUnexpected && !restoredTurn) {
    const other = record?.files.has(event) ? "is called with other data than was recorded" : "is not recorded";
    cursor.diverge(`${shown(event)} ${other}.`, { turn, inCode: true });
  }
  if (cursor.cancelWaitMs === undefined || !event.writes) return undefined;
  return new CancelledError("The recorded run went on without this invoke, so it writes no further file.");
}
