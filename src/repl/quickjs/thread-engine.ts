import { performance } from "../../values/real-time.js";
import { MILLISECOND } from "../channel/channel.js";
import { type EngineClient, type EngineSetup, lostOutcome, type SandboxEngine } from "../sandbox/engine.js";
import {
  type EngineCommand,
  type EngineOutcome,
  FRAME,
  type Headed,
  joinHeader,
  splitHeader,
} from "../sandbox/protocol.js";
import type { Computation } from "../tenant.js";
import type { MovedHeap } from "./engine-slot.js";
import type { EngineThread } from "./thread.js";
import { afterUse, freeThread, freeThreadWaitable, threadStartFailure } from "./thread-pool.js";
import { QUICKJS_TRAITS } from "./traits.js";

/** Which thread has a heap. It is a separate object, so that the heap can be freed after its engine is collected. */
interface HeapLocation {
  readonly id: number;
  thread?: EngineThread;
}

/** About how fast a heap moves. Before a move, it waits that long for its own thread, which often becomes free. */
const MOVED_BYTES_PER_MS = 2 ** 20;

function leave(location: HeapLocation, kind: "close" | "moveOut"): void {
  const { id, thread } = location;
  if (!thread) return;
  thread.request({ kind, repl: id });
  location.thread = undefined;
  if (kind === "close") release(thread, id);
}

function release(thread: EngineThread, id: number): void {
  thread.residents.delete(id);
  afterUse(thread);
}

const collected = new FinalizationRegistry<HeapLocation>((location) => leave(location, "close"));
let lastId = 0;

/** A QuickJS heap in a worker thread. When another root occupies that thread, the heap moves to a free one. */
export class ThreadEngine implements SandboxEngine {
  readonly id = ++lastId;
  readonly traits = QUICKJS_TRAITS;
  readonly #location: HeapLocation = { id: this.id };
  readonly snapshots = {
    take: () => this.#location.thread?.request({ kind: "snapshot", repl: this.id }),
    restore: () => this.#location.thread?.request({ kind: "rollBack", repl: this.id }),
  };
  #heldBytes = 0;
  #depth = 0;
  #closed = false;

  constructor(private readonly setup: EngineSetup) {
    collected.register(this, this.#location);
  }

  *prepare(): Computation<void> {
    const { tenant } = this.setup;
    const location = this.#location;
    if (location.thread?.isFreeFor(tenant)) return;
    const moveAt = performance.now() + this.#heldBytes / MOVED_BYTES_PER_MS;
    const waitable = freeThreadWaitable();
    let heap: MovedHeap | undefined;
    while (!this.#closed && !location.thread?.isFreeFor(tenant)) {
      const free = freeThread(tenant);
      const failure = free ? undefined : threadStartFailure(waitable.isBlocked);
      if (failure && (heap || !location.thread)) this.setup.onLost(failure);
      else if (failure) throw new Error(`No thread is free, and none could be started: ${failure}`);
      else if (!free) yield waitable;
      else if (!location.thread) this.#moveIn(free, heap);
      else if (performance.now() < moveAt) yield MILLISECOND;
      else heap = yield* this.#moveOut(location.thread);
    }
  }

  *run(command: EngineCommand, message: string, client: EngineClient): Computation<Headed<EngineOutcome>> {
    const thread = this.#location.thread as EngineThread;
    thread.runs.push(this.setup.tenant);
    this.#depth++;
    try {
      thread.order = client.order();
      thread.send(FRAME.command, joinHeader(command, message));
      for (let reply: string | undefined; !thread.closed; ) {
        yield* client.waitFor(thread, reply);
        const frame = thread.receive();
        if (frame?.kind === FRAME.outcome) {
          const result = splitHeader<EngineOutcome>(frame.body.toString());
          this.#heldBytes = result[0].heldBytes ?? 0;
          return result;
        }
        const served = frame && client.serve(frame.kind, frame.body);
        reply = typeof served === "object" ? yield* served : served;
        thread.order = client.order();
      }
      return lostOutcome("failed", thread.failure);
    } finally {
      this.#depth--;
      thread.runs.pop();
      afterUse(thread);
    }
  }

  close(): void {
    this.#closed = true;
    leave(this.#location, "close");
  }

  onLost(reason: string): void {
    if (this.#depth === 0) this.setup.onLost(reason);
  }

  #moveIn(thread: EngineThread, heap: MovedHeap | undefined): void {
    this.#location.thread = thread;
    thread.residents.set(this.id, new WeakRef(this));
    if (heap) thread.request({ kind: "moveIn", repl: this.id, heap });
  }

  *#moveOut(from: EngineThread): Computation<MovedHeap | undefined> {
    leave(this.#location, "moveOut");
    let heap: MovedHeap | undefined;
    while (!heap && !from.closed) {
      yield MILLISECOND;
      heap = from.takeMovedHeap(this.id);
    }
    release(from, this.id);
    return heap;
  }
}
