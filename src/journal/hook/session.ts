import { messageOf } from "../../values/errors.js";
import { once } from "../../values/once.js";
import { JournalError } from "../errors.js";
import { JournalWriter } from "../recording/writer.js";
import { loadJournal } from "../storage/load.js";
import { JournalState } from "../storage/state.js";
import type { JournalStore } from "../storage/store.js";
import type { Trace } from "../trace.js";

/** The trace that a hook replays, and the writer that it records to. */
export interface JournalAccess {
  /** The same object for as long as nobody else has changed the record. */
  readonly trace?: Trace;
  readonly writer?: JournalWriter;
}

/** Shares one journal among runs. Each run calls `enter` as it starts and `leave` as it ends. */
export interface JournalSession {
  enter(): Promise<JournalAccess>;
  leave(): Promise<void>;
}

/** Reads a trace once, for all the runs that follow it. */
export function readingSession(read: () => Promise<Trace>): JournalSession {
  return { enter: once(async () => ({ trace: await read() })), leave: async () => {} };
}

/** Keeps a journal open while any run is using it, so that nobody has to close it. */
export function writingSession(store: JournalStore, { resuming }: { resuming: boolean }): JournalSession {
  let users = 0;
  let opening: Promise<JournalAccess> | undefined;
  let closing: Promise<void> | undefined;
  let known: Required<Pick<JournalAccess, "writer">> & JournalAccess;

  async function open(): Promise<JournalAccess> {
    await closing;
    const journal = await store.open();
    try {
      if (journal.lines) {
        const loaded = await loadJournal(store.name, journal.lines);
        const state = loaded ?? new JournalState();
        const writer = new JournalWriter(store.name, state, { empty: !loaded, keep: resuming });
        known = { writer, trace: resuming ? state.trace() : undefined };
      }
    } catch (error) {
      await journal.close();
      throw error;
    }
    known.writer.journal = journal;
    return known;
  }

  async function close(opened: Promise<JournalAccess> | undefined): Promise<void> {
    const { writer } = (await opened?.catch(() => undefined)) ?? {};
    const journal = writer?.journal;
    if (writer) writer.journal = undefined;
    await journal?.close();
  }

  return {
    enter() {
      users++;
      opening ??= open().catch((cause: unknown) => {
        if (cause instanceof JournalError) throw cause;
        throw new JournalError(`The journal ${store.name} cannot be opened: ${messageOf(cause)}.`, { cause });
      });
      return opening;
    },
    async leave() {
      if (--users > 0) return;
      const opened = opening;
      opening = undefined;
      const closed = close(opened);
      closing = closed.catch(() => {});
      await closed;
    },
  };
}
