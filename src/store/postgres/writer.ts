import { randomUUID } from "node:crypto";
import type { StoreWriter } from "../store.js";
import { IS_HELD, type PostgresLease } from "./leases.js";
import { type PostgresPool, runStatement } from "./query.js";
import type { TableNames } from "./tables.js";

/** Longer than for other statements, since the lines may hold a result that was paid for. */
const WRITE_RETRY_MS = 5_000;
const MAX_BATCH_CHARS = 2 ** 23;

/**
 * Adds the lines $6, in place of the others if $7 is true. It changes nothing unless the lease holds and the revision is
 * still $4, so a writer that lost its lease writes nothing, and a repeated statement writes once. Positions only grow,
 * because one statement cannot both delete a key and insert it.
 */
const writeStatement = ({ records, lines }: TableNames) => `
  WITH held AS (
    UPDATE ${records} SET revision = $5, last_position = last_position + cardinality($6::text[]),
      line_count = CASE WHEN $7::boolean THEN 0 ELSE line_count END + cardinality($6::text[])
    WHERE ${IS_HELD} AND revision = $4
    RETURNING revision, last_position - cardinality($6::text[]) AS start
  ), removed AS (
    DELETE FROM ${lines} WHERE $7 AND id = $1 AND EXISTS (SELECT FROM held)
  ), added AS (
    INSERT INTO ${lines} (id, position, line)
    SELECT $1, start + ordinal, line FROM held, unnest($6::text[]) WITH ORDINALITY AS given (line, ordinal)
  )
  SELECT revision FROM held`;

/** Sends one statement at a time. Lines that are appended meanwhile go together in the next. */
export function postgresWriter(pool: PostgresPool, tables: TableNames, lease: PostgresLease): StoreWriter {
  let { revision } = lease;
  /** The last write in line. Once one has failed, so do all after it. */
  let writing = Promise.resolve();
  let failure: unknown;
  /** The lines of the last write in line, while more can join them. */
  let batch: { readonly lines: string[]; chars: number } | undefined;
  let closing: Promise<void> | undefined;

  async function write(lines: readonly string[], replacing: boolean): Promise<void> {
    if (batch?.lines === lines) batch = undefined;
    const next = randomUUID();
    const run = (text: string, values: unknown[]) => runStatement(pool, { text, values, retryMs: WRITE_RETRY_MS });
    const token = [lease.id, lease.holder, lease.number];
    let rows = await run(writeStatement(tables), [...token, revision, next, lines, replacing]);
    // An attempt whose answer was lost may have written them.
    if (rows.length === 0) rows = await run(`SELECT revision FROM ${tables.records} WHERE id = $1`, [lease.id]);
    if (rows[0]?.revision !== next) throw new Error("this writer's lease ran out, and another writer has taken the id");
    revision = next;
  }

  function queueWrite(lines: readonly string[], replacing: boolean): void {
    writing = writing.then(() => write(lines, replacing));
    writing.catch((error: unknown) => {
      failure = error;
    });
  }

  function checkOpen(): void {
    if (closing) throw new Error("this writer has been closed");
    if (failure) throw failure;
  }

  return {
    get revision() {
      return failure ? undefined : revision;
    },
    append(line) {
      checkOpen();
      if (!batch || batch.chars > MAX_BATCH_CHARS) {
        batch = { lines: [], chars: 0 };
        queueWrite(batch.lines, false);
      }
      batch.lines.push(line);
      batch.chars += line.length;
    },
    flush: () => writing,
    async replace(lines) {
      checkOpen();
      batch = undefined;
      queueWrite([...lines], true);
      await writing;
    },
    close() {
      closing ??= writing.then(lease.release, lease.release);
      return closing;
    },
  };
}
