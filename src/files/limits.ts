import { formatCount } from "../values/text.js";
import { InputFileError } from "./errors.js";

export const MB = 2 ** 20;
export const LIMITS = { bytes: 50 * MB, rows: 2_000_000, cells: 10_000_000 };

type Resource = keyof typeof LIMITS;

/** How much of each limit one input has left. The files of a folder share it, and so do the sheets of a workbook. */
export class SizeBudget {
  constructor(
    readonly isShared: boolean,
    readonly left = { ...LIMITS },
  ) {}

  /** Throws if less than `amount` is left. */
  check(resource: Resource, amount: number, when = ""): void {
    if (amount <= this.left[resource]) return;
    const limit = resource === "bytes" ? `${LIMITS.bytes / MB} MB` : `${formatCount(LIMITS[resource])} ${resource}`;
    if (this.isShared) throw new InputFileError(`takes the input over ${limit} in all${when}; pass fewer files`);
    const problem = resource === "bytes" ? `is larger than ${limit}` : `has over ${limit}`;
    throw new InputFileError(`${problem}${when}; split it, or pass a part of it`);
  }

  spend(resource: Resource, amount: number): void {
    this.check(resource, amount);
    this.left[resource] -= amount;
  }

  /** Throws if a file's decompressed size is more than is left. */
  checkDecompressed(bytes: number): void {
    this.check("bytes", bytes, " once decompressed");
  }
}

/** What a parser needs besides the file's contents. */
export interface ReadContext {
  readonly budget: SizeBudget;
  readonly encoding?: string | undefined;
  /** The `INPUT_RULES` to follow. An earlier value is given only for a journal that was recorded under it. */
  readonly rules: number;
}
