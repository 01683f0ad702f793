import { Engine } from "./engine.js";
import type { Image } from "./image.js";

/** Whoever has an engine. */
export interface Tenant {
  /** Keeps its state as an image and gives its engine back, unless its code is running. */
  park(): boolean;
}

/** Weak, because a REPL that only the host's functions keep alive is never closed. */
export type Lease = WeakRef<Tenant>;

/** Each engine takes a megabyte, milliseconds to make and gigabytes of address space, so few are kept. */
const MAX_SMALL = 32;
/** Memory cannot shrink, so an engine that has grown is of no use to anyone else, and is parked less readily. */
const MAX_GROWN = 256;
const LARGEST_PARKED_BYTES = 16 * 2 ** 20;

/** Engines that have the guest runtime loaded. When too many are in use, those unused for longest are taken back. */
export class Pool {
  readonly #idle: Engine[] = [];
  readonly #small = new Set<Lease>();
  readonly #grown = new Set<Lease>();

  constructor(
    private readonly module: object,
    readonly blank: Image,
  ) {}

  /** Loading an image overwrites the whole heap, so nothing of the last user is left. */
  take(image: Image): Engine {
    if (this.#idle.length === 0 && this.#small.size >= MAX_SMALL) parkOldest(this.#small);
    return (this.#idle.pop() ?? new Engine(this.module)).load(image);
  }

  used(lease: Lease, { heapBytes }: Engine): void {
    this.giveBack(lease);
    if (heapBytes === this.blank.bytes) this.#small.add(lease);
    else if (heapBytes <= LARGEST_PARKED_BYTES && this.#grown.add(lease).size > MAX_GROWN) parkOldest(this.#grown);
  }

  /** The engine must be sound, and nothing may call it again. */
  giveBack(lease: Lease, engine?: Engine): void {
    if (!this.#small.delete(lease)) this.#grown.delete(lease);
    if (!engine) return;
    engine.host = undefined;
    if (engine.heapBytes === this.blank.bytes && this.#idle.length < MAX_SMALL) this.#idle.push(engine);
  }
}

function parkOldest(leases: Set<Lease>): void {
  for (const lease of leases) {
    const tenant = lease.deref();
    if (!tenant) leases.delete(lease);
    else if (tenant.park()) return;
  }
}
