import type { QuickJsEngine } from "./engine.js";
import { type HeapSnapshot, packSnapshot } from "./heap-snapshot.js";
import { type EngineHolder, type EnginePool, MAX_PARKABLE_HEAP_BYTES } from "./pool.js";

/** A snapshot on its way to another thread. It has no `heap` if that is the blank one, which every thread has. */
type MovedSnapshot = Omit<HeapSnapshot, "heap"> & { readonly heap?: Uint8Array };

export interface MovedHeap {
  readonly current: MovedSnapshot;
  readonly snapshot: MovedSnapshot;
}

const MEGABYTE = 2 ** 20;

/** Holds one REPL's heap, either in an engine or parked as a snapshot, and also the snapshot to roll back to. */
export class EngineSlot implements EngineHolder {
  /** Whether the engine must not be used again. */
  isDamaged = false;
  #engine: QuickJsEngine | undefined;
  #parked: HeapSnapshot;
  #snapshot: HeapSnapshot;
  #depth = 0;
  /** What the heap held at the snapshot, if that has been measured. */
  #allocatedAtSnapshot: number | undefined;

  constructor(private readonly pool: EnginePool) {
    this.#parked = this.#snapshot = pool.blank;
  }

  get heldBytes(): number {
    return (this.#engine?.heapBytes ?? this.#parked.bytes) - this.pool.blank.bytes;
  }

  get snapshotBytes(): number {
    return this.#snapshot.bytes - this.pool.blank.bytes;
  }

  /** Before a command. If the heap is parked, this loads it into an engine, which may park another. */
  enter(limitBytes: number): QuickJsEngine {
    this.#depth++;
    this.#engine ??= this.pool.take(this.#parked);
    this.#parked = this.pool.blank;
    // A full heap gets a little more room, or the code that would free it could not even be compiled.
    this.#allocatedAtSnapshot ??= this.#engine.allocatedBytes;
    const headroom = Math.min(this.#allocatedAtSnapshot + MEGABYTE, limitBytes + 16 * MEGABYTE);
    this.#engine.c.qjs_set_memory_limit(Math.max(limitBytes, headroom));
    return this.#engine;
  }

  leave(): void {
    this.#depth--;
    if (this.#engine) this.pool.markUsed(this, this.#engine);
  }

  takeSnapshot(): void {
    const { heap } = this.#snapshot;
    // The old copy is overwritten, unless it is shared.
    this.#snapshot = this.#engine?.save(heap === this.pool.blank.heap ? undefined : heap) ?? this.#parked;
    this.#allocatedAtSnapshot = undefined;
  }

  rollBack(): void {
    this.close();
    this.#parked = this.#snapshot;
  }

  park(): boolean {
    if (!this.#engine || this.#depth > 0 || this.isDamaged) return false;
    const { blank } = this.pool;
    this.#parked = packSnapshot(this.#engine.heap, blank);
    if (this.#snapshot.heap !== blank.heap) this.#snapshot = packSnapshot(this.#snapshot.heap, blank);
    this.close();
    return true;
  }

  /** Gives the engine back. */
  close(): void {
    this.pool.release(this, this.isDamaged ? undefined : this.#engine);
    this.#engine = undefined;
    this.isDamaged = false;
  }

  moveOut(): MovedHeap {
    const { blank } = this.pool;
    const moved = (snapshot: HeapSnapshot): MovedSnapshot =>
      snapshot.heap === blank.heap ? { ...snapshot, heap: undefined } : snapshot;
    if (this.heldBytes <= MAX_PARKABLE_HEAP_BYTES) this.park();
    return { current: moved(this.#engine?.save() ?? this.#parked), snapshot: moved(this.#snapshot) };
  }

  moveIn({ current, snapshot }: MovedHeap): void {
    const { heap } = this.pool.blank;
    this.#parked = { ...current, heap: current.heap ?? heap };
    this.#snapshot = { ...snapshot, heap: snapshot.heap ?? heap };
  }
}
