// Runs the SQL on standard input over the database that is its argument, and prints the rows as JSON.
import { text } from "node:stream/consumers";
import { Worker } from "node:worker_threads";
import { constants, DatabaseSync } from "@photostructure/sqlite";

const MAX_ROWS = 1_000;
const READING = [constants.SQLITE_SELECT, constants.SQLITE_READ, constants.SQLITE_FUNCTION, constants.SQLITE_RECURSIVE];

// This thread is stuck while SQLite runs, and the server may die before it can end an endless query.
new Worker('setTimeout(() => process.kill(process.pid, "SIGKILL"), 11_000)', { eval: true }).unref();

try {
  const db = new DatabaseSync(process.argv[2], { readOnly: true });
  // A read-only connection could still ATTACH another user's file, or VACUUM INTO a new one.
  db.setAuthorizer((action) => (READING.includes(action) ? constants.SQLITE_OK : constants.SQLITE_DENY));
  const rows = [];
  for (const row of db.prepare(await text(process.stdin)).iterate()) {
    if (rows.push(row) > MAX_ROWS) throw new Error(`The result has over ${MAX_ROWS} rows; aggregate or add a LIMIT.`);
  }
  process.stdout.write(JSON.stringify(rows));
} catch (error) {
  process.stderr.write(error.message);
  process.exitCode = 1;
}
