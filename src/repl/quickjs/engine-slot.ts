import type { EngineHost, QuickJsEngine } from "./engine.js";
import { type HeapSnapshot, packSnapshot } from "./heap-snapshot.js";
import type { EngineHolder, EngineLease, EnginePool } from "./pool.js";

interface ParkedHeap {
  readonly snapshot: HeapSnapshot;
  readonly hasJobs: boolean;
}

/** Holds one REPL's heap, either in an engine or parked as a snapshot, and also the snapshot to roll back to. */
export class EngineSlot implements EngineHolder {
  readonly #lease: EngineLease = new WeakRef(this);
  #engine: QuickJsEngine | undefined;
  #parked: ParkedHeap | undefined;
  #snapshot: HeapSnapshot;

  constructor(
    private readonly pool: EnginePool,
    private readonly host: EngineHost,
    private readonly isRunning: () => boolean,
  ) {
    this.#snapshot = pool.blank;
  }

  /** If the heap is parked, reading this loads it into an engine, which may park another. Undefined once closed. */
  get engine(): QuickJsEngine | undefined {
    if (this.#parked) this.#load(this.#parked.snapshot);
    return this.#engine;
  }

  get hasJobs(): boolean {
    return this.#parked?.hasJobs ?? this.#engine?.hasJobs ?? false;
  }

  markUsed(): void {
    if (this.#engine) this.pool.markUsed(this.#lease, this.#engine);
  }

  takeSnapshot(): void {
    const spare = this.#snapshot.heap === this.pool.blank.heap ? undefined : this.#snapshot.heap;
    this.#snapshot = this.#parked?.snapshot ?? (this.#engine as QuickJsEngine).save(spare);
  }

  /** Loads the snapshot into another engine. The previous engine is discarded, since it may be broken. */
  restore(): QuickJsEngine {
    this.pool.release(this.#lease);
    this.#engine = undefined;
    return this.#load(this.#snapshot);
  }

  park(): boolean {
    const { blank } = this.pool;
    if (!this.#engine || this.isRunning()) return false;
    const parked = { snapshot: packSnapshot(this.#engine.heap, blank), hasJobs: this.#engine.hasJobs };
    if (this.#snapshot.heap !== blank.heap) this.#snapshot = packSnapshot(this.#snapshot.heap, blank);
    // Gives the engine back. The slot stays usable, because it has a parked heap.
    this.close();
    this.#parked = parked;
    return true;
  }

  close(): void {
    this.pool.release(this.#lease, this.isRunning() ? undefined : this.#engine);
    this.#engine = this.#parked = undefined;
  }

  #load(snapshot: HeapSnapshot): QuickJsEngine {
    const engine = this.pool.take(snapshot);
    engine.host = this.host;
    this.#engine = engine;
    this.#parked = undefined;
    this.markUsed();
    return engine;
  }
}
