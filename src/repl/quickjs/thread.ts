import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from "node:worker_threads";
import { messageOf } from "../../values/errors.js";
import { clearTimeout, setImmediate, setTimeout } from "../../values/real-time.js";
import type { ChannelFrame, GuestChannel } from "../channel/channel.js";
import type { Tenant } from "../tenant.js";
import type { MovedHeap } from "./engine-slot.js";
import { createSharedMemory, INPUT, Mailbox, WORD } from "./mailbox.js";
import type { HeapRequest } from "./runner.js";
import type { ThreadData } from "./worker.js";

interface ThreadListener {
  /** A thread has started or died. */
  onChange(thread: EngineThread): void;
  /** A command has outlasted its slice. */
  onLongRun(): void;
}

/** The host's end of a worker thread that runs QuickJS. It keeps the process alive only during `wait`. */
export class EngineThread implements GuestChannel {
  closed = false;
  /** Why it died. */
  failure = "its thread ended";
  /** The tenant of each command in progress, innermost last. */
  readonly runs: Tenant[] = [];
  /** The REPLs whose heaps live here, by id. Weak, because a REPL that the host's functions keep is never closed. */
  readonly residents = new Map<number, WeakRef<{ onLost(reason: string): void }>>();
  readonly #worker: Worker;
  readonly #mailbox: Mailbox;
  readonly #heapPort: MessagePort;
  readonly #movedHeaps = new Map<number, MovedHeap>();
  #wake: (() => void) | undefined;
  #cpuMs = 0;

  constructor(private readonly listener: ThreadListener) {
    const [frames, heaps] = [new MessageChannel(), new MessageChannel()];
    const workerData: ThreadData = { memory: createSharedMemory(), framePort: frames.port2, heapPort: heaps.port2 };
    this.#mailbox = new Mailbox("host", workerData.memory, frames.port1);
    this.#heapPort = heaps.port1;
    const { TZ } = process.env;
    // The host's flags and loaders are not for this thread, and its output is not connected to the host's.
    const isolated = { execArgv: [], env: TZ === undefined ? {} : { TZ }, stdout: true, stderr: true };
    const transferList = [frames.port2, heaps.port2];
    this.#worker = new Worker(new URL("worker.cjs", import.meta.url), { ...isolated, workerData, transferList })
      .once("message", () => listener.onChange(this))
      .on("message", () => this.#wake?.())
      .on("error", (error) => this.close(messageOf(error)))
      .on("exit", () => this.close());
    this.#worker.unref();
  }

  get isReady(): boolean {
    return !this.closed && Atomics.load(this.#mailbox.words, WORD.isReady) === 1;
  }

  /** A busy thread can take a nested command only while it waits for a reply that the asking code holds up. */
  isFreeFor(tenant: Tenant): boolean {
    const innermost = this.runs.at(-1);
    return this.isReady && (!innermost || innermost === tenant || innermost.isOnStack);
  }

  set order(order: number) {
    Atomics.store(this.#mailbox.words, WORD.order, order);
  }

  send(kind: string, text: string): void {
    this.#mailbox.send(kind, text);
  }

  receive(): ChannelFrame | undefined {
    return this.#mailbox.receive();
  }

  takeCpuMs(): number {
    const before = this.#cpuMs;
    this.#cpuMs = this.#mailbox.clock[0] as number;
    return this.#cpuMs - before;
  }

  block(ms: number): boolean {
    return this.closed || this.#mailbox.block(ms);
  }

  wait(ms: number): Promise<void> {
    this.listener.onLongRun();
    return new Promise((resolve) => {
      Atomics.store(this.#mailbox.words, WORD.wantsMessage, 1);
      if (this.closed || this.#mailbox.hasInput) return setImmediate(resolve);
      const wake = () => {
        clearTimeout(timer);
        if (this.#wake === wake) this.#wake = undefined;
        setImmediate(resolve);
      };
      const timer = setTimeout(wake, ms);
      this.#wake = wake;
    });
  }

  /** The thread handles it even in the middle of another REPL's code. */
  request(request: HeapRequest): void {
    const snapshots = request.kind === "moveIn" ? [request.heap.current, request.heap.snapshot] : [];
    const buffers = snapshots.flatMap(({ heap }) => (heap ? [heap.buffer as ArrayBuffer] : []));
    this.#heapPort.postMessage(request, [...new Set(buffers)]);
    this.#mailbox.announce(INPUT.heapRequest);
  }

  /** The answer to "moveOut", once it has come. */
  takeMovedHeap(repl: number): MovedHeap | undefined {
    for (let next = receiveMessageOnPort(this.#heapPort); next; next = receiveMessageOnPort(this.#heapPort)) {
      this.#movedHeaps.set(...(next.message as [number, MovedHeap]));
    }
    const heap = this.#movedHeaps.get(repl);
    this.#movedHeaps.delete(repl);
    return heap;
  }

  close(failure = this.failure): void {
    if (this.closed) return;
    this.closed = true;
    this.failure = failure;
    void this.#worker.terminate();
    for (const resident of this.residents.values()) resident.deref()?.onLost(failure);
    this.#wake?.();
    this.listener.onChange(this);
  }
}
