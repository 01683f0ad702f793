// The messages between the host and a guest. This file also runs inside the sandbox, so it imports only types.
import type { Wire } from "./wire.js";

/** One object of a guest's data. Members refer to other nodes by position, so no depth can overflow a stack. */
export type DataNode =
  | readonly ["array" | "map" | "set", members: Wire[], isCopyOnly?: true]
  | readonly ["object", keysAndValues: Wire[], isCopyOnly?: true]
  | readonly ["leaf", none: [], dateOrRegExpOrBytes: Wire]
  | readonly ["error", keysAndValues: Wire[], type: string, name: string, message: string, importId?: number];

/** Values as every guest sends them: one wire for each, and the nodes that the wires refer to. */
export type EncodedValues = readonly [nodes: readonly DataNode[], wires: readonly Wire[]];

/** The methods of arrays, maps and sets that keep their arguments, which then become replicas. */
export const STORING_METHOD = /^(push|unshift|splice|set|add)$/;

/** A `Patch` from the host. */
export type PatchWire = readonly [removed: Wire[], entries: Wire[], length: number | null];

/**
 * What the host tells a guest about its replicas:
 * - `stored`: the nodes of this request are now replicas, with these ids
 * - `patch`, `reset`, `time`: a replica has changed; all that it holds; the time of one of the host's dates
 * - `pending`: this request is a call that goes on, and the guest is to keep its nodes under this number
 * - `called`: a call has ended, this one if the number is 0. Some of its nodes, by position, become replicas, and some
 *   take patches, in which `["argument", position]` is one of those nodes.
 *
 * In the patch of a Python list, `["element", index]` is what was at that index before.
 */
export type ReplicaUpdate =
  | readonly ["stored", ids: readonly (number | null)[]]
  | readonly ["patch", id: number, patch: PatchWire]
  | readonly ["reset", id: number, contents: Wire]
  | readonly ["time", id: number, time: string]
  | readonly ["pending", call: number]
  | readonly [
      "called",
      call: number,
      adopted: [position: number, id: number][],
      changed: [position: number, patch: PatchWire][],
    ];

export type ReplicaUpdates = readonly [version: number, updates: readonly ReplicaUpdate[]];

// The rest is for JavaScript guests only.

/** The two ways in which the guest makes requests. Only text and numbers cross, so no host object can. */
export interface RequestChannel {
  /** Takes `[operation, taskId, EncodedValues, hasSynced?]` and returns `[status, answer, updates?]`, as JSON. */
  ask(request: string): string;
  /** See `QUICK`. After null, `ask("")` returns the reply, or "" if the request must be made again through `ask`. */
  quick(args: readonly (string | number | undefined)[]): string | number | boolean | undefined | null;
}

/**
 * The status of a reply. Unless it is `cachesValid`, the user's code may have run and changed any object. `syncFirst`
 * says that the request would run such code, so the guest is to send its patches and then ask again.
 */
export const STATUS = { cachesValid: 0, cachesStale: 1, threw: 2, syncFirst: 3 } as const;

/**
 * JSON takes most of the time of a small request, so reads and calls with few, simple arguments go without it:
 * `quick(task, mask, id, ...arguments)`. The mask is `get`, or `apply` plus a bit for each argument that is an id.
 */
export const QUICK = { get: 0, apply: 1 << 20, maxArguments: 8 } as const;

/**
 * Which kind of proxy the guest makes for a host object. A "record" is a plain object and a "list" a plain array, and
 * the guest may cache their contents. An "array" is a subclass of `Array` or a proxy for one.
 */
export type RefKind = "record" | "list" | "array" | "map" | "set" | "iterator" | "function" | "object" | "symbol";

/** In place of a function's class name: calling it changes none of the user's objects. */
export const PURE_FUNCTION = "pure";

/** A record's keys and values, a short list's elements, or a long list's length. */
export type PrefetchedContents =
  readonly [keys: readonly string[], values: readonly Wire[]] | readonly [readonly Wire[]] | number;

export type RefWire = readonly ["ref", id: number, kind: RefKind, className: string, contents?: PrefetchedContents];

/** In place of a class name: the object is read-only data, which does not change. */
export const READONLY_DATA = "read-only";

/** Records with the same keys, by column. `idRanges` holds their export ids as pairs of a start and an end. */
export type RowRun = readonly [kind: "rows" | "frozen", idRanges: number[], keys: string[], columns: Wire[]];

/** Consecutive values: records with their fields, records that the guest has, or a column of anything else. */
export type ValueRun = RowRun | readonly ["known", idRanges: number[]] | readonly ["values", column: Wire];

/** The guest quotes `version` in its next request for runs, once it has taken in all of these. */
export type ValueRuns = readonly [version: number, runs: readonly ValueRun[]];

/** The length of a list, and some consecutive elements. */
export type ListPage = readonly [length: number, elements: ValueRuns];

/** Some entries of a map or a set: `count` keys, and then their values if those were asked for. */
export type EntryBatch = readonly [count: number, members: ValueRuns];

/** How many consecutive export ids make a block, whose rows are checked for changes together. */
export const BLOCK_IDS = 256;
export const MAX_BLOCKS_PER_CHECK = 8;
export const MAX_PAGE_ROWS = 2048;

/** The rows of some blocks that are new or have changed. It does not vouch for the objects whose ids are in `left`. */
export type BlockUpdate = readonly ["blocks", blocks: number[], left: number[], changed: ValueRuns];

/** The arguments of the guest's "finish" request. */
export interface CellEnding {
  /** The cell ran to its end, returned, gave up with a top-level `throw new …`, or failed. */
  readonly outcome: "done" | "return" | "throw" | "error";
  readonly value: unknown;
  readonly stack: string;
  readonly statement: number | undefined;
}
