import type { Store, StoreWriter } from "../../store/store.js";
import { JournalError } from "../errors.js";
import type { JournalStore, OpenJournal } from "./store.js";

interface InStoreOptions {
  readonly name: string;
  /** Whether the id must have no lines until this journal writes its own. */
  readonly fresh: boolean;
}

/** A journal under an id of a `Store`. */
export function journalInStore(store: Store, id: string, { name, fresh }: InStoreOptions): JournalStore {
  /** The revision at the last close, if the caller knew every line then. While it matches, none is read again. */
  let knownRevision: string | undefined;
  let mustBeEmpty = fresh;

  function journalOf(writer: StoreWriter): OpenJournal {
    const unchanged = knownRevision !== undefined && writer.revision === knownRevision;
    /** Whether the caller has read or written every line, and no other. */
    let inStep = unchanged;
    knownRevision = undefined;

    async function* read(): AsyncGenerator<string> {
      for await (const line of store.read(id)) {
        if (mustBeEmpty) {
          throw new JournalError(`The journal ${name} exists, and record never overwrites; use resume, or a new id.`);
        }
        yield line;
      }
      inStep = true;
    }
    function fail(error: unknown): never {
      inStep = false;
      throw error;
    }
    return {
      lines: unchanged ? undefined : read(),
      append(line) {
        mustBeEmpty = false;
        try {
          writer.append(line);
        } catch (error) {
          fail(error);
        }
      },
      flush: () => writer.flush().catch(fail),
      async close() {
        await this.flush().catch(() => {});
        if (inStep) knownRevision = writer.revision;
        await writer.close();
      },
    };
  }

  return {
    name,
    async open() {
      const writer = await store.open(id);
      if (writer) return journalOf(writer);
      throw new JournalError(
        `The journal ${name} is being written by another process or hook. Wait for that to end, or name another ` +
          "id; runs in one process share a journal by sharing one hook.",
      );
    },
  };
}
