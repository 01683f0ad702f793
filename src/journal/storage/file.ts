import { type BigIntStats, fchmodSync, fstatSync, ftruncateSync, writeSync } from "node:fs";
import { type FileHandle, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { JournalError } from "../errors.js";
import { linesIn, type Tail } from "./file-lines.js";
import { lock } from "./lock.js";
import type { JournalStore, OpenJournal } from "./store.js";

const PRIVATE = 0o600;
const CHUNK_BYTES = 2 ** 20;

const stamp = ({ dev, ino, size, mtimeNs }: BigIntStats) => [dev, ino, size, mtimeNs].join();

/** A journal in a file. With `fresh`, it must be a file that this store makes. */
export function fileStore(path: string, { fresh }: { fresh: boolean }): JournalStore {
  /** The file as this store last closed it. */
  let left: string | undefined;
  return {
    name: path,
    async open() {
      const handle = await openFile(path, fresh && left === undefined);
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
        const known = stamp(stats) === left;
        return new JournalFile(handle, { size: Number(stats.size), known }, (closing) => {
          left = closing;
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
  readonly #tail: Tail = { tornBytes: 0, unended: false };
  #size: number;
  #dirty = false;
  /** Whether all of the file has been read or written here, and it ends with a whole line. */
  #sound: boolean;
  #syncing: Promise<void> = Promise.resolve();
  /** A sync that waits for the one before it. */
  #next: Promise<void> | undefined;

  constructor(
    private readonly handle: FileHandle,
    { size, known }: { size: number; known: boolean },
    private readonly release: (stamp: string) => Promise<void>,
  ) {
    this.#size = size;
    this.#sound = known;
    this.lines = known ? undefined : this.#read();
  }

  async *#read(): AsyncGenerator<string> {
    yield* linesIn(this.#chunks(), this.#tail);
    this.#sound = this.#tail.tornBytes === 0 && !this.#tail.unended;
  }

  async *#chunks(): AsyncGenerator<Buffer> {
    for (let at = 0; at < this.#size; ) {
      const { buffer, bytesRead } = await this.handle.read({ buffer: Buffer.alloc(CHUNK_BYTES), position: at });
      if (bytesRead === 0) return;
      at += bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
  }

  /** It writes at once, so that the line survives a kill of this process. */
  append(line: string): void {
    const { fd } = this.handle;
    const tail = this.#tail;
    this.#sound = false;
    const { size, nlink } = fstatSync(fd);
    // No resume would find what is written now.
    if (nlink === 0) throw new Error("the file was deleted or replaced");
    // The lock does not reach into other containers or machines.
    if (size !== this.#size) throw new Error("something else has changed the file");
    this.#size -= tail.tornBytes;
    if (tail.tornBytes > 0) ftruncateSync(fd, this.#size);
    if (this.#size === 0) fchmodSync(fd, PRIVATE);
    const bytes = Buffer.from(`${tail.unended ? "\n" : ""}${line}\n`);
    Object.assign(tail, { tornBytes: 0, unended: false });
    for (let at = 0; at < bytes.length; ) at += writeSync(fd, bytes, at);
    this.#size += bytes.length;
    this.#dirty = this.#sound = true;
  }

  /** All who ask during one sync share the next. */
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
    await this.release(synced && this.#sound && Number(stats.size) === this.#size ? stamp(stats) : "");
    await this.handle.close();
  }
}
