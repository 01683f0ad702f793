import { type BigIntStats, fchmodSync, fdatasync, fstatSync, ftruncateSync, writeSync } from "node:fs";
import { mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { promisify } from "node:util";
import type { FileTail } from "./lines.js";

export const PRIVATE_FILE = 0o600;
const PRIVATE_FOLDER = 0o700;

export const FILE_GONE = "the file was deleted or replaced";
export const FILE_CHANGED = "something else has changed the file";

/** Differs once a file has been written to or replaced. */
export const stampOf = ({ dev, ino, size, mtimeNs }: BigIntStats): string => [dev, ino, size, mtimeNs].join();

/** A new name survives a crash only if its folder is synced. Not every system lets a folder be synced. */
export const syncFolder = (path: string): Promise<void> =>
  open(path)
    .then((folder) => folder.sync().finally(() => folder.close()))
    .catch(() => {});

/** Makes a folder and its missing parents, private to their owner. */
export async function makeFolder(path: string): Promise<void> {
  const first = await mkdir(path, { recursive: true, mode: PRIVATE_FOLDER });
  for (let made = path; first && made.length >= first.length; made = dirname(made)) await syncFolder(dirname(made));
}

/** Appends lines to a file that is open for appending. The caller holds its lock, and closes it. */
export class LineFile {
  #size: number;
  #dirty = false;
  #syncing: Promise<void> = Promise.resolve();
  /** The sync that is queued behind the running one. */
  #next: Promise<void> | undefined;

  /** `tail` must be filled in before the first `append`. */
  constructor(
    readonly fd: number,
    size: number,
    private readonly tail: FileTail,
  ) {
    this.#size = size;
  }

  /** The size that the file has unless something else wrote to it, or a write failed. */
  get size(): number {
    return this.#size;
  }

  /** The file's stamp, or undefined if it has another size than this writer left it with. */
  stamp(): string | undefined {
    const stats = fstatSync(this.fd, { bigint: true });
    return Number(stats.size) === this.#size ? stampOf(stats) : undefined;
  }

  /** Writes synchronously, so that the line survives a kill of this process. */
  append(line: string): void {
    const { fd, tail } = this;
    const { size, nlink } = fstatSync(fd);
    // No reader would find what is written now.
    if (nlink === 0) throw new Error(FILE_GONE);
    // The lock does not reach into other containers or machines.
    if (size !== this.#size) throw new Error(FILE_CHANGED);
    this.#size -= tail.tornBytes;
    if (tail.tornBytes > 0) ftruncateSync(fd, this.#size);
    if (this.#size === 0) fchmodSync(fd, PRIVATE_FILE);
    const bytes = Buffer.from(`${tail.lacksNewline ? "\n" : ""}${line}\n`);
    tail.tornBytes = 0;
    tail.lacksNewline = false;
    for (let at = 0; at < bytes.length; ) at += writeSync(fd, bytes, at);
    this.#size += bytes.length;
    this.#dirty = true;
  }

  /** All callers during one sync share the next sync. */
  flush(): Promise<void> {
    if (!this.#dirty) return this.#syncing;
    this.#dirty = false;
    this.#next ??= this.#syncing.then(() => {
      this.#next = undefined;
      return promisify(fdatasync)(this.fd);
    });
    this.#syncing = this.#next;
    return this.#syncing;
  }
}
