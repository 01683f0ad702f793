// Parquet has no checksums as a rule, and one damaged count can make the decoder loop or allocate without end. So it
// runs in a thread, with the time and the heap that the file's declared size calls for.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { MB } from "../limits.js";
import { InputFileError } from "../parsed-input.js";
import type { DecodedTable } from "./decode.js";

/** Each limit is many times what a sound file needs. */
const TIME = { baseMs: 10_000, msPerValue: 0.05, msPerByte: 0.002 };
const HEAP = { minMb: 256, bytesPerValue: 400, bytesPerByte: 8 };
const IDLE_MS = 1_000;

/** A thread with the smallest heap, kept briefly for the next file of a folder. */
let idle: { worker: Worker; timer: NodeJS.Timeout } | undefined;

function takeWorker(heapMb: number): Worker {
  if (!idle || heapMb > HEAP.minMb) {
    // The host's flags and loaders are not for this thread.
    const options = { execArgv: [], resourceLimits: { maxOldGenerationSizeMb: heapMb } };
    return new Worker(new URL("worker.js", import.meta.url), options);
  }
  const { worker, timer } = idle;
  idle = undefined;
  clearTimeout(timer);
  worker.ref();
  return worker;
}

function release(worker: Worker, isReusable: boolean): void {
  const end = () => {
    if (idle?.worker === worker) idle = undefined;
    void worker.terminate();
  };
  worker.unref();
  if (isReusable && !idle) idle = { worker, timer: setTimeout(end, IDLE_MS).unref() };
  else end();
}

/** Takes `file` from the caller. */
export async function decodeInThread(file: ArrayBuffer, { bytes, values }: { bytes: number; values: number }) {
  const heapMb = Math.max(HEAP.minMb, Math.ceil((values * HEAP.bytesPerValue + bytes * HEAP.bytesPerByte) / MB));
  const signal = AbortSignal.timeout(Math.ceil(TIME.baseMs + values * TIME.msPerValue + bytes * TIME.msPerByte));
  const worker = takeWorker(heapMb);
  worker.postMessage(file, [file]);
  const [answer] = await once(worker, "message", { signal }).catch((error: unknown) => {
    // The thread may yet run out of memory while it is being stopped.
    release(
      worker.on("error", () => {}),
      false,
    );
    throw signal.aborted ? new Error("decoding it does not end") : error;
  });
  release(worker, heapMb === HEAP.minMb);
  if (typeof answer === "string") throw new InputFileError(answer);
  return answer as DecodedTable;
}
