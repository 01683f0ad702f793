import { MemoryLimitError } from "../../values/errors.js";
import { formatCount } from "../../values/text.js";
import type { Tenant } from "../tenant.js";

const MEGABYTE = 2 ** 20;
/** However full its root is, a REPL keeps room to receive results and report errors. */
const MIN_ROOM_BYTES = 3 * MEGABYTE;

const weights = new WeakMap<MemoryShare, ArrayBuffer>();
const collected = new FinalizationRegistry<{ tenant: Tenant; held: { bytes: number } }>(({ tenant, held }) => {
  tenant.heldBytes -= held.bytes;
});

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
    collected.register(this, { tenant: this.tenant, held: this.#held });
  }

  /** What the REPL may hold during its next command. */
  nextLimit(): number {
    const left = this.totalBytes - (this.tenant.heldBytes - this.#held.bytes);
    // The previous limit caps the room, or a REPL could gain some with every command.
    const least = Math.min(this.#held.bytes + MIN_ROOM_BYTES, this.#limitBytes);
    this.#limitBytes = Math.min(this.memoryBytes, Math.max(left, least));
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
