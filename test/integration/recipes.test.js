import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { modelServer } from "../support/model-server.js";
import { childrenOf } from "../support/processes.js";
import { dataRecipes } from "./recipes/data-suite.js";
import { productionRecipes } from "./recipes/production-suite.js";
import {
  ALL_PAGES,
  buildSqlite,
  installProject,
  PAGES,
  run,
  SNIPPETS,
  VERSIONS,
  writeFiles,
} from "./recipes/project.js";
import { TOKEN, ticketService } from "./recipes/ticket-service.js";
import { toolRecipes } from "./recipes/tools-suite.js";

const repository = process.cwd();
const root = mkdtempSync(join(tmpdir(), "jaz-recipes-"));
const compilerOptions = { module: "nodenext", target: "es2022", strict: true, skipLibCheck: true, types: ["node"] };
let project;
let inProject;
let sqliteBuilt;
let typeErrors;

beforeAll(async () => {
  project = await installProject(root);
  inProject = createRequire(join(project, "package.json"));
  sqliteBuilt = buildSqlite(project);
  sqliteBuilt.catch(() => {});
  const strictest = { noUncheckedIndexedAccess: true, verbatimModuleSyntax: true, noUnusedLocals: true };
  writeFiles(project, {
    "tsconfig.json": { compilerOptions: { ...compilerOptions, ...strictest, outDir: "dist" }, include: ["*.ts"] },
  });
  typeErrors = await run(resolve("node_modules/.bin/tsc"), ["-p", project]).catch(({ message }) => message);
  copyFileSync(join(project, "read-sqlite.mjs"), join(project, "dist/read-sqlite.mjs"));
  // The recipes open their databases by relative paths.
  process.chdir(project);
});
afterAll(async () => {
  await sqliteBuilt?.catch(() => {});
  process.chdir(repository);
  rmSync(root, { recursive: true });
});

const importRecipe = (name) => import(join(project, "dist", name));
const importPackage = (name) => import(inProject.resolve(name));
const digestOf = (file) => createHash("sha1").update(readFileSync(file)).digest("hex");

/** Calls a recipe with scripted replies. Gives its result, and all that the model was told. */
async function withReplies(replies, ask) {
  const [{ withOptions }, { scripted }] = await Promise.all(["jaz-ts", "jaz-ts/testing"].map(importPackage));
  const model = scripted(replies);
  const result = await withOptions({ model }, ask);
  const messages = model.requests.at(-1).messages.filter(({ role }) => role !== "assistant");
  return { result, told: messages.map(({ content }) => content).join("\n") };
}

/** The rows of an agent's query, or its error's message. */
async function queryThrough(ask, request) {
  const code = `return await query(${JSON.stringify(request)}).catch((error) => error.message)`;
  return (await withReplies([code], () => ask("Query"))).result;
}

