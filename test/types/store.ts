import { budgetPool, type Spending } from "jaz-ts/hooks";
import { fileStore, memoryStore, type PostgresPool, postgresStore, type Store } from "jaz-ts/store";
import { readTrace, record, replay, resume } from "jaz-ts/trace";

declare const pool: PostgresPool;
const store: Store = postgresStore(pool, { schema: "agents", leaseMs: 5_000 });

record({ store: memoryStore(), id: "a" });
resume({ store: fileStore(new URL("file:///data")), id: "a" }, { onDivergence: "live" });
replay({ store, id: "a" }, { tools: "live" });
await readTrace({ store, id: "a" });
export const spent: Spending = await budgetPool({ usd: 5, store, key: "ann" }).readSpent();

// @ts-expect-error a journal in a store needs an id
resume({ store });
// @ts-expect-error a store is not a path
budgetPool({ usd: 5, store: "data", key: "ann" });
// @ts-expect-error it takes a pool, not an address
postgresStore("postgres://localhost/app");
