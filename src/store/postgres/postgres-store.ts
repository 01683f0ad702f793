import { UsageError } from "../../values/errors.js";
import { cached, once } from "../../values/once.js";
import { checkKeys, checkNumber, MAX_TIMER_MS } from "../../values/options.js";
import { hashOfId } from "../id-hash.js";
import type { Store } from "../store.js";
import { PostgresLeases } from "./leases.js";
import { type PostgresPool, runStatement } from "./query.js";
import { migrate, tableNamesIn } from "./tables.js";
import { postgresWriter } from "./writer.js";

export interface PostgresStoreOptions {
  /** The schema that holds the tables. It is made if it is missing. Default: `"jaz"`. */
  schema?: string;
  /** For how long the ids of a process that has died or stalled stay held. Default: 15,000. */
  leaseMs?: number;
}

const DEFAULT_LEASE_MS = 15_000;
const MIN_LEASE_MS = 100;
/** PostgreSQL cuts a longer name short, which would make two schemas one. */
const MAX_NAME_BYTES = 63;
/** At three bytes each, this is well within the 2,704 bytes of an index entry. */
const MAX_KEY_CHARS = 400;

const stores = new WeakMap<PostgresPool, Map<string, Store>>();

/** Keeps everything in PostgreSQL, through a `Pool` of the `pg` package. It makes its tables on first use. */
export function postgresStore(pool: PostgresPool, options: PostgresStoreOptions = {}): Store {
  if (typeof pool?.query !== "function") {
    throw new UsageError("postgresStore needs a pool, such as new pg.Pool({ connectionString }); run: npm install pg");
  }
  checkKeys("postgresStore", options, ["schema", "leaseMs"]);
  const { schema = "jaz", leaseMs = DEFAULT_LEASE_MS } = options;
  if (
    typeof schema !== "string" ||
    !/^[^\0\p{Surrogate}]+$/u.test(schema) ||
    Buffer.byteLength(schema) > MAX_NAME_BYTES
  ) {
    throw new UsageError(`postgresStore's schema must be a name of 1 to ${MAX_NAME_BYTES} bytes.`);
  }
  checkNumber("postgresStore's leaseMs", leaseMs, { min: MIN_LEASE_MS, max: MAX_TIMER_MS });
  const ofPool = cached(stores, pool, () => new Map());
  return cached(ofPool, `${leaseMs} ${schema}`, () => storeOn(pool, { schema, leaseMs }));
}

/**
 * An id as the tables have it, so this never changes. JSON's escapes keep NUL and lone surrogates, which a text column
 * cannot hold. No escaped id has the escape `\#`, so none equals a shortened one.
 */
function keyOf(id: string): string {
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  const key = escaped(id);
  return key.length <= MAX_KEY_CHARS ? key : `${escaped(id.slice(0, 60))}\\#${hashOfId(id)}`;
}

function storeOn(pool: PostgresPool, { schema, leaseMs }: Required<PostgresStoreOptions>): Store {
  const tables = tableNamesIn(schema);
  const ready = once(() => migrate(pool, schema));
  const leases = new PostgresLeases(pool, tables, leaseMs);
  return {
    name: `in the PostgreSQL schema ${tables.schema}`,
    async *read(id) {
      await ready();
      // One statement, and so one snapshot.
      const text = `SELECT line FROM ${tables.lines} WHERE id = $1 ORDER BY position`;
      for (const { line } of await runStatement(pool, { text, values: [keyOf(id)] })) yield line as string;
    },
    async open(id) {
      await ready();
      const lease = await leases.take(keyOf(id));
      return lease && postgresWriter(pool, tables, lease);
    },
  };
}
