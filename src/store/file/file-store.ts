import { open, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "../../values/errors.js";
import { hashOfId } from "../id-hash.js";
import type { Store } from "../store.js";
import { makeFolder } from "./line-file.js";
import { chunksOf, linesIn, tailOf } from "./lines.js";
import { lock } from "./lock.js";
import { openFileWriter } from "./writer.js";

const MAX_SLUG_CHARS = 40;

/** Held weakly, since a server may have a folder for each user. */
const stores = new Map<string, WeakRef<Store>>();
const collected = new FinalizationRegistry<string>((path) => stores.get(path)?.deref() ?? stores.delete(path));

/** Keeps each id in a file of JSON lines in this folder, which is made on first use. */
export function fileStore(folder: string | URL): Store {
  const given = folder instanceof URL && folder.protocol === "file:" ? fileURLToPath(folder) : folder;
  if (typeof given !== "string" || given === "") throw new UsageError("fileStore needs the path of a folder.");
  const path = resolve(given);
  const known = stores.get(path)?.deref();
  if (known) return known;
  const store = storeIn(path);
  stores.set(path, new WeakRef(store));
  collected.register(store, path);
  return store;
}

/** The slug is only for people; the hash tells ids apart. Stored files have these names, so this never changes. */
function fileNameOf(id: string): string {
  const slug = id
    .replace(/[^A-Za-z0-9]+/g, "-")
    .slice(0, MAX_SLUG_CHARS)
    .replace(/^-|-$/g, "");
  return `${slug.toLowerCase() || "id"}-${hashOfId(id)}.jsonl`;
}

function storeIn(folder: string): Store {
  return {
    name: `in ${folder}`,
    async *read(id) {
      const handle = await open(join(folder, fileNameOf(id))).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== "ENOENT") throw error;
      });
      if (!handle) return;
      try {
        const { size } = await handle.stat();
        // A writer may overwrite a torn last line, but nothing before it.
        const { tornBytes } = await tailOf(handle.fd, size);
        yield* linesIn(chunksOf(handle.fd, size - tornBytes));
      } finally {
        await handle.close();
      }
    },
    async open(id) {
      await makeFolder(folder);
      // The lock goes by the folder, because the file may not exist yet and `replace` gives it another inode.
      const { dev, ino } = await stat(folder, { bigint: true });
      const unlock = await lock(`jaz-ts-store-${dev}-${ino}-${hashOfId(id)}`);
      if (!unlock) return undefined;
      try {
        return await openFileWriter(join(folder, fileNameOf(id)), unlock);
      } catch (error) {
        await unlock();
        throw error;
      }
    },
  };
}
