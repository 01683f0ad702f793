// Also runs inside the sandbox, so it imports only types.
import type { Wire } from "../wire.js";

/** The first element of the host's answer to a request. From `ran` on, host code may have changed any object. */
export const STATUS = { pure: 0, ran: 1, threw: 2 } as const;

/**
 * JSON takes most of the time of a small request, so reads and calls with few, simple arguments go without it:
 * `quick(task, mask, id, ...arguments)`. The mask is `get`, or `apply` plus a bit for each argument that is an id.
 */
export const QUICK = { get: 0, apply: 1 << 20, mostArguments: 8 } as const;

/**
 * What stands for a host object in the guest. Records and lists are plain objects and arrays, whose contents the
 * guest may cache. An array is any other kind of array.
 */
export type RefKind = "record" | "list" | "array" | "map" | "set" | "iterator" | "function" | "object" | "symbol";

/** In place of a function's class name: calling it changes none of the user's objects. */
export const PURE_FUNCTION = "pure";

/** A record's keys and values, a short list's elements, or a long list's length. */
export type Contents =
  readonly [keys: readonly string[], values: readonly Wire[]] | readonly [readonly Wire[]] | number;

export type RefWire = readonly ["ref", id: number, kind: RefKind, className: string, contents?: Contents];

/** Records with the same keys, by column. `ids` holds ranges, each as its start and its end. */
export type Rows = readonly [keys: string[], ids: number[], columns: Wire[]];

/** Part of a list. */
export type Page = readonly [length: number, runs: readonly (Rows | readonly [Wire])[]];

/** One object of the guest's data. Its members refer to other nodes by position, so no depth can overflow a stack. */
export type Node =
  | readonly ["array" | "map" | "set", members: Wire[]]
  | readonly ["object", keysAndValues: Wire[]]
  | readonly ["error", keysAndValues: Wire[], type: string, name: string, message: string];

export type Outcome = "done" | "return" | "throw" | "error";
