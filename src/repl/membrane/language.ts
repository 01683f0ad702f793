import type { Wire } from "../channel/wire.js";

/**
 * Where a host object came from, if not from the user. Values read from the object inherit its origin.
 * A service is one of the runtime's own globals, such as `Intl`; time spent in it counts as the agent's.
 * "readonly" is the user's data, reached through a read-only view.
 */
export type ExportOrigin = "service" | "module" | "history" | "readonly";

export type HostFunction = (...args: unknown[]) => unknown;

/** What a message held, besides its values. */
export interface MessageContents {
  /** The copy that was made of each node. */
  copies: readonly object[];
  /** Those of them whose originals cannot be replicas, such as Python's tuples. */
  copyOnly?: ReadonlySet<object>;
  /** The ids of the host objects that it mentions. */
  readonly exportIds: number[];
}

/** The errors that agent code gets for a refused access, worded for its language. */
export interface AccessErrors {
  /** The id is not in the export table. */
  unknownId(): Error;
  /** A property of an opaque handle was read. Returning undefined reports the property as missing instead. */
  opaqueRead(kind: string): Error | undefined;
  /** A handle, function or module was written to. */
  protectedWrite(kind: string, key: string): Error;
  /** The object itself rejected the change, for example because it is frozen. */
  readOnly(key: string, action: "set" | "delete"): Error;
  /** How code copies a list and a record, for the error about read-only data. Default: as JavaScript does. */
  readonly copyExample?: string;
}

/**
 * Everything that the membrane needs to know about a guest language. There is one for JavaScript and one for Python.
 * `Prefetch` is the language's measure of how much of an object's contents to send along with a reference to it.
 */
export interface GuestLanguage<Prefetch> {
  /** Trusted code may hold any host object and change host functions. Hidden properties and handles still apply. */
  readonly isTrusted: boolean;
  readonly errors: AccessErrors;
  /** Whether the `properties` policy leaves this key alone. */
  isExempt(object: object, key: string): boolean;
  /** Supplies export ids. Without it, ids count up from 0 and are reused. */
  nextExportId?(): number;

  // Host values on their way to the guest.
  readonly defaultPrefetch: Prefetch;
  encodePrimitive(value: unknown): Wire;
  /** Returns undefined unless the language has its own type for the value, as for a date. Never given a proxy. */
  encodeCopy(value: object | symbol, prefetch: Prefetch, origin?: ExportOrigin): Wire | undefined;
  /** Encodes a value that has been exported as `id`. */
  encodeReference(value: object | symbol, id: number, prefetch: Prefetch): Wire;
  isError(object: object): object is Error;
  /** The fields to copy along with an error. Without this, the guest reads them through the error's id. */
  errorFields?(error: Error): Wire;

  // Guest values on their way to the host.
  /** Makes the host's proxy for a guest function or object. `details` is the rest of its "own" wire. */
  createProxy(details: readonly Wire[]): object;
  /** Tells the guest that the host no longer holds this import. */
  releaseImport(id: number): void;
  /** Whether an error that the guest threw is the same object when it comes back to the guest. */
  readonly importsErrors: boolean;
  /** Whether a value may cross as another type, as a `Decimal` does, so that a moved element must not be sent back. */
  readonly convertsValues?: boolean;
  /** For a language that compares some keys by value: a text that equal keys share, or undefined for other keys. */
  keyText?(key: unknown): string | undefined;
  /** For a language in which a method keeps its object when it is passed on. */
  bindMethod?(method: HostFunction, self: unknown): HostFunction;
}
