/** Where a journal's lines are kept. The hooks know nothing else of it, so it need not be a file. */
export interface JournalStore {
  /** For messages. */
  readonly name: string;
  /** Makes the caller its only writer, until `close`. */
  open(): Promise<OpenJournal>;
}

export interface OpenJournal {
  /** Its whole lines, to be read before any is added. Absent if they are as this store last left them. */
  readonly lines: AsyncIterable<string> | Iterable<string> | undefined;
  /** Adds a line, which has no line end. It may throw, and so may a later `flush`. */
  append(line: string): void;
  /** Resolves once all that was added would survive a crash of the machine. */
  flush(): Promise<void>;
  close(): Promise<void>;
}
