import {
  closeSync,
  constants,
  fstatSync,
  fsync,
  futimesSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFile,
} from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { performance } from "../../values/real-time.js";
import type { StoreWriter } from "../store.js";
import { FILE_CHANGED, FILE_GONE, LineFile, PRIVATE_FILE, syncFolder } from "./line-file.js";
import { cleanTail, tailOf } from "./lines.js";

const CHUNK_CHARS = 2 ** 20;
const NO_FILE = "none";

/** A fixed name, so that killed processes leave at most one such file, which the next writer removes. */
const temporaryOf = (path: string) => `${path}.tmp`;

/** Opens the file of an id whose lock the caller holds. A missing file is made by the first write. */
export async function openFileWriter(path: string, unlock: () => Promise<void>): Promise<StoreWriter> {
  rmSync(temporaryOf(path), { force: true });
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return new FileWriter(path, undefined, unlock);
  const fd = openSync(path, constants.O_RDWR | constants.O_APPEND);
  try {
    const { size } = fstatSync(fd);
    return new FileWriter(path, new LineFile(fd, size, await tailOf(fd, size)), unlock);
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

class FileWriter implements StoreWriter {
  revision: string | undefined;
  #file: LineFile | undefined;
  #failure: unknown;
  #closing: Promise<void> | undefined;
  /** Settles once the queued steps have ended. It never rejects. */
  #queue: Promise<void> = Promise.resolve();
  #queued = 0;
  /** Resolves once the name of a file that `append` made would survive a crash. */
  #named: Promise<void> | undefined;

  constructor(
    private readonly path: string,
    file: LineFile | undefined,
    private readonly unlock: () => Promise<void>,
  ) {
    this.#file = file;
    this.revision = file ? file.stamp() : NO_FILE;
  }

  append(line: string): void {
    this.#checkOpen();
    // A line is written at once, unless a `replace` is still queued or running.
    if (this.#queued > 0) return void this.#enqueue(async () => this.#append(line));
    try {
      this.#append(line);
    } catch (error) {
      this.#fail(error);
    }
  }

  async flush(): Promise<void> {
    await this.#queue;
    await Promise.all([this.#file?.flush(), this.#named]).catch((error: unknown) => this.#fail(error));
    if (this.#failure) throw this.#failure;
  }

  async replace(lines: readonly string[]): Promise<void> {
    this.#checkOpen();
    const copy = [...lines];
    await this.#enqueue(() => this.#replace(copy));
  }

  close(): Promise<void> {
    this.#closing ??= this.flush()
      .finally(() => this.#closeFile())
      .catch(() => {})
      .then(this.unlock);
    return this.#closing;
  }

  #checkOpen(): void {
    if (this.#closing) throw new Error("this writer has been closed");
    if (this.#failure) throw this.#failure;
  }

  #fail(error: unknown): never {
    this.#failure ??= error;
    this.revision = undefined;
    throw this.#failure;
  }

  #enqueue(step: () => Promise<void>): Promise<void> {
    this.#queued++;
    const running = this.#queue
      .then(() => (this.#failure ? Promise.reject(this.#failure) : step()))
      .catch((error: unknown) => this.#fail(error))
      .finally(() => this.#queued--);
    this.#queue = running.catch(() => {});
    return running;
  }

  #append(line: string): void {
    if (!this.#file) {
      this.#checkUnchanged();
      this.#file = new LineFile(openSync(this.path, "ax", PRIVATE_FILE), 0, cleanTail());
      this.#named = syncFolder(dirname(this.path));
    }
    this.#file.append(line);
    this.revision = newRevision(this.#file);
  }

  async #replace(lines: readonly string[]): Promise<void> {
    const temporary = temporaryOf(this.path);
    const next = lines.length > 0 ? await writeNewFile(temporary, lines) : undefined;
    try {
      // No sync may be running on the old file when it is closed.
      await this.#file?.flush();
      // Synchronous from here to the rename, to give a writer that the lock does not reach the least time to interfere.
      this.#checkUnchanged();
      if (next && fstatSync(next.fd).nlink === 0) throw new Error(FILE_CHANGED);
      // Windows cannot rename over a file that is open.
      this.#closeFile();
      if (next) renameSync(temporary, this.path);
      else rmSync(this.path, { force: true });
    } catch (error) {
      if (next) discard(temporary, next.fd);
      throw error;
    }
    this.#file = next;
    this.revision = next ? newRevision(next) : NO_FILE;
    await syncFolder(dirname(this.path));
  }

  #checkUnchanged(): void {
    const file = this.#file;
    const found = statSync(this.path, { bigint: true, throwIfNoEntry: false });
    if (file && found?.ino !== fstatSync(file.fd, { bigint: true }).ino) throw new Error(FILE_GONE);
    if (found && Number(found.size) !== file?.size) throw new Error(FILE_CHANGED);
  }

  #closeFile(): void {
    const file = this.#file;
    this.#file = undefined;
    if (file) closeSync(file.fd);
  }
}

async function writeNewFile(path: string, lines: readonly string[]): Promise<LineFile> {
  const fd = openSync(path, "ax", PRIVATE_FILE);
  try {
    let text = "";
    for (const [at, line] of lines.entries()) {
      text += `${line}\n`;
      if (text.length < CHUNK_CHARS && at < lines.length - 1) continue;
      await promisify(writeFile)(fd, text);
      text = "";
    }
    await promisify(fsync)(fd);
    return new LineFile(fd, fstatSync(fd).size, cleanTail());
  } catch (error) {
    discard(path, fd);
    throw error;
  }
}

function discard(path: string, fd: number): void {
  // With no link left, the name is missing or another writer's.
  const isOurs = fstatSync(fd).nlink > 0;
  closeSync(fd);
  if (isOurs) rmSync(path, { force: true });
}

/**
 * Inodes are reused and the system's own file times move in ticks of some milliseconds, so two versions of one size
 * could have one stamp. A time with a finer fraction tells them apart.
 */
function newRevision(file: LineFile): string | undefined {
  const seconds = (Date.now() + (performance.now() % 1)) / 1000;
  try {
    futimesSync(file.fd, seconds, seconds);
  } catch {
    return undefined;
  }
  return file.stamp();
}
