// What a review needs to know of a cell, in terms of no language. `guest/summary.py` writes the same as JSON.

/** `object` is also whatever a call or a constructor gives. */
export type ValueKind = "list" | "object" | "function" | "string" | "number" | "other";

/** A declaration or an assignment of a variable that has an input's name. */
export interface InputWrite {
  readonly name: string;
  /** `nested` is in a function, a loop or a branch, where the variable may be a local or the write may not happen. */
  readonly form: "declaration" | "assignment" | "nested";
  readonly kind: ValueKind;
  /** The variables from outside the value that it is made from, other than built-ins that hold no data. */
  readonly reads: readonly string[];
  /** Such as `[]`, `0` or `new Map()`. */
  readonly isEmpty: boolean;
  /** Present if the value is written out in full. */
  readonly literal?: unknown;
}

/** One top-level statement. It lists top-level variables only. */
export interface StatementSummary {
  readonly reads: readonly string[];
  readonly writes: readonly string[];
  readonly inputWrites: readonly InputWrite[];
}

/** A top-level function that nothing else in its cell uses. */
export interface UncalledFunction {
  /** Absent for a function expression that stands alone. */
  readonly name?: string;
  /** Its required parameters, each a name or a pattern such as `{ rows, text }`. */
  readonly parameters: readonly string[];
  readonly isAsync: boolean;
  /** Whether the cell ends with it, or exports it as the default. */
  readonly isLast: boolean;
}

export interface CellSummary {
  /** May be empty if no statement writes to an input's name. */
  readonly statements: readonly StatementSummary[];
  readonly uncalled: readonly UncalledFunction[];
}
