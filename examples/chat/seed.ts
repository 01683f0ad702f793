// Made-up data, which differs from one owner to the next.
import { createHash } from "node:crypto";
import type { DatabaseSyncInstance } from "@photostructure/sqlite";

export const SCHEMA = `CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL REFERENCES customers, day TEXT NOT NULL /* YYYY-MM-DD, all in 2026 */, cents INTEGER NOT NULL, status TEXT NOT NULL /* paid or refunded */);`;

const REGIONS = ["North", "South", "East", "West"];
const TREES = ["Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Oak", "Rowan", "Willow"];
const TRADES = ["Bakery", "Books", "Cafe", "Cycles", "Florist", "Hotel"];
const ORDERS = 5_000;

/** Fills a new database, and leaves one that has been filled as it is. */
export function seed(db: DatabaseSyncInstance, owner: string): void {
  if (db.prepare("SELECT 1 FROM sqlite_schema").get()) return;
  let draws = 0;
  const below = (limit: number) => createHash("sha256").update(`${owner} ${draws++}`).digest().readUInt32BE() % limit;
  const names = TREES.flatMap((tree) => TRADES.map((trade) => `${tree} ${trade}`));

  db.exec(`BEGIN; ${SCHEMA}`);
  const addCustomer = db.prepare("INSERT INTO customers (name, region) VALUES (?, ?)");
  for (const name of names) addCustomer.run(name, REGIONS[below(REGIONS.length)]);
  const addOrder = db.prepare("INSERT INTO orders (customer_id, day, cents, status) VALUES (?, ?, ?, ?)");
  for (let order = 0; order < ORDERS; order++) {
    const day = new Date(Date.UTC(2026, 0, 1 + (order * 365) / ORDERS)).toISOString().slice(0, 10);
    addOrder.run(1 + below(names.length), day, 500 + below(20_000), order % 40 === 7 ? "refunded" : "paid");
  }
  db.exec("COMMIT");
}
