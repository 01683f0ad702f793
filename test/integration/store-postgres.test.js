import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { invoke, UsageError } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { postgresStore } from "jaz-ts/store";
import { resume } from "jaz-ts/trace";
import pg from "pg";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { storeConformance } from "../store/conformance.js";
import { STORED_IDS } from "../store/fixtures/stored-ids.js";
import { openOnceFree, processConformance } from "../store/process-conformance.js";
import {
  byTurn,
  dollarModel,
  echoTool,
  failureOf,
  fixture,
  linesOf,
  put,
  run,
  storeProcess,
} from "../store/support.js";
import { postgresProgram, startPostgres } from "../support/postgres.js";

let server;
let pool;
let schemas = 0;
const connect = (options) => new pg.Pool({ connectionString: server.url, ...options }).on("error", () => {});

beforeAll(async () => {
  server = await startPostgres();
  pool = connect();
});
afterEach(() => server.start());
afterAll(async () => {
  await pool?.end();
  await server?.remove();
});

function newPool(options) {
  const made = connect(options);
  onTestFinished(() => made.end());
  return made;
}

/** `rival` is the same store as another process has it. */
function newStore({ on = pool, leaseMs } = {}) {
  const schema = `test_${schemas++}`;
  const rival = postgresStore({ query: (...args) => pool.query(...args) }, { schema });
  return { schema, rival, store: postgresStore(on, { schema, leaseMs }), spec: { url: server.url, schema, leaseMs } };
}

/** A pool that counts statements. Those that match `loseAnswerTo` commit, and then fail as on a broken connection. */
function watchedPool() {
  const watched = {
    statements: 0,
    async query(text, values) {
      watched.statements++;
      const result = await pool.query(text, values);
      if (!watched.loseAnswerTo?.test(text)) return result;
      watched.loseAnswerTo = undefined;
      throw new Error("Connection terminated unexpectedly");
    },
  };
  return watched;
}

storeConformance(() => newStore().store);
processConformance(() => newStore({ leaseMs: 1_000 }));

describe("leases", () => {
  test("fifty ids stay held past their lease on a pool of one connection", async () => {
    const { store, rival } = newStore({ on: newPool({ max: 1 }), leaseMs: 1_500 });
    const ids = Array.from({ length: 50 }, (_, at) => `${at}`);
    const writers = await Promise.all(ids.map((id) => store.open(id)));
    await sleep(3_500);
    expect((await Promise.all(ids.map((id) => rival.open(id)))).filter(Boolean)).toEqual([]);
    await Promise.all(writers.map((writer, at) => writer.replace([`${at}`]).then(() => writer.close())));
    expect((await Promise.all(ids.map((id) => linesOf(rival, id)))).flat()).toEqual(ids);
  });

  test.each([
    ["append", "9"],
    ["replace", ["9"]],
    ["replace", []],
  ])("a stopped process whose id was taken cannot %s %j, nor free the id", async (write, argument) => {
    const { store, rival, spec } = newStore({ leaseMs: 500 });
    const other = storeProcess(spec);
    await other.ask("open", "a");
    await other.ask("append", "1");
    other.signal("SIGSTOP");
    const writer = await openOnceFree(rival, "a");
    other.signal("SIGCONT");
    await expect(other.ask(write, argument)).rejects.toThrow(/another writer has taken the id/);
    await other.ask("close");
    expect(await store.open("a")).toBeUndefined();
    writer.append("2");
    await writer.close();
    expect(await linesOf(store, "a")).toEqual(["1", "2"]);
  });

  test("a lease that expired and that nobody took still writes", async () => {
    const { store, schema } = newStore({ leaseMs: 600_000 });
    const writer = await store.open("a");
    await pool.query(`UPDATE ${schema}.jaz_records SET expires_at = now() - interval '1 day'`);
    await writer.replace(["1"]);
    await writer.close();
    expect(await linesOf(store, "a")).toEqual(["1"]);
  });

  test("an id with no lines leaves no row", async () => {
    const { store, schema } = newStore();
    await (await store.open("a")).close();
    await put(store, "b", ["1"]);
    await put(store, "b", []);
    const { rows } = await pool.query(`SELECT id FROM ${schema}.jaz_records UNION SELECT id FROM ${schema}.jaz_lines`);
    expect(rows).toEqual([]);
  });

  test("a burst of lines is one statement, as are an open, a read, a replace and a close", async () => {
    const on = watchedPool();
    const { store } = newStore({ on });
    await linesOf(store, "a");
    on.statements = 0;
    const writer = await store.open("a");
    await linesOf(store, "a");
    for (let n = 0; n < 10; n++) writer.append(`${n}`);
    await writer.flush();
    await writer.flush();
    await writer.replace(["1"]);
    await writer.close();
    expect(on.statements).toBe(5);
  });
});

