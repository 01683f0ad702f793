import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileStore } from "../store/file/file-store.js";
import { checkStore, type Store } from "../store/store.js";
import { UsageError } from "../values/errors.js";
import { importUserModule } from "./user-module.js";

/** The exports of a user's module. A folder counts as a module that exports its `fileStore` as `store`. */
export async function loadStoreSource(source: string): Promise<{ store?: Store }> {
  const path = resolve(source);
  const entry = statSync(path, { throwIfNoEntry: false });
  if (!entry) throw new UsageError(`There is no folder or module at ${path}.`);
  if (entry.isDirectory()) return { store: fileStore(path) };
  const module: { store?: Store } = await importUserModule(source);
  if (module.store !== undefined) checkStore(source, module.store);
  return module;
}
