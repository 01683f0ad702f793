import { QuickJsEngine } from "./engine.js";
import type { HeapSnapshot } from "./heap-snapshot.js";

export interface EngineHolder {
  /** Saves the heap as a snapshot and releases the engine. Returns false if its code is running. */
  park(): boolean;
}

/** Each engine takes a megabyte, milliseconds to make and gigabytes of address space, so few are kept. */
const MAX_SMALL = 32;
/** Memory cannot shrink, so an engine that has grown cannot be reused, and is parked less readily. */
const MAX_GROWN = 256;
export const MAX_PARKABLE_HEAP_BYTES = 16 * 2 ** 20;

/** Engines that have the guest runtime loaded. When too many are held, the least recently used is parked. */
export class EnginePool {
  readonly #idle: QuickJsEngine[] = [];
  readonly #wiped = new WeakSet<QuickJsEngine>();
  readonly #small = new Set<EngineHolder>();
  readonly #grown = new Set<EngineHolder>();

  constructor(
    private readonly module: object,
    readonly blank: HeapSnapshot,
  ) {}

  /** Loading a snapshot overwrites the whole heap, so nothing of the last user is left. */
  take(snapshot: HeapSnapshot): QuickJsEngine {
    if (this.#idle.length === 0 && this.#small.size >= MAX_SMALL) parkOldest(this.#small);
    const engine = this.#idle.pop() ?? new QuickJsEngine(this.module);
    return this.#wiped.delete(engine) && snapshot === this.blank ? engine : engine.load(snapshot);
  }

  /** Loads the blank heap into the engine that `take` will give next, so that a new REPL need not wait for that. */
  prepareNext(): void {
    const engine = this.#idle.at(-1);
    if (engine && !this.#wiped.has(engine)) this.#wiped.add(engine.load(this.blank));
  }

  markUsed(holder: EngineHolder, { heapBytes }: QuickJsEngine): void {
    this.release(holder);
    if (heapBytes === this.blank.bytes) this.#small.add(holder);
    else if (heapBytes <= MAX_PARKABLE_HEAP_BYTES && this.#grown.add(holder).size > MAX_GROWN) parkOldest(this.#grown);
  }

  /** Ends a hold. An engine that is passed may be reused, so it must be undamaged and never be called again. */
  release(holder: EngineHolder, engine?: QuickJsEngine): void {
    if (!this.#small.delete(holder)) this.#grown.delete(holder);
    if (!engine) return;
    if (engine.heapBytes === this.blank.bytes && this.#idle.length < MAX_SMALL) this.#idle.push(engine);
  }
}

function parkOldest(holders: Set<EngineHolder>): void {
  for (const holder of holders) if (holder.park()) return;
}