describe("outages", () => {
  test("a statement whose answer was lost takes effect once", async () => {
    const on = watchedPool();
    const { store, rival } = newStore({ on });
    async function losing(pattern, action) {
      on.loseAnswerTo = pattern;
      const result = await action();
      expect(on.loseAnswerTo).toBeUndefined();
      return result;
    }
    await losing(/CREATE/, () => linesOf(store, "a"));
    const writer = await losing(/INSERT/, () => store.open("a"));
    await losing(/INSERT/, () => writer.replace(["1"]));
    await losing(/INSERT/, () => writer.append("2") ?? writer.flush());
    await losing(/DELETE/, () => writer.close());
    expect(await linesOf(store, "a")).toEqual(["1", "2"]);
    await put(rival, "a", []);
  });

  test("a crash and restart of the database in the middle of many writes loses and repeats no line", async () => {
    const { store } = newStore();
    const [writer, written] = [await store.open("a"), []];
    let isBack = false;
    const restarted = sleep(100)
      .then(() => server.stop("immediate"))
      .then(server.start)
      .finally(() => {
        isBack = true;
      });
    while (!isBack) {
      writer.append(`${written.length}`);
      written.push(`${written.length}`);
      await writer.flush();
    }
    await Promise.all([restarted, writer.close()]);
    expect(await linesOf(store, "a")).toEqual(written);
  });

  test("a run stops before its next effect while the database is down, and goes on as soon as it is back", async () => {
    const [{ store }, { echo, calls }] = [newStore({ leaseMs: 600_000 }), echoTool()];
    async function stopOnceResultIsStored() {
      await expect.poll(async () => `${await linesOf(store, "journal/a")}`).toMatch(/"type":"result"/);
      await server.stop();
    }
    const faults = [stopOnceResultIsStored];
    const inputs = { echo, cut: async () => void (await faults.pop()?.()) };
    const model = byTurn("await echo(1); await cut(); await echo(2).catch(() => {}); return 3");
    const options = { model, hooks: [resume({ store, id: "a" })] };
    const { name, message } = await failureOf(invoke(inputs, options));
    expect([name, message, calls.length]).toEqual([
      "JournalError",
      expect.stringMatching(/cannot be written: the database cannot be reached \(.*ECONNREFUSED/),
      1,
    ]);
    await server.start();
    expect(await invoke(inputs, options)).toBe(3);
    expect([calls.map(({ argument }) => argument), model.requests.length]).toEqual([[1, 2], 1]);
  });

  test("a budget whose first use finds the database down calls no model, and works once it is back", async () => {
    const connectionString = server.url.replace("jaz@", "jaz:hunter2@");
    const { store } = newStore({ on: newPool({ connectionString }) });
    const [model, budget] = [dollarModel(), budgetPool({ usd: 5, store, key: "k" })];
    await server.stop();
    const { name, message } = await failureOf(run(model, budget));
    expect([name, message, model.requests]).toEqual(["StoreError", expect.stringMatching(/cannot be reached/), []]);
    expect(message).not.toContain("hunter2");
    await server.start();
    expect([await run(model, budget), budget.spent.usd]).toEqual([1, 1]);
  });

  test("a write that the database refuses changes nothing, and no later line is written after the gap", async () => {
    const { store, schema } = newStore();
    await put(store, "a", ["1"]);
    await pool.query(`ALTER TABLE ${schema}.jaz_lines ADD CONSTRAINT no_room CHECK (line <> '3')`);
    const writer = await store.open("a");
    const replaced = writer.replace(["2", "3"]);
    writer.append("4");
    await expect(replaced).rejects.toThrow(/no_room/);
    await expect(writer.flush()).rejects.toThrow(/no_room/);
    await writer.close();
    expect(await linesOf(store, "a")).toEqual(["1"]);
  });
});

describe("tables", () => {
  test.each(["read committed", "serializable"])("many start at once on no tables, in %s", async (isolation) => {
    const options = `-c default_transaction_isolation=${isolation.replace(" ", "\\ ")}`;
    const pools = Array.from({ length: 8 }, () => newPool({ options }));
    for (let round = 0; round < 5; round++) {
      const { schema, store } = newStore();
      if (round % 2) await pool.query(`CREATE SCHEMA ${schema}`);
      await Promise.all(pools.map((on, at) => put(postgresStore(on, { schema }), `${at}`, ["1"])));
      expect(await linesOf(store, "7")).toEqual(["1"]);
    }
  });

  test("a role that may not create anything is told so, and then works on tables that another made", async () => {
    const { schema, store } = newStore();
    await pool.query("CREATE ROLE plain LOGIN");
    const plain = postgresStore(newPool({ connectionString: server.url.replace("jaz@", "plain@") }), { schema });
    await expect(plain.open("a")).rejects.toThrow(/permission denied/);
    await linesOf(store, "a");
    await pool.query(`GRANT USAGE ON SCHEMA ${schema} TO plain;
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA ${schema} TO plain`);
    await put(plain, "a", ["1"]);
    expect(await linesOf(plain, "a")).toEqual(["1"]);
  });

  test("a role that owns only its schema makes its tables there", async () => {
    await pool.query("CREATE ROLE tenant LOGIN; CREATE SCHEMA tenant AUTHORIZATION tenant");
    const on = newPool({ connectionString: server.url.replace("jaz@", "tenant@") });
    await put(postgresStore(on, { schema: "tenant" }), "a", ["1"]);
    expect((await pool.query("SELECT line FROM tenant.jaz_lines")).rows).toEqual([{ line: "1" }]);
  });

  test("tables of a newer release are refused", async () => {
    const { store, rival, schema } = newStore();
    await linesOf(rival, "a");
    await pool.query(`INSERT INTO ${schema}.jaz_migrations VALUES (1000)`);
    const error = await failureOf(budgetPool({ usd: 1, store, key: "k" }).readSpent());
    expect([error.name, error.message]).toEqual(["StoreError", expect.stringMatching(/version 1000.*upgrade jaz-ts/)]);
  });

  test("a schema is any name that PostgreSQL can hold, and one pool and schema are one store", async () => {
    const schema = `A"; $1 $$ 'é.b`;
    await put(postgresStore(pool, { schema }), "a", ["1"]);
    expect((await pool.query("SELECT FROM pg_tables WHERE schemaname = $1", [schema])).rowCount).toBe(3);
    expect(postgresStore(pool)).toBe(postgresStore(pool, { schema: "jaz", leaseMs: 15_000 }));
    for (const bad of [{ schema: "" }, { schema: "a\0" }, { schema: "é".repeat(32) }, { leaseMs: 0 }, { table: "a" }]) {
      expect(() => postgresStore(pool, bad)).toThrow(UsageError);
    }
    expect(() => postgresStore(server.url)).toThrow(/needs a pool/);
  });

  test("the tables that the first release made are still read and written", async () => {
    const file = fixture("postgres-1.sql");
    execFileSync(postgresProgram("psql"), ["--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", file, server.url]);
    const store = postgresStore(pool, { schema: "version_1" });
    for (const [at, id] of STORED_IDS.entries()) {
      const writer = await store.open(id);
      writer.append("null");
      await writer.close();
      expect(await linesOf(store, id)).toEqual([`${at}`, '"é"', "null"]);
    }
  });
});
