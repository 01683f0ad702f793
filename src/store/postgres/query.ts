import { messageOf } from "../../values/errors.js";
import { performance, setTimeout } from "../../values/real-time.js";

/** What is used of a `Pool` of the `pg` package. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ readonly rows: readonly unknown[] }>;
}

/** Statements give only text columns, which no type parser of the pool's changes. */
type TextRow = Readonly<Record<string, string | null>>;

const DEFAULT_RETRY_MS = 500;
const FIRST_PAUSE_MS = 10;
const MAX_PAUSE_MS = 500;

const NETWORK_CODES = /^(ECONN\w+|EPIPE|ETIMEDOUT|E\w+UNREACH|ENOENT|ENOTFOUND|EAI_AGAIN)$/;
/** SQLSTATEs: a broken connection, a server that stops or starts, and too many connections. */
const UNAVAILABLE_STATES = /^(08...|57P0[1235]|53300)$/;
/** SQLSTATEs: a serialization failure and a deadlock. */
const CONFLICT_STATES = /^40(001|P01)$/;

const codeOf = (error: unknown) => String((error as { code?: unknown } | undefined)?.code ?? "");

function isUnreachable(error: unknown): boolean {
  const code = codeOf(error);
  // The errors that pg makes itself, such as "Connection terminated unexpectedly", have no code.
  return code
    ? NETWORK_CODES.test(code) || UNAVAILABLE_STATES.test(code)
    : /connection|timeout/i.test(messageOf(error));
}

interface SqlStatement {
  readonly text: string;
  readonly values?: unknown[];
  /** For how long to try again after a passing failure. */
  readonly retryMs?: number;
}

/**
 * Runs a statement as a transaction of its own, so that nothing holds a connection or depends on a session. It may
 * have committed before its connection broke, so it must be safe to run twice.
 */
export async function runStatement(
  pool: PostgresPool,
  { text, values, retryMs = DEFAULT_RETRY_MS }: SqlStatement,
): Promise<readonly TextRow[]> {
  let deadline: number | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
    try {
      return (await pool.query(text, values)).rows as readonly TextRow[];
    } catch (cause) {
      const unreachable = isUnreachable(cause);
      if (!unreachable && !CONFLICT_STATES.test(codeOf(cause))) throw cause;
      deadline ??= performance.now() + retryMs;
      if (performance.now() >= deadline) {
        // A refusal at several addresses is an AggregateError with no message.
        const reason = messageOf(cause) || codeOf(cause);
        throw unreachable ? new Error(`the database cannot be reached (${reason})`, { cause }) : cause;
      }
      await new Promise<void>((resolve) => setTimeout(resolve, pauseMs * (0.5 + Math.random() / 2)));
    }
  }
}
