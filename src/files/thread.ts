// Tables are parsed in a thread, so that the host's event loop keeps running, and a damaged file can be stopped.
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import { IS_BUNDLED, warnOfBundle } from "../values/bundling.js";
import { InputFileError } from "./errors.js";
import type { ReadContext } from "./limits.js";
import type { ParseJob, ParseOutcome, TableSource } from "./parse-job.js";
import type { ParsedInput } from "./parsed-input.js";
import { type RowBatch, toRecords } from "./table/records.js";

export interface ThreadLimits {
  readonly heapMb: number;
  readonly timeoutMs?: number;
}

/** Enough for any table within the limits on size. */
const DEFAULT_LIMITS: ThreadLimits = { heapMb: 4096 };
const IDLE_MS = 1_000;

/** The last thread, kept briefly for the next file of a folder. */
let idle: { worker: Worker; heapMb: number; timer: NodeJS.Timeout } | undefined;

function takeWorker(heapMb: number): Worker {
  if (idle?.heapMb !== heapMb) {
    // The host's flags and loaders are not for this thread.
    const options = { execArgv: [], resourceLimits: { maxOldGenerationSizeMb: heapMb } };
    // A thread may yet run out of memory while it is being stopped.
    return new Worker(new URL("worker.js", import.meta.url), options).on("error", () => {});
  }
  const { worker, timer } = idle;
  idle = undefined;
  clearTimeout(timer);
  worker.ref();
  return worker;
}

function endIdleWorker(): void {
  clearTimeout(idle?.timer);
  void idle?.worker.terminate();
  idle = undefined;
}

async function runJob(job: ParseJob, { heapMb, timeoutMs }: ThreadLimits): Promise<ParseOutcome> {
  if (IS_BUNDLED) warnOfBundle();
  if (IS_BUNDLED || process.permission?.has("worker") === false) return (await import("./parse.js")).runParseJob(job);
  const signal = timeoutMs === undefined ? undefined : AbortSignal.timeout(timeoutMs);
  const worker = takeWorker(heapMb);
  worker.postMessage(job, job.source.format === "parquet" ? [job.port, job.source.file] : [job.port]);
  const [outcome] = await once(worker, "message", { signal }).catch((error: unknown) => {
    worker.unref();
    void worker.terminate();
    throw signal?.aborted ? new Error("decoding it does not end") : error;
  });
  worker.unref();
  endIdleWorker();
  idle = { worker, heapMb, timer: setTimeout(endIdleWorker, IDLE_MS).unref() };
  return outcome;
}

const running = new Set<Promise<unknown>>();

/** A server may read many uploads at once, and must not get a thread and its heap for each. */
async function inTurn<T>(work: () => Promise<T>): Promise<T> {
  while (running.size >= availableParallelism()) await Promise.race(running).catch(() => {});
  const job: Promise<T> = work().finally(() => running.delete(job));
  running.add(job);
  return job;
}

/** Reads the batches one at a time, since a listener would get them all in one pass of the event loop. */
function* receiveBatches(port: MessagePort, rows: number): Generator<RowBatch> {
  for (let received = 0; received < rows; ) {
    const batch: RowBatch | undefined = receiveMessageOnPort(port)?.message;
    if (!batch) throw new Error("some rows did not arrive from the parser's thread");
    received += batch.rows;
    yield batch;
  }
}

/** The tables of a file, each with the name of its sheet if it has one. */
export async function parseInThread(source: TableSource, { budget, rules }: ReadContext, limits = DEFAULT_LIMITS) {
  const { port1: receiver, port2: port } = new MessageChannel();
  try {
    const outcome = await inTurn(() => runJob({ source, budget, rules, port }, limits));
    if ("problem" in outcome) throw new InputFileError(outcome.problem);
    Object.assign(budget.left, outcome.left);
    const tables: [name: string, ParsedInput][] = [];
    for (const { name, rows, notes } of outcome.tables) {
      tables.push([name, { value: await toRecords(receiveBatches(receiver, rows)), notes }]);
    }
    return tables;
  } finally {
    receiver.close();
  }
}

/** For a format that holds one table. */
export async function parseTableInThread(...given: Parameters<typeof parseInThread>): Promise<ParsedInput> {
  const [table] = await parseInThread(...given);
  return table?.[1] as ParsedInput;
}