test("every snippet names its file, and type-checks against the real libraries", () => {
  expect(Object.keys(SNIPPETS)).toHaveLength(ALL_PAGES.match(/^```[jt]s$/gm).length);
  expect(typeErrors).toBe("");
});

test("the pages' install commands name the packages that are tested", () => {
  const named = [...ALL_PAGES.matchAll(/^npm install (?:--save-dev )?(.*)/gm)].flatMap(([, list]) => list.split(" "));
  const tested = named.map((specifier) => {
    const [, name, major = ""] = /^(.+?)(?:@(\d+))?$/.exec(specifier);
    return VERSIONS[name]?.startsWith(major) ? name : `untested: ${specifier}`;
  });
  expect([...new Set(tested)].sort()).toEqual(Object.keys(VERSIONS).sort());
});

test("the index leads to every page", () => {
  const { "README.md": index, ...recipes } = PAGES;
  expect(Object.keys(recipes).filter((name) => !index.includes(`](${name})`))).toEqual([]);
});

describe("data", dataRecipes);
describe("services and other agents", toolRecipes);
describe("production", productionRecipes);

describe("unit tests", () => {
  const REPLY = `const late = orders.filter((order) => order.daysLate > 7);
    for (const { id } of late) await refund({ id });
    return late.length`;
  const pick = (...names) => Object.fromEntries(names.map((name) => [name, SNIPPETS[name]]));
  const forJest = SNIPPETS["refunds.test.ts"].replace('"vitest"', '"@jest/globals"').replace(/\bvi\b/g, "jest");
  const tsconfig = (module) => ({ compilerOptions: { ...compilerOptions, module, isolatedModules: true } });
  const commonJs = { "package.json": {}, "refunds.test.ts": forJest, ...pick("jest.config.cjs", "jest.setup.mjs") };
  const RUNNERS = {
    vitest: { "package.json": { type: "module" }, ...pick("refunds.test.ts") },
    "jest-esm": {
      "package.json": { type: "module" },
      "tsconfig.json": tsconfig("nodenext"),
      "refunds.test.ts": forJest,
      ...pick("jest.config.mjs"),
    },
    "jest-commonjs": { ...commonJs, "tsconfig.json": tsconfig("commonjs") },
    "jest-babel": {
      ...commonJs,
      "jest.config.cjs": SNIPPETS["jest.config.cjs"].replace(/.*leave this out.*/, ""),
      "babel.config.json": {
        presets: ["@babel/preset-typescript"],
        plugins: ["@babel/plugin-transform-modules-commonjs"],
      },
    },
  };

  /** Jest is given no --forceExit, so a process that stays alive fails the test. */
  function runTests(cwd, env) {
    const isVitest = cwd.endsWith("vitest");
    const args = isVitest ? ["vitest", "run"] : ["jest", `--cacheDirectory=${root}/jest`];
    const flags = isVitest ? {} : { NODE_OPTIONS: "--experimental-vm-modules" };
    const basics = { PATH: process.env.PATH, NO_COLOR: "1", JAZ_CONFIG_DIR: join(root, "config") };
    const options = { cwd, env: { ...basics, ...flags, ...env }, timeout: 120_000 };
    return run(process.execPath, [join(project, "node_modules/.bin", args[0]), ...args.slice(1)], options);
  }

  test.each(Object.keys(RUNNERS))(
    "%s records from a scripted server, replays under fake timers, and fails on a changed prompt",
    async (name) => {
      const cwd = writeFiles(join(project, name), { ...pick("refunds.ts"), ...RUNNERS[name] });
      const { baseUrl, requests } = await modelServer([REPLY]);
      expect(await runTests(cwd, { RECORD: "1", JAZ_MODEL: "openai/test", JAZ_BASE_URL: baseUrl })).toMatch(/2 passed/);
      expect(requests).toHaveLength(1);

      const original = RUNNERS[name]["refunds.test.ts"];
      const faked = `${original}\n${name === "vitest" ? "vi" : "jest"}.useFakeTimers();`;
      const changed = original.replace("daysLate: 9", "daysLate: 10");
      writeFiles(cwd, { "refunds.test.ts": faked, "changed.test.ts": changed });
      const output = await runTests(cwd).catch(({ message }) => message);
      expect(output).toMatch(/1 failed(,| \|) 3 passed/);
      expect(output).toMatch(/FAIL +(\.\/)?changed\.test\.ts[\s\S]*DivergenceError/);
    },
  );

  test("values and errors that Node makes, and fake dates, behave under Jest as they do in Node", async () => {
    const cwd = writeFiles(join(project, "realms"), {
      "package.json": { type: "module", jest: { transform: {} } },
      "cases.js": readFileSync(resolve(repository, "test/integration/recipes/realm-cases.js"), "utf8"),
      "node.js": 'import { runCases } from "./cases.js"; console.log(await runCases());',
      "cases.test.js": `import { writeFileSync } from "node:fs";
        import { jest } from "@jest/globals";
        import { runCases } from "./cases.js";
        test.each(["real", "fake"])("%s timers", async (timers) => {
          if (timers === "fake") jest.useFakeTimers();
          writeFileSync(timers + ".json", await runCases());
        }, 100_000);`,
    });
    const env = { JAZ_BASE_URL: (await modelServer(() => "return 7")).baseUrl, OPENAI_API_KEY: "test" };
    const [inNode] = await Promise.all([run(process.execPath, ["node.js"], { cwd, env }), runTests(cwd, env)]);
    const expected = JSON.parse(inNode);
    expect(expected).toMatchObject({
      "a doc comment": true,
      "a model over HTTP": 7,
      "a tool's fetched JSON": { end: 1, replayed: 1 },
    });
    for (const timers of ["real", "fake"]) {
      expect(JSON.parse(readFileSync(join(cwd, `${timers}.json`), "utf8")), timers).toEqual(expected);
    }
  });
});

describe("an OpenAPI service", () => {
  async function askTickets(replies, confirm, token = TOKEN) {
    const { url, requests } = await ticketService();
    vi.stubEnv("TICKETS_URL", url).stubEnv("TICKETS_TOKEN", token);
    onTestFinished(() => vi.unstubAllEnvs());
    const recipe = await importRecipe("tickets.js");
    return { requests, ...(await withReplies(replies, () => recipe.askTickets("Help", confirm))) };
  }

  test("the model sees the operations, reads need no approval, and an error status is a catchable error", async () => {
    const confirm = vi.fn();
    const replies = [
      "await api.read['get-ticket']({ id: '404' })",
      "await api.read['list-tickets']({ status: 'lost' })",
      "return [await api.read['list-tickets']({ status: 'open' }), await api.read['get-ticket']({ id: 'a/b?c' })]",
    ];
    const { result, told, requests } = await askTickets(replies, confirm);
    expect(result).toEqual([[{ title: "Printer" }], { title: "Printer" }]);
    expect(requests).toEqual(["GET /tickets/404", "GET /tickets?status=open", "GET /tickets/a%2Fb%3Fc"]);
    expect(told).toMatch(/list-tickets"\]\(.*status\?: "open" \| "closed".*\n +Lists the tickets/);
    expect(told).toMatch(/create-ticket"\]\(.*title: string.*labels\?: string\[\]/);
    expect(told).toMatch(/ToolError.*404.*No such ticket[\s\S]*ToolArgumentError/);
    expect(told).not.toContain(TOKEN);
    expect(confirm).not.toHaveBeenCalled();
    expect(childrenOf(process.pid, /mcp-server/)).toEqual([]);
  });

  test("only GET is among the reads, and a write is sent only if it is approved", async () => {
    const confirm = vi.fn(async ({ argument }) => argument.title === "Approved");
    const code = `for (const write of Object.values(api.write)) await write({ id: "1", title: "No" }).catch(print);
      await api.write['create-ticket']({ title: "Approved", labels: ["a"] });
      await api.write['replace-ticket']({ id: "7", title: "Approved" });
      return Object.keys(api.read)`;
    const { result, requests } = await askTickets([code], confirm);
    expect(result).toEqual(["list-tickets", "get-ticket"]);
    expect(confirm).toHaveBeenCalledTimes(6);
    expect(requests).toEqual([
      'POST /tickets {"title":"Approved","labels":["a"]}',
      'PUT /tickets/7 {"title":"Approved"}',
    ]);
  });

  test("a token that the service refuses and repeats does not reach the model", async () => {
    const replies = ["print(api); await api.read['list-tickets']()", "return 1"];
    const { told } = await askTickets(replies, vi.fn(), "expired-token");
    expect(told).toContain("401");
    expect(told).not.toContain("expired-token");
  });
});

describe("a large table", () => {
  const ENDLESS = "SELECT sum(hash(a.id + b.id)) FROM events a, events b";
  let askEvents;
  const query = (sql) => queryThrough(askEvents, { sql });

  beforeAll(async () => {
    const instance = await inProject("@duckdb/node-api").DuckDBInstance.create();
    const connection = await instance.connect();
    // Hashes do not compress, so the table outgrows the recipe's memory limit.
    const noise = Array.from({ length: 8 }, (_, n) => `hash(i, ${n}) AS h${n}`);
    await connection.run(`COPY (
      SELECT i AS id, DATE '2030-01-01' + (i % 3)::INTEGER AS day, ${noise}
      FROM range(5000000) t(i)) TO 'events.parquet'`);
    connection.closeSync();
    instance.closeSync();
    await run(process.execPath, ["dist/load-events.js"]);
    ({ askEvents } = await importRecipe("events.js"));
    writeFiles(project, { "private.csv": "password\nswordfish\n" });
  });

  test("the model sees the schema, and aggregates more data than the memory limit holds", async () => {
    expect(statSync("events.duckdb").size).toBeGreaterThan(300e6);
    const sql = "SELECT day, count(*) AS count, max(COLUMNS('h.')) FROM events GROUP BY day ORDER BY day;";
    const replies = [
      'await query({ sql: "SELECT count(*) FROM (SELECT DISTINCT * FROM events)" })',
      `return await query({ sql: "${sql}" })`,
    ];
    const { result, told } = await withReplies(replies, () => askEvents("Count"));
    expect(told).toMatch(/CREATE TABLE events\(id BIGINT, "?day"? DATE, h0 UBIGINT/);
    expect(told).toContain("query(argument: { sql: string }): Promise<Record<string, unknown>[]>");
    expect(told).toContain("Out of Memory");
    expect(result.map(({ count }) => count)).toEqual([1_666_667, 1_666_667, 1_666_666]);
  });

  test("results are plain values in the query's order, and no integer is rounded", async () => {
    const sql = `SELECT id, day, day + INTERVAL 1 HOUR AS time, 9007199254740993 AS big, 1.10 AS price,
      {ids: [id]} AS nested, NULL AS missing FROM events ORDER BY id DESC LIMIT 1000`;
    const rows = await query(sql);
    expect(rows.map(({ id }) => id)).toEqual(Array.from({ length: 1000 }, (_, at) => 4_999_999 - at));
    expect(rows[0]).toStrictEqual({
      id: 4_999_999,
      day: "2030-01-02",
      time: "2030-01-02 01:00:00",
      big: "9007199254740993",
      price: "1.10",
      nested: { ids: [4_999_999] },
      missing: null,
    });
  });

  test.each(["FROM events", "SELECT repeat('x', 2000000)"])("too large a result is refused: %s", async (sql) => {
    expect(await query(sql)).toContain("over 1,000 rows or 1 MB");
  });

  test("SQL changes no data or setting, reaches no other file and loads no extension", async () => {
    const before = digestOf("events.duckdb");
    const statements = [
      "DELETE FROM events",
      "CREATE TEMP TABLE copy AS SELECT 1",
      "SELECT 1; DROP TABLE events",
      "COPY (SELECT 1) TO 'leak.csv'",
      "COPY (SELECT 1) TO 'events.duckdb'",
      "EXPLAIN ANALYZE COPY (SELECT 1) TO 'events.duckdb.wal'",
      "ATTACH 'leak.duckdb'",
      "SET enable_external_access = true",
      "INSTALL './private.csv'",
      "LOAD './private.csv'",
    ];
    for (const sql of statements) expect(await query(sql), sql).toContain("Expected a single SELECT");
    for (const from of ["'private.csv'", "read_text('private.csv')", "glob('*')", "'events.parquet'"]) {
      expect(await query(`FROM ${from}`), from).toContain("Permission Error");
    }
    // This function runs a COPY that query() refuses, and the database's own files count as internal.
    for (const file of ["events.duckdb", "events.duckdb.wal"]) {
      const copy = `WITH x AS (COPY (SELECT 1) TO '${file}' (FORMAT csv, USE_TMP_FILE false)) SELECT 1`;
      const sql = `FROM json_execute_serialized_sql(json_serialize_sql($$${copy}$$))`;
      expect(await query(sql), file).toContain("Permission Error");
    }
    expect(await query("FROM enable_logging(storage = 'file', storage_path = 'leak')")).toContain("locked");
    expect(await query("FROM sqlite_scan('private.csv', 't')")).toContain("is not in the catalog");
    expect(readdirSync(".").filter((name) => /^leak|\.wal$/.test(name))).toEqual([]);
    expect(digestOf("events.duckdb")).toBe(before);
  });

  test("cancelling interrupts queries, even those that still wait for a thread", async () => {
    const controller = new AbortController();
    const code = `await Promise.all(Array.from({ length: 8 }, () => query({ sql: "${ENDLESS}" })))`;
    const { withOptions } = await importPackage("jaz-ts");
    let started = 0;
    const cancelSoon = () => void (++started === 8 && sleep(500).then(() => controller.abort()));
    const hooks = [{ name: "cancel", callEnter: cancelSoon }];
    const asked = withReplies([code], () => withOptions({ hooks }, () => askEvents("Sum", controller.signal)));
    await expect(asked).rejects.toMatchObject({ name: "CancelledError" });
    // A query that went on would keep its connection.
    await expect.poll(() => query("FROM duckdb_connection_count()")).toEqual([{ count: 1 }]);
  });

  test("a query is interrupted at its deadline", async () => {
    const clock = setInterval(() => vi.setSystemTime(Date.now() + 61_000), 1000);
    onTestFinished(() => {
      clearInterval(clock);
      vi.useRealTimers();
    });
    expect(await query(ENDLESS)).toMatch(/interrupt/i);
  });
});

describe("a database", () => {
  const ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
  const readers = () => childrenOf(process.pid, /read-sqlite/);
  let askShop;
  let database;
  const query = (sql, params) => queryThrough((task) => askShop(task, vi.fn()), { sql, params });

  beforeAll(async () => {
    await sqliteBuilt;
    const Database = inProject("better-sqlite3");
    database = new Database("shop.db");
    const others = Array.from({ length: 1000 }, (_, n) => `CREATE TABLE other${n} (id INTEGER, description TEXT);`);
    database.exec(`BEGIN; ${others.join("")}
      CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, status TEXT, note TEXT /* why it was cancelled */);
      WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 2000)
      INSERT INTO orders SELECT i, iif(i < 3, 'O''Neil', 'Ada'), 'open', NULL FROM n; COMMIT`);
    new Database("private.db").exec("CREATE TABLE secrets (text)").close();
    ({ askShop } = await importRecipe("shop.js"));
  });
  afterAll(() => database?.close());

  test("the model sees all of a long schema, and reads without approval", async () => {
    const confirm = vi.fn();
    const code = `return await query({ sql: "SELECT id FROM orders WHERE customer = ?;", params: ["O'Neil"] })`;
    const { result, told } = await withReplies([code], () => askShop("List", confirm));
    expect(result).toEqual([{ id: 1 }, { id: 2 }]);
    expect(told.match(/CREATE TABLE/g)).toHaveLength(1001);
    expect(told).toContain("note TEXT /* why it was cancelled */");
    expect(told).toContain("cancelOrder(argument: { id: number /* integer */; note: string }): Promise<boolean>");
    expect(confirm).not.toHaveBeenCalled();
  });

  test("a parameter is a value, not SQL, and no integer is rounded", async () => {
    expect(await query("SELECT id FROM orders WHERE customer = ?", ["' OR 1 --"])).toEqual([]);
    expect(await query("SELECT 9007199254740993 AS big")).toEqual([{ big: "9007199254740993" }]);
  });

  test("a query changes no data, and reaches no other file", async () => {
    const before = digestOf("shop.db");
    const refusals = {
      "DELETE FROM orders RETURNING id": "must begin with SELECT",
      "VACUUM INTO 'leak.db'": "must begin with SELECT",
      "ATTACH 'private.db' AS other": "must begin with SELECT",
      "PRAGMA journal_mode = WAL": "must begin with SELECT",
      "WITH x AS (SELECT 1) DELETE FROM orders RETURNING id": "readonly database",
      "SELECT 1; DROP TABLE orders": "more than one statement",
      "SELECT load_extension('./private.db')": "not authorized",
    };
    for (const [sql, reason] of Object.entries(refusals)) expect(await query(sql), sql).toContain(reason);
    expect(existsSync("leak.db")).toBe(false);
    expect(digestOf("shop.db")).toBe(before);
  });

  test("too large a result is refused, not cut short", async () => {
    expect(await query("SELECT * FROM orders LIMIT 1000")).toHaveLength(1000);
    expect(await query("SELECT * FROM orders")).toContain("over 1,000 rows");
    expect(await query("SELECT hex(zeroblob(1000000))")).toContain("1 MB");
  });

  test("only an approved change is made, and its text is stored as it is", async () => {
    const note = "'; DROP TABLE orders; --";
    const confirm = vi.fn(async ({ argument }) => argument.id !== 5);
    const code = `const results = [];
      for (const id of [5, 6, 6]) results.push(await cancelOrder({ id, note: "${note}" }).catch(({ name }) => name));
      return results`;
    const { result } = await withReplies([code], () => askShop("Cancel", confirm));
    expect(result).toEqual(["CallRefusedError", true, false]);
    expect(database.prepare("SELECT id, note FROM orders WHERE status <> 'open'").all()).toEqual([{ id: 6, note }]);
  });

  test("an endless query leaves the host running, and cancelling ends it", async () => {
    const controller = new AbortController();
    const asked = withReplies([`await query({ sql: "${ENDLESS}" })`], () =>
      askShop("Count", vi.fn(), controller.signal),
    );
    await expect.poll(readers).toHaveLength(1);
    controller.abort();
    await expect(asked).rejects.toMatchObject({ name: "CancelledError" });
    // Sooner than the query's own timeout would end it.
    await expect.poll(readers, { timeout: 5000 }).toEqual([]);
  });

  test("an endless query ends at its timeout", async () => {
    expect(await query(ENDLESS)).toContain("may take 10 s");
    expect(readers()).toEqual([]);
  });
});
