import { collectGarbage } from "../../core/heap.js";
import { MemoryLimitError } from "../../values/errors.js";
import { cached } from "../../values/once.js";
import { formatCount } from "../../values/text.js";
import type { Tenant } from "../tenant.js";

const MEGABYTE = 2 ** 20;
/** However full its root is, a REPL keeps room to receive results and report errors. */
const MIN_ROOM_BYTES = 3 * MEGABYTE;

/** A collection blocks the host, so one is forced only when it might free this share of the total. */
const MIN_RECLAIMED_SHARE = 1 / 8;

/** The part of a REPL that has outlived its invoke. It counts until that REPL is garbage. */
interface EndedShare {
  readonly tenant: Tenant;
  readonly share: WeakRef<MemoryShare>;
  readonly held: { bytes: number };
}

/** For each root: its ended shares, and the bytes of those that have ended since the latest forced collection. */
const endedShares = new WeakMap<Tenant, { readonly all: Set<EndedShare>; uncheckedBytes: number }>();
const weights = new WeakMap<MemoryShare, ArrayBuffer>();
const collected = new FinalizationRegistry(giveBack);

function giveBack(ended: EndedShare): void {
  if (endedShares.get(ended.tenant)?.all.delete(ended)) ended.tenant.heldBytes -= ended.held.bytes;
}

/** One REPL's part of the memory that the REPLs of its root may hold together. */
export class MemoryShare {
  readonly #held = { bytes: 0 };
  #limitBytes: number;

  constructor(
    private readonly tenant: Tenant,
    readonly memoryBytes: number,
    private readonly totalBytes: number,
  ) {
    this.#limitBytes = memoryBytes;
  }

  get heldBytes(): number {
    return this.#held.bytes;
  }

  set heldBytes(bytes: number) {
    this.tenant.heldBytes += bytes - this.#held.bytes;
    this.#held.bytes = bytes;
  }

  /**
   * The heap now lasts until the REPL is garbage collected. It lies outside the host's thread, so a buffer of its size
   * tells the collector what there is to gain. The buffer is never touched, and so takes no memory.
   */
  outliveInvoke(extraBytes: number): void {
    const bytes = this.#held.bytes + extraBytes;
    if (bytes >= MEGABYTE) weights.set(this, new ArrayBuffer(bytes));
    const ended = { tenant: this.tenant, share: new WeakRef(this), held: this.#held };
    const shares = cached(endedShares, this.tenant, () => ({ all: new Set<EndedShare>(), uncheckedBytes: 0 }));
    shares.all.add(ended);
    shares.uncheckedBytes += this.#held.bytes;
    collected.register(this, ended);
  }

  /** If the total would hold this REPL back, first discounts the ended ones that nothing can call any more. */
  reclaim(): void {
    const shares = endedShares.get(this.tenant);
    if (!shares || shares.uncheckedBytes < MIN_RECLAIMED_SHARE * this.totalBytes) return;
    if (this.#leftBytes >= this.memoryBytes) return;
    shares.uncheckedBytes = 0;
    collectGarbage();
    for (const ended of shares.all) if (!ended.share.deref()) giveBack(ended);
  }

  get #leftBytes(): number {
    return this.totalBytes - (this.tenant.heldBytes - this.#held.bytes);
  }

  /** What the REPL may hold during its next command. */
  nextLimit(): number {
    // The previous limit caps the room, or a REPL could gain some with every command.
    const minBytes = Math.min(this.#held.bytes + MIN_ROOM_BYTES, this.#limitBytes);
    this.#limitBytes = Math.min(this.memoryBytes, Math.max(this.#leftBytes, minBytes));
    return this.#limitBytes;
  }

  error(): MemoryLimitError {
    const megabytes = (bytes: number) => `${formatCount(bytes / MEGABYTE)} MB`;
    return new MemoryLimitError(
      this.#limitBytes < this.memoryBytes
        ? `The code was stopped, because all invokes of this run together may hold only ${megabytes(this.totalBytes)}.`
        : `The code was stopped at its memory limit of ${megabytes(this.memoryBytes)}.`,
    );
  }
}
