import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Store, storedId } from "../store/store.js";
import { UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import { journalInFile } from "./storage/file.js";
import { journalInStore } from "./storage/in-store.js";
import type { JournalStore } from "./storage/store.js";

/** The path of a file, or an id in a store. */
export type JournalLocation = string | URL | { readonly store: Store; readonly id: string };

export interface ResolvedJournal {
  /** Names the journal in error messages. For a file it is the absolute path. */
  readonly name: string;
  readonly awaitsWrites: boolean;
  /** With `fresh`, the journal must not exist yet. */
  storage(options: { fresh: boolean }): JournalStore;
  /** Absent for a file. */
  readonly storedLines?: () => AsyncIterable<string>;
}

/** Resolves the path immediately, so that a later change of working directory does not affect it. */
export function resolveTracePath(owner: string, path: string | URL): string {
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  if (typeof path !== "string" || path === "") throw new UsageError(`${owner} needs the path of a file.`);
  return resolve(path);
}

export function resolveJournal(owner: string, location: JournalLocation): ResolvedJournal {
  if (typeof location !== "object" || location === null || location instanceof URL) {
    const path = resolveTracePath(owner, location);
    return { name: path, awaitsWrites: false, storage: (options) => journalInFile(path, options) };
  }
  if (!("store" in location || "id" in location)) {
    throw new UsageError(`${owner} needs the path of a file, or { store, id }.`);
  }
  checkKeys(`${owner}'s first argument`, location, ["store", "id"]);
  const { store } = location;
  const id = storedId("journal", owner, store, location.id);
  const name = `${JSON.stringify(location.id)} of the store ${store.name}`;
  return {
    name,
    awaitsWrites: true,
    storage: ({ fresh }) => journalInStore(store, id, { name, fresh }),
    storedLines: () => store.read(id),
  };
}
