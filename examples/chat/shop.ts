// The two things that the agent can do with a shop's database.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { tool } from "jaz-ts";
import { z } from "zod";
import { SCHEMA, seed } from "./seed.js";

const QUERY_PROGRAM = fileURLToPath(new URL("query.mjs", import.meta.url));
const QUERY_SECONDS = 10;

/** SQLite blocks its thread and cannot be interrupted here, so a query that the model wrote gets its own process. */
function runQuery(path: string, sql: string, signal: AbortSignal): Promise<Record<string, string | number | null>[]> {
  return new Promise((resolve, reject) => {
    const limits = { signal, timeout: QUERY_SECONDS * 1000, maxBuffer: 2 ** 20 };
    const child = execFile(process.execPath, [QUERY_PROGRAM, path], limits, (error, stdout, stderr) => {
      if (!error) resolve(JSON.parse(stdout));
      else if (error.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") reject(new Error("The result is over 1 MB."));
      else reject(new Error(error.killed ? `The query took over ${QUERY_SECONDS} seconds.` : stderr || error.message));
    });
    child.stdin?.on("error", () => {}).end(sql);
  });
}

export function openShop(path: string, owner: string) {
  const db = new DatabaseSync(path);
  // With a write-ahead log, a slow query holds up no refund.
  db.exec("PRAGMA journal_mode = WAL");
  seed(db, owner);

  // A user's queries run one after another, so that nobody can take every core.
  let latest: Promise<unknown> = Promise.resolve();
  const query = tool({
    description: `Runs one SQLite SELECT, which may give up to 1,000 rows. The tables:\n${SCHEMA}`,
    input: z.object({ sql: z.string() }),
    output: "Record<string, string | number | null>[]",
    idempotent: true,
    run({ sql }, { signal }) {
      const rows = latest.then(() => runQuery(path, sql, signal));
      latest = rows.catch(() => {});
      return rows;
    },
  });

  const refund = tool({
    description: "Refunds a whole order. An order that has been refunded is left as it is.",
    input: z.object({ orderId: z.number().int() }),
    output: z.object({ euros: z.number(), wasRefundedBefore: z.boolean() }),
    idempotent: true,
    run({ orderId }) {
      const order = db.prepare("SELECT cents FROM orders WHERE id = ?").get(orderId);
      if (!order) throw new Error(`There is no order ${orderId}.`);
      const update = db.prepare("UPDATE orders SET status = 'refunded' WHERE id = ? AND status = 'paid'");
      return { euros: order.cents / 100, wasRefundedBefore: update.run(orderId).changes === 0 };
    },
  });
  return { query, refund };
}
