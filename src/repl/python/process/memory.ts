import { MemoryLimitError } from "../../../values/errors.js";
import { formatCount } from "../../../values/text.js";
import type { Tenant } from "../../tenant.js";

export interface PythonMemoryLimits {
  /** For the process. */
  readonly memoryBytes: number;
  /** For it and the root's other REPLs together. */
  readonly totalBytes: number;
}

const MEGABYTE = 2 ** 20;
/** Code that starts over the limit may take this much more, so that it can still free something. */
const RECOVERY_BYTES = 16 * MEGABYTE;

/** Up to here the kernel grants allocations, which gives an interrupt time to land before Python's own work fails. */
export const allocationLimit = (limitBytes: number): number => Math.round(limitBytes * 1.125 + 128 * MEGABYTE);

/** Holds the resident memory of a process to its limits, and keeps the root's total up to date. */
export class ResidentMemory {
  #bytes = 0;
  #startBytes = 0;

  constructor(
    private readonly tenant: Tenant,
    private readonly limits: PythonMemoryLimits,
  ) {}

  update(bytes: number): void {
    this.tenant.heldBytes += bytes - this.#bytes;
    this.#bytes = bytes;
  }

  /** Call it as a turn or a call from the host begins. */
  start(): void {
    this.#startBytes = this.#bytes;
  }

  /** The code is to be interrupted. */
  get isOver(): boolean {
    return this.#bytes > Math.max(this.#limitBytes, this.#startBytes + RECOVERY_BYTES);
  }

  /** Code that is over the limit can go on for now, and the kernel will still grant what Python itself needs. */
  get hasRoom(): boolean {
    return this.#bytes < this.#allocationBytes - RECOVERY_BYTES;
  }

  /** The process is to be killed. Memory that other REPLs took later is no reason for that. */
  get isFarOver(): boolean {
    return this.#bytes > this.#allocationBytes + 4 * RECOVERY_BYTES;
  }

  error(): MemoryLimitError {
    const { memoryBytes, totalBytes } = this.limits;
    const limit =
      this.#limitBytes < memoryBytes
        ? `the limit of ${formatCount(Math.round(totalBytes / MEGABYTE))} MB for all the agents of this run`
        : `its memory limit of ${formatCount(Math.round(memoryBytes / MEGABYTE))} MB`;
    return new MemoryLimitError(`The code was stopped at ${limit}. Delete large variables, and work in parts.`);
  }

  get #allocationBytes(): number {
    return allocationLimit(Math.min(this.limits.memoryBytes, this.limits.totalBytes));
  }

  get #limitBytes(): number {
    return Math.min(this.limits.memoryBytes, this.limits.totalBytes - (this.tenant.heldBytes - this.#bytes));
  }
}
