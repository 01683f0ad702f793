import { type BigIntStats, fchmodSync, fstatSync, ftruncateSync, writeSync } from "node:fs";
import { type FileHandle, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { JournalError } from "../errors.js";
import { type FileTail, linesIn } from "./file-lines.js";
import { lock } from "./lock.js";
import type { JournalStore, OpenJournal } from "./store.js";

const PRIVATE = 0o600;
const CHUNK_BYTES = 2 ** 20;

const stamp = ({ dev, ino, size, mtimeNs }: BigIntStats) => [dev, ino, size, mtimeNs].join();

/** A journal in a file. With `fresh`, the file must not exist before this store first opens it. */
export function fileStore(path: string, { fresh }: { fresh: boolean }): JournalStore {
  /** The file's stamp when this store last closed it. If that still matches, the file need not be read again. */
  let closedStamp: string | undefined;
  return {
    name: path,
    async open() {
      const handle = await openFile(path, fresh && closedStamp === undefined);
      try {
        const identity = await handle.stat({ bigint: true });
        if (!identity.isFile()) throw new JournalError(`A journal must be an ordinary file, and ${path} is not.`);
        const release = await lock(identity);
        if (!release) {
          throw new JournalError(
            `The journal ${path} is being written by another process or hook. Wait for that to end, or name another ` +
              "file; runs in one process share a journal by sharing one hook.",
          );
        }
        const stats = fstatSync(handle.fd, { bigint: true });
        const unchanged = stamp(stats) === closedStamp;
        return new JournalFile(handle, { size: Number(stats.size), unchanged }, (closing) => {
          closedStamp = closing;
          return release();
        });
      } catch (error) {
        await handle.close();
        throw error;
      }
    },
  };
}

async function openFile(path: string, mustBeNew: boolean): Promise<FileHandle> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const made = await open(path, "ax+", PRIVATE).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
    if (mustBeNew) throw new JournalError(`${path} exists, and record never overwrites; use resume, or a new path.`);
  });
  if (!made) return open(path, "a+", PRIVATE);
  // A new file survives a crash only if its directory does. Not every system lets a directory be synced.
  await open(dirname(path))
    .then((directory) => directory.sync().finally(() => directory.close()))
    .catch(() => {});
  return made;
}

class JournalFile implements OpenJournal {
  readonly lines: AsyncIterable<string> | undefined;
  readonly #tail: FileTail = { tornBytes: 0, lacksNewline: false };
  #size: number;
  #dirty = false;
  /** Whether all of the file has been read or written by this store, and it ends with a complete line. */
  #intact: boolean;
  #syncing: Promise<void> = Promise.resolve();
  /** The sync that is queued behind the running one. */
  #next: Promise<void> | undefined;

  constructor(
    private readonly handle: FileHandle,
    { size, unchanged }: { size: number; unchanged: boolean },
    private readonly release: (stamp: string) => Promise<void>,
  ) {
    this.#size = size;
    this.#intact = unchanged;
    this.lines = unchanged ? undefined : this.#read();
  }

  async *#read(): AsyncGenerator<string> {
    yield* linesIn(this.#chunks(), this.#tail);
    this.#intact = this.#tail.tornBytes === 0 && !this.#tail.lacksNewline;
  }

  async *#chunks(): AsyncGenerator<Buffer> {
    for (let at = 0; at < this.#size; ) {
      const { buffer, bytesRead } = await this.handle.read({ buffer: Buffer.alloc(CHUNK_BYTES), position: at });
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  /** Writes synchronously, so that the line survives a kill of this process. */
  append(line: string): void {
    const { fd } = this.handle;
    const tail = this.#tail;
    this.#intact = false;
    const { size, nlink } = fstatSync(fd);
    // No resume would find what is written now.
    if (nlink === 0) throw new Error("the file was deleted or replaced");
    // The lock does not reach into other containers or machines.
    if (size !== this.#size) throw new Error("something else has changed the file");
    this.#size -= tail.tornBytes;
    if (tail.tornBytes > 0) ftruncateSync(fd, this.#size);
    if (this.#size === 0) fchmodSync(fd, PRIVATE);
    const bytes = Buffer.from(`${tail.lacksNewline ? "\n" : ""}${line}\n`);
    tail.tornBytes = 0;
    tail.lacksNewline = false;
    for (let at = 0; at < bytes.length; ) at += writeSync(fd, bytes, at);
    this.#size += bytes.length;
    this.#dirty = this.#intact = true;
  }

  /** All callers during one sync share the next sync. */
  flush(): Promise<void> {
    if (!this.#dirty) return this.#syncing;
    this.#dirty = false;
    this.#next ??= this.#syncing.then(() => {
      this.#next = undefined;
      return this.handle.datasync();
    });
    this.#syncing = this.#next;
    return this.#syncing;
  }

  async close(): Promise<void> {
    const synced = await this.flush().then(
      () => true,
      () => false,
    );
    const stats = fstatSync(this.handle.fd, { bigint: true });
    await this.release(synced && this.#intact && Number(stats.size) === this.#size ? stamp(stats) : "");
    await this.handle.close();
  }
}
