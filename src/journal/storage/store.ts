/** Where a journal's lines are kept: a file, a `Store`, or a Temporal workflow. */
export interface JournalStore {
  /** Names the journal in error messages. */
  readonly name: string;
  /** Makes the caller the only writer, until `close`. */
  open(): Promise<OpenJournal>;
}

export interface OpenJournal {
  /** The complete lines, to be read before any `append`. Undefined if unchanged since this store last closed. */
  readonly lines: AsyncIterable<string> | Iterable<string> | undefined;
  /** Adds a line, given without its newline. A failure is thrown here or by a later `flush`. */
  append(line: string): void;
  /** Resolves once every appended line would survive a crash of the machine. */
  flush(): Promise<void>;
  close(): Promise<void>;
}
