import type { Engine, EngineHost } from "./engine.js";
import { type Image, packImage } from "./image.js";
import type { Lease, Pool, Tenant } from "./pool.js";

interface Parked {
  readonly image: Image;
  readonly hasJobs: boolean;
}

/** Where the state of one REPL is: in an engine, or parked as an image. It also keeps the snapshot to go back to. */
export class Seat implements Tenant {
  readonly #lease: Lease = new WeakRef(this);
  #engine: Engine | undefined;
  #parked: Parked | undefined;
  #snapshot: Image;

  constructor(
    private readonly pool: Pool,
    private readonly host: EngineHost,
    private readonly isRunning: () => boolean,
  ) {
    this.#snapshot = pool.blank;
  }

  /** Undefined once it is closed. */
  get engine(): Engine | undefined {
    if (this.#parked) this.#load(this.#parked.image);
    return this.#engine;
  }

  get hasJobs(): boolean {
    return this.#parked?.hasJobs ?? this.#engine?.hasJobs ?? false;
  }

  used(): void {
    if (this.#engine) this.pool.used(this.#lease, this.#engine);
  }

  takeSnapshot(): void {
    const spare = this.#snapshot.heap === this.pool.blank.heap ? undefined : this.#snapshot.heap;
    this.#snapshot = this.#parked?.image ?? (this.#engine as Engine).save(spare);
  }

  /** Takes another engine, in the state of the snapshot. The one before may be broken. */
  restore(): Engine {
    this.pool.giveBack(this.#lease);
    this.#engine = undefined;
    return this.#load(this.#snapshot);
  }

  park(): boolean {
    const { blank } = this.pool;
    if (!this.#engine || this.isRunning()) return false;
    const parked = { image: packImage(this.#engine.heap, blank), hasJobs: this.#engine.hasJobs };
    if (this.#snapshot.heap !== blank.heap) this.#snapshot = packImage(this.#snapshot.heap, blank);
    this.close();
    this.#parked = parked;
    return true;
  }

  close(): void {
    this.pool.giveBack(this.#lease, this.isRunning() ? undefined : this.#engine);
    this.#engine = this.#parked = undefined;
  }

  #load(image: Image): Engine {
    const engine = this.pool.take(image);
    engine.host = this.host;
    this.#engine = engine;
    this.#parked = undefined;
    this.used();
    return engine;
  }
}
