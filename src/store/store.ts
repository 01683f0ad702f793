import { shareErrorClasses } from "../values/error-classes.js";
import { FatalError, messageOf, UsageError } from "../values/errors.js";

/** Keeps a list of lines under each id. A line is a JSON text with no line break, and an id is any string. */
export interface Store {
  /** Names the store in error messages, so it must hold no password. */
  readonly name: string;
  /** The lines as they were at one moment, oldest first, and none for an unknown id. It needs no writer. */
  read(id: string): AsyncIterable<string>;
  /** Makes the caller the only writer of the id until `close`. Gives undefined, without waiting, if another is. */
  open(id: string): Promise<StoreWriter | undefined>;
}

/** Once a write has failed, or another writer has taken the id, it writes nothing more. */
export interface StoreWriter {
  /** The same in a later writer only if the lines have not changed since. It lets a journal skip reading them again. */
  readonly revision?: string;
  /** Begins to add a line. A failure is thrown here or by the next `flush`. */
  append(line: string): void;
  /** Resolves once every line appended so far would survive a crash. */
  flush(): Promise<void>;
  /** Puts these in place of all the lines, wholly or not at all. With none, nothing is left of the id. */
  replace(lines: readonly string[]): Promise<void>;
  /** Flushes what it can and gives up the id. It never rejects. */
  close(): Promise<void>;
}

/** A store cannot be read or written, or holds something that this release cannot read. */
export class StoreError extends FatalError {
  override name = "StoreError";
}

shareErrorClasses({ StoreError });

export function storeFailure(store: Store, cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  const fix = "Nothing more was done; try again once that is mended.";
  return new StoreError(`The store ${store.name} failed: ${messageOf(cause)}. ${fix}`, { cause });
}

/** Where one record is kept. */
export interface RecordAddress {
  readonly store: Store;
  readonly id: string;
}

/** Names a record at the start of an error message. */
export const recordName = ({ store, id }: RecordAddress): string =>
  `The record ${JSON.stringify(id)} of the store ${store.name}`;

/** Throws if a later release wrote the record. */
export function checkRecordVersion(address: RecordAddress, version: number, latestKnown: number): void {
  if (version <= latestKnown) return;
  const known = `this release reads up to version ${latestKnown}`;
  throw new StoreError(`${recordName(address)} has version ${version}, and ${known}; upgrade jaz-ts.`);
}

export const MAX_ID_CHARS = 256;

export function checkStore(owner: string, store: unknown): void {
  if (typeof (store as Store)?.open !== "function" || typeof (store as Store).read !== "function") {
    throw new UsageError(`${owner}'s store must be a Store, such as fileStore(folder) from "jaz-ts/store".`);
  }
}

/** Checks a user's store and id. The kind is part of the result, so that a journal and a budget can have one name. */
export function storedId(kind: string, owner: string, store: unknown, id: unknown, option = "id"): string {
  checkStore(owner, store);
  if (typeof id !== "string" || id === "" || id.length > MAX_ID_CHARS) {
    throw new UsageError(`${owner}'s ${option} must be a string of 1 to ${MAX_ID_CHARS} characters.`);
  }
  return `${kind}/${id}`;
}

/** Rejects only with a `StoreError`. */
export async function readLines(store: Store, id: string): Promise<string[]> {
  const lines: string[] = [];
  try {
    for await (const line of store.read(id)) lines.push(line);
  } catch (cause) {
    throw storeFailure(store, cause);
  }
  return lines;
}
