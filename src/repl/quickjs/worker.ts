// The entry point of an engine thread. It never returns to its event loop, but sleeps in the mailbox.
// The build bundles it as `worker.cjs`.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { collectGarbage } from "../../core/heap.js";
import { threadCpuMs } from "../channel/cpu-time.js";
import { type EngineCommand, FRAME, joinHeader, splitHeader } from "../sandbox/protocol.js";
import { makePool } from "./boot.js";
import { INPUT, Mailbox, WORD } from "./mailbox.js";
import { type HeapRequest, QuickJsRunner, type RunnerHost } from "./runner.js";

export interface ThreadData {
  readonly memory: SharedArrayBuffer;
  readonly framePort: MessagePort;
  /** Brings each `HeapRequest`, and takes moved heaps back. */
  readonly heapPort: MessagePort;
}

/** An idle thread would keep a dropped heap for ever, so this much garbage is collected at once. */
const MAX_GARBAGE_BYTES = 32 * 2 ** 20;

/**
 * A loop that starts before V8 has optimized the interpreter runs three times slower to its end. So a new thread that
 * is left waiting, as it is for a real model, has that done meanwhile.
 */
const OPTIMIZE = { afterIdleMs: 200, steps: 50_000 };

const { memory, framePort, heapPort } = workerData as ThreadData;
const mailbox = new Mailbox("thread", memory, framePort);
const { words, clock } = mailbox;
let runner: QuickJsRunner;
let garbageBytes = 0;
let countedUntil = 0;

function countCpu(): void {
  const now = threadCpuMs();
  clock[0] = (clock[0] as number) + now - countedUntil;
  countedUntil = now;
}

function send(kind: string, text: string): void {
  countCpu();
  mailbox.send(kind, text);
  if (Atomics.exchange(words, WORD.wantsMessage, 0)) parentPort?.postMessage(0);
}

/** Also runs in the middle of a command, which is safe since the requests are about other heaps. */
function handleHeapRequests(): void {
  if (!mailbox.take(INPUT.heapRequest)) return;
  for (let next = receiveMessageOnPort(heapPort); next; next = receiveMessageOnPort(heapPort)) {
    const request = next.message as HeapRequest;
    const { moved, droppedBytes } = runner.handle(request);
    garbageBytes += droppedBytes;
    if (!moved) continue;
    const buffers = [moved.current, moved.snapshot].flatMap(({ heap }) => (heap ? [heap.buffer as ArrayBuffer] : []));
    heapPort.postMessage([request.repl, moved], [...new Set(buffers)]);
  }
  if (garbageBytes > MAX_GARBAGE_BYTES) {
    garbageBytes = 0;
    collectGarbage();
  }
  countedUntil = threadCpuMs();
}

const host: RunnerHost = {
  onStart() {
    countedUntil = threadCpuMs();
  },
  exchange(kind, text) {
    send(kind, text);
    return nextReply();
  },
  order() {
    countCpu();
    handleHeapRequests();
    return Atomics.load(words, WORD.order);
  },
};

/** Runs the commands that come before the reply. At the top level, no reply ever comes. */
function nextReply(): string {
  for (;;) {
    const frame = mailbox.receive();
    const text = frame?.body.toString() ?? "";
    // After the frame is taken, so that a request which was sent before a command is handled before it.
    handleHeapRequests();
    if (!frame) {
      mailbox.block(Infinity);
      continue;
    }
    countedUntil = threadCpuMs();
    if (frame.kind === FRAME.reply) return text;
    const [outcome, answer] = runner.run(...splitHeader<EngineCommand>(text), host);
    send(FRAME.outcome, joinHeader(outcome, answer));
  }
}

void makePool().then((pool) => {
  runner = new QuickJsRunner(pool);
  runner.warmUp(1);
  Atomics.store(words, WORD.isReady, 1);
  parentPort?.postMessage(0);
  if (!mailbox.block(OPTIMIZE.afterIdleMs)) runner.warmUp(OPTIMIZE.steps);
  nextReply();
});
