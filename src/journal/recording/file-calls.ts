import { randomUUID } from "node:crypto";
import type { FileEffects, FileEvent } from "../../core/hook.js";
import { fingerprint } from "../../core/identity.js";
import type { FinalResult } from "../../core/repl.js";
import type { RunningInvoke } from "../hook/running-invoke.js";
import { storeCallResult, storeResult, storeValue } from "../stored-values.js";
import type { JournalWriter } from "./writer.js";

/** How much of one run's file reads is stored. Later reads are stored as a hash, unless they are small. */
const MAX_STORED_BYTES = 16 * 2 ** 20;
const SMALL_BYTES = 1_024;

export function recordFileCall(writer: JournalWriter, running: RunningInvoke, event: FileEvent): FileEffects {
  const { turn, time, operation, path, digest, writes, sizes } = event;
  const place = { invoke: running.id, turn, callId: randomUUID() };
  const file = { writes, digest, sizes: sizes && ([...sizes] as [number, number]) };
  const facts = { time, name: `fs.${operation}`, argument: storeValue(path), idempotent: !sizes, file };
  writer.write(running, { type: "call", ...place, ...facts });
  return { abort: writer.failure, onResult: fileResultRecorder(writer, running, event, place.callId) };
}

export function fileResultRecorder(writer: JournalWriter, running: RunningInvoke, { turn }: FileEvent, callId: string) {
  const place = { invoke: running.id, turn, callId };
  return (result: FinalResult | undefined) => {
    if (result)
      writer.write(running, { type: "result", ...place, time: Date.now(), ...storeFileResult(running, result) });
    else writer.write(running, { type: "start", ...place, undone: true });
    return { abort: writer.failure ?? running.tree.memoryError };
  };
}

function storeFileResult({ tree }: RunningInvoke, result: FinalResult) {
  const value = result.kind === "return" ? result.value : undefined;
  const size = typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
  if (size > SMALL_BYTES && tree.fileBytes + size > MAX_STORED_BYTES) {
    return { value: { ...storeResult(undefined), preview: "(too large to keep)" }, digest: fingerprint(value) };
  }
  tree.fileBytes += size;
  return storeCallResult(result);
}
