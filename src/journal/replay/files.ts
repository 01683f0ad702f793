import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import type { FileEffects, FileEvent } from "../../core/hook.js";
import { fingerprint } from "../../core/identity.js";
import type { FinalResult } from "../../core/repl.js";
import { CancelledError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { quote } from "../quote.js";
import { storeError } from "../stored-errors.js";
import { storeResult, storeThrown, storeValue } from "../stored-values.js";
import type { TraceCall, TraceValue } from "../trace.js";
import { isOfFirstRelease } from "../upgrade/first-release.js";
import type { Follower } from "./cursor.js";
import type { Running } from "./running.js";
import { interrupted, recordedResult } from "./serve.js";
import type { TurnRecord } from "./turn-record.js";
import type { JournalWriter } from "./writer.js";

/** So much of what one run reads is kept. Of later reads there is only a hash, unless they are small. */
const KEPT_BYTES = 16 * 2 ** 20;
const SMALL_BYTES = 1_024;
const DONE: FinalResult = { kind: "return", value: undefined };

const shown = ({ operation, path }: FileEvent) => `fs.${operation}(${quote(clip(path, 200))})`;

interface Journal {
  readonly running: Running;
  readonly follower: Follower | undefined;
  readonly writer: JournalWriter | undefined;
}

/** Gives agent code the recorded result of a use of its file API, or records the new one. */
export function onFile({ running, follower, writer }: Journal, event: FileEvent): FileEffects | undefined {
  // A hook's code runs again in a replay, and a tool's does not.
  if (event.indirect) return undefined;
  const record = follower && !follower.rules.foreign ? follower.turn(event.turn) : undefined;
  const call = record?.files.take(event, follower?.lenient === true);
  if (call) record?.reached(call);
  if (call && event.writes && event.operation !== "appendFile") running.tree.rewritten.add(resolve(event.path));
  if (follower && call?.outcome === "unfinished") {
    const supply = follower.rules.liveTools ? undefined : afterKill(call, event);
    return { supply, onResult: writer && recordingResult(writer, running, event, call.callId) };
  }
  if (follower && call) return follower.rules.liveTools ? undefined : replayed(follower, event, call);
  if (follower && record && mayHaveRunUnrecorded(follower, event)) {
    // Recorded now, so that a further resume does not write over what later turns have written since.
    return { ...(writer && recording(writer, running, event)), supply: skipRepeatedAppend(follower, event) };
  }
  const refusal = follower && refuseUnrecorded(follower, record, event);
  return refusal ? { supply: { kind: "throw", error: refusal } } : writer && recording(writer, running, event);
}

function replayed(follower: Follower, event: FileEvent, call: TraceCall): FileEffects {
  if (call.resultDigest === undefined) return { supply: recordedResult(follower, call) };
  const onResult = (result: FinalResult | undefined) => {
    if (!result || (result.kind === "return" && fingerprint(result.value) === call.resultDigest)) return;
    const what = `${shown(event)} was too large to record, and the file has changed since.`;
    follower.diverge(what, { turn: event.turn, inCode: true });
  };
  return { onResult };
}

/** A write during which the process died. The file's size tells whether it was made. */
function afterKill(call: TraceCall, { sizes }: FileEvent): FinalResult | undefined {
  const [before, after] = call.file?.sizes ?? [];
  if (!call.started || !sizes || sizes[0] === before) return undefined;
  return sizes[0] === after ? DONE : interrupted(call);
}

/** Whether the first release, which recorded no file access, may have got this far in the turn. */
function mayHaveRunUnrecorded(follower: Follower, { turn }: FileEvent): boolean {
  const { recorded } = follower.running;
  // A loop that a limit stopped has no end of its own, so it gets no further than on its first resume.
  if (follower.stop && recorded?.turns[turn]?.calls.some(({ file }) => file)) return false;
  const past = follower.isWhole(turn) || Boolean(follower.turn(turn)?.owed.size);
  return past && recorded !== undefined && isOfFirstRelease(recorded);
}

/**
 * The first release recorded no file access, so the code of its finished turns uses the files as they are now. Writing
 * a file anew does no harm, but appending again to one that was not written anew would.
 */
function skipRepeatedAppend({ running: { tree }, rules }: Follower, event: FileEvent): FinalResult | undefined {
  if (!rules.resuming || !event.writes) return undefined;
  if (!tree.warnedOfFiles) {
    const what = "holds no record of the files that its finished turns used, because an earlier release wrote it";
    process.emitWarning(`${rules.name} ${what}. Those turns write their files again, but append nothing twice.`);
  }
  tree.warnedOfFiles = true;
  if (event.operation === "appendFile") return tree.rewritten.has(resolve(event.path)) ? undefined : DONE;
  tree.rewritten.add(resolve(event.path));
  return undefined;
}

/** The error with which code that is about to be stopped or cancelled is kept from the files, if it is. */
function refuseUnrecorded(follower: Follower, record: TurnRecord | undefined, event: FileEvent): Error | undefined {
  const { turn } = event;
  const owesWrites = record?.files.hasWritesLeft === true;
  if (follower.stop && !owesWrites) {
    follower.stop.stopNow();
    return follower.stop.error;
  }
  if (follower.isWhole(turn) || owesWrites) {
    const other = record?.files.has(event) ? "is called with other data than was recorded" : "is not recorded";
    follower.diverge(`${shown(event)} ${other}.`, { turn, inCode: true });
  }
  if (follower.doomedMs === undefined || !event.writes) return undefined;
  return new CancelledError("The recorded run went on without this invoke, so it writes no further file.");
}

function recording(writer: JournalWriter, running: Running, event: FileEvent): FileEffects {
  const { turn, time, operation, path, digest, writes, sizes } = event;
  const place = { invoke: running.id, turn, callId: randomUUID() };
  const file = { writes, digest, sizes: sizes && ([...sizes] as [number, number]) };
  const facts = { time, name: `fs.${operation}`, argument: storeValue(path), idempotent: !sizes, file };
  writer.write(running, { type: "call", ...place, ...facts });
  return { abort: writer.failure, onResult: recordingResult(writer, running, event, place.callId) };
}

function recordingResult(writer: JournalWriter, running: Running, { turn }: FileEvent, callId: string) {
  const place = { invoke: running.id, turn, callId };
  return (result: FinalResult | undefined) => {
    if (result) writer.write(running, { type: "result", ...place, time: Date.now(), ...stored(running, result) });
    else writer.write(running, { type: "start", ...place, undone: true });
    return { abort: writer.failure ?? running.tree.tooLarge };
  };
}

function stored({ tree }: Running, result: FinalResult) {
  type Whole = Required<TraceValue>;
  if (result.kind === "throw") return { value: storeThrown(result.error) as Whole, error: storeError(result.error) };
  const { value } = result;
  const size = typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
  if (size > SMALL_BYTES && tree.fileBytes + size > KEPT_BYTES) {
    return {
      value: { ...storeResult(undefined), preview: "(too large to keep)" } as Whole,
      digest: fingerprint(value),
    };
  }
  tree.fileBytes += size;
  return { value: storeResult(value) as Whole };
}
