import { fstatSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { LineFile, makeFolder, PRIVATE_FILE, stampOf, syncFolder } from "../../store/file/line-file.js";
import { chunksOf, cleanTail, linesIn } from "../../store/file/lines.js";
import { lock } from "../../store/file/lock.js";
import { JournalError } from "../errors.js";
import { HEADER } from "./header.js";
import type { JournalStore, OpenJournal } from "./store.js";

/** A journal in a file. With `fresh`, the file must not exist before this store first opens it. */
export function journalInFile(path: string, { fresh }: { fresh: boolean }): JournalStore {
  /** The file's stamp when this store last closed it. If that still matches, the file need not be read again. */
  let closedStamp: string | undefined;
  return {
    name: path,
    async open() {
      const handle = await openFile(path, fresh && closedStamp === undefined);
      try {
        const identity = await handle.stat({ bigint: true });
        if (!identity.isFile()) throw new JournalError(`A journal must be an ordinary file, and ${path} is not.`);
        // By the inode, so that it holds by whatever path the file is known. Earlier releases take the same lock.
        const release = await lock(`jaz-ts-journal-${identity.dev}-${identity.ino}`);
        if (!release) {
          throw new JournalError(
            `The journal ${path} is being written by another process or hook. Wait for that to end, or name another ` +
              "file; runs in one process share a journal by sharing one hook.",
          );
        }
        const stats = fstatSync(handle.fd, { bigint: true });
        const unchanged = stampOf(stats) === closedStamp;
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
  await makeFolder(dirname(path));
  const made = await open(path, "ax+", PRIVATE_FILE).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
    if (mustBeNew) throw new JournalError(`${path} exists, and record never overwrites; use resume, or a new path.`);
  });
  if (!made) return open(path, "a+", PRIVATE_FILE);
  await syncFolder(dirname(path));
  return made;
}

class JournalFile implements OpenJournal {
  readonly lines: AsyncIterable<string> | undefined;
  readonly #tail = cleanTail();
  readonly #file: LineFile;
  /** Whether all of the file has been read or written by this store, and it ends with a complete line. */
  #intact: boolean;

  constructor(
    private readonly handle: FileHandle,
    { size, unchanged }: { size: number; unchanged: boolean },
    private readonly release: (stamp: string) => Promise<void>,
  ) {
    this.#file = new LineFile(handle.fd, size, this.#tail);
    this.#intact = unchanged;
    this.lines = unchanged ? undefined : this.#read(size);
  }

  async *#read(size: number): AsyncGenerator<string> {
    yield* linesIn(chunksOf(this.handle.fd, size), { tail: this.#tail, header: HEADER });
    this.#intact = this.#tail.tornBytes === 0 && !this.#tail.lacksNewline;
  }

  append(line: string): void {
    this.#intact = false;
    this.#file.append(line);
    this.#intact = true;
  }

  flush(): Promise<void> {
    return this.#file.flush();
  }

  async close(): Promise<void> {
    const synced = await this.flush().then(
      () => true,
      () => false,
    );
    await this.release((synced && this.#intact && this.#file.stamp()) || "");
    await this.handle.close();
  }
}
