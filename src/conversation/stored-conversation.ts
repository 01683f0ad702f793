import { randomUUID } from "node:crypto";
import { quote } from "../journal/quote.js";
import { readLines, type Store, StoreError, type StoreWriter, storeFailure } from "../store/store.js";
import { messageOf } from "../values/errors.js";
import { ConversationBusyError } from "./errors.js";
import {
  applyLine,
  type ConversationLine,
  type ConversationRecord,
  type ConversationState,
  type EndedMessage,
  HEADER,
  parseArchive,
  parseRecord,
} from "./format.js";

/** Where a conversation is stored. */
export interface ConversationAddress {
  readonly store: Store;
  readonly id: string;
  /** The ids in the store of its record, and of its archive of older messages. */
  readonly recordId: string;
  readonly archiveId: string;
}

/** Messages are archived once they take this much, so that a message's cost does not grow with their number. */
const MAX_RECENT_CHARS = 32_000;

const inStore = <T>(store: Store, work: Promise<T>): Promise<T> =>
  work.catch((cause: unknown) => Promise.reject(storeFailure(store, cause)));

function parsed<T>({ store, id }: ConversationAddress, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    const what = `The conversation ${quote(id)} in the store ${store.name} cannot be read, at ${messageOf(cause)}`;
    throw new StoreError(`${what}. It was left as it is.`, { cause });
  }
}

export async function readRecord(address: ConversationAddress): Promise<ConversationRecord> {
  const lines = await readLines(address.store, address.recordId);
  return parsed(address, () => parseRecord(lines));
}

export async function endedMessages(address: ConversationAddress, state: ConversationState): Promise<EndedMessage[]> {
  const archived = state.messageCount - state.messages.length;
  const lines = archived > 0 ? await readLines(address.store, address.archiveId) : [];
  const older = [...parsed(address, () => parseArchive(lines)).values()].filter(({ index }) => index < archived);
  return [...older, ...state.messages];
}

/** Runs `work` as the only writer of one of the conversation's ids. */
export async function asWriter<T>(
  { store, id }: ConversationAddress,
  storedId: string,
  work: (writer: StoreWriter) => Promise<T>,
): Promise<T> {
  const writer = await inStore(store, store.open(storedId));
  if (!writer)
    throw new ConversationBusyError(`The conversation ${quote(id)} is in use by another process; try again.`);
  try {
    return await work(writer);
  } finally {
    await writer.close();
  }
}

/** The archive goes first, so that a conversation which is made again under this id cannot inherit it. */
export const deleteStored = (address: ConversationAddress): Promise<void> =>
  asWriter(address, address.recordId, async (writer) => {
    await asWriter(address, address.archiveId, (archive) => inStore(address.store, archive.replace([])));
    await inStore(address.store, writer.replace([]));
  });

/** A conversation's record while this process is its writer. */
export class StoredConversation {
  /** The first write that failed. Nothing is written after it. */
  failure: StoreError | undefined;
  record: ConversationRecord;

  /** `lines` starts as what the store holds, and gains each appended line, whether or not its write succeeds. */
  private constructor(
    readonly address: ConversationAddress,
    private readonly writer: StoreWriter,
    public lines: string[],
  ) {
    this.record = parsed(address, () => parseRecord(lines));
  }

  /**
   * `earlier` is the `lines` of a writer that failed. Those that the store lacks are added now, since they were paid
   * for.
   */
  static async open(address: ConversationAddress, writer: StoreWriter, earlier: readonly string[] = []) {
    const lines = await readLines(address.store, address.recordId);
    const stored = new StoredConversation(address, writer, lines);
    const isContinued = stored.record.open && lines.every((line, at) => line === earlier[at]);
    // A tool does not run until its start is stored, so a start that is missing did not happen.
    const missing = isContinued ? earlier.slice(lines.length).filter((line) => JSON.parse(line).type !== "start") : [];
    for (const line of missing) stored.appendText(line);
    return stored;
  }

  #fail(cause: unknown): never {
    this.failure ??= storeFailure(this.address.store, cause);
    throw this.failure;
  }

  /** A failure is thrown by the next `flush`, and the line is kept for a later writer. */
  #write(line: string): void {
    this.lines.push(line);
    try {
      if (!this.failure) this.writer.append(line);
    } catch (cause) {
      this.failure = storeFailure(this.address.store, cause);
    }
  }

  appendText(line: string): void {
    if (this.lines.length === 0) this.#write(HEADER);
    this.#write(line);
    applyLine(this.record, line);
  }

  append(line: ConversationLine): void {
    this.appendText(JSON.stringify(line));
  }

  async flush(): Promise<void> {
    if (this.failure) throw this.failure;
    await this.writer.flush().catch((cause: unknown) => this.#fail(cause));
  }

  /** Replaces the whole record with a state, which ends the open message. */
  async replace(given: ConversationState): Promise<void> {
    if (this.failure) throw this.failure;
    const state = { ...(await this.#archive(given)), revision: randomUUID() };
    const lines = [HEADER, JSON.stringify(state)];
    await this.writer.replace(lines).catch((cause: unknown) => this.#fail(cause));
    [this.lines, this.record] = [lines, { state }];
  }

  /** If the archive cannot be written now, the messages stay in the state until it can. */
  async #archive(state: ConversationState): Promise<ConversationState> {
    const lines = state.messages.map((message) => JSON.stringify(message));
    if (lines.reduce((sum, { length }) => sum + length, 0) <= MAX_RECENT_CHARS) return state;
    const isFirst = state.messages.length === state.messageCount;
    const archiving = asWriter(this.address, this.address.archiveId, async (archive) => {
      if (isFirst) return archive.replace([HEADER, ...lines]);
      for (const line of lines) archive.append(line);
      return archive.flush();
    });
    return archiving.then(
      () => ({ ...state, messages: [] }),
      () => state,
    );
  }
}
