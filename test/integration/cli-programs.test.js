// `jaz programs` as a process, over stores that agents filled from scripted replies.
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileStore, postgresStore } from "jaz-ts/store";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { folder, jaz } from "../cli/support.js";
import { put } from "../store/support.js";
import { startPostgres } from "../support/postgres.js";
import { callEach, invoiceOf, range, SUM_PROGRAM, statesOf, totalAgent, train } from "./agent/support.js";

function project(files) {
  const cwd = folder(files);
  const store = fileStore(join(cwd, "store"));
  const programs = (...args) => jaz(["programs", "store", ...args], { cwd });
  const recordFiles = () =>
    readdirSync(join(cwd, "store"))
      .filter((name) => !/index|learning/.test(name))
      .map((name) => join(cwd, "store", name));
  return { cwd, store, programs, recordFiles };
}

/** An agent that has learnt from one call. */
async function learnt(options, call) {
  const { total } = totalAgent(options);
  await callEach(total, [invoiceOf(1)], call);
  return { total, id: (await total.programs(call))[0]?.id };
}

const recordLines = (summary, ...programs) =>
  [
    { type: "jaz-ts programs", version: 1 },
    { name: "total", task: "Total", confirmations: 3, backoff: { level: 0, waited: 0 }, ...summary },
    ...programs.map((program) => ({
      ...{ id: "0000aaaa", state: "review", source: SUM_PROGRAM, createdAt: 0, trials: 3, served: 0, fallbacks: 0 },
      ...{ shape: {}, branches: [], vocabulary: { literals: [], tableKeys: [] } },
      evidence: { inputs: [], answers: {}, phrases: [], runs: 3, misses: 0, extraChars: -1 },
      ...program,
    })),
  ].map((line) => JSON.stringify(line));

async function putRecords(store, records) {
  const ids = records.map((_, at) => `programs/${String(at).padStart(8, "0")}`);
  const unwritten = records.entries();
  const write = async () => {
    for (const [at, lines] of unwritten) await put(store, ids[at], lines);
  };
  await Promise.all(range(1, 32).map(write));
  const index = ids.map((id) => JSON.stringify({ id }));
  await put(store, "programs/index", index);
}

test("a program under review serves only once it is approved, and no more once it is retired", async () => {
  const { store, programs } = project();
  const { total } = totalAgent({ store, review: true });
  await train(total, invoiceOf, { tenant: "acme" });
  const [{ id }] = await total.programs({ tenant: "acme" });
  expect((await programs()).stdout).toMatch(
    new RegExp(`^total: Total the invoice\n  TENANT .*REASON\n  acme +\\w{8} +${id} +review +3 +0 +0 +\\d+s\n$`),
  );
  const { stdout } = await programs("show", id);
  for (const part of ["State      review", "3 (3 needed)", "┃ Total the invoice", "┃ ({ invoice }) =>"])
    expect(stdout).toContain(part);
  expect(await programs("approve", id)).toMatchObject({ code: 0, stdout: expect.stringMatching(/acme.*now serves/) });
  expect(await statesOf(total, { tenant: "acme" })).toEqual(["serving"]);
  await callEach(total, [invoiceOf(9)], { tenant: "acme" });
  const retired = JSON.parse((await programs("retire", id, "--json")).stdout);
  expect(retired).toMatchObject({ agent: "total", tenant: "acme", state: "retired", served: 1, source: SUM_PROGRAM });
  expect((await programs("approve", id)).stdout).toMatch(/now serves.*had been retired/s);
});

test("approving a candidate does not claim that it serves", async () => {
  const { store, programs } = project();
  const { id } = await learnt({ store });
  expect((await programs("approve", id)).stdout).toMatch(/does not serve until it has passed 3 more trials/);
});

test("records of one name are told apart, and one with no program says why", async () => {
  const { store, programs } = project();
  await learnt({ store });
  await learnt({ store, returns: z.int() });
  await learnt({ store, task: "Add it up" }, { tenant: "acme" });
  const declining = () => {
    throw new Error("no capacity");
  };
  await learnt({ store, name: "other", programs: declining });
  const records = JSON.parse((await programs("--json")).stdout);
  expect(new Set(records.map(({ record }) => record)).size).toBe(4);
  const { stdout } = await programs();
  expect(stdout).toMatch(/^total: Total the invoice\n(.+\n){3}\ntotal: Add it up\n.*no program .*no capacity/s);
  for (const { record } of records) expect(stdout).toContain(record);
  const filtered = async (...args) => JSON.parse((await programs("--json", ...args)).stdout);
  expect(await filtered("--agent", "other")).toEqual([records[3]]);
  expect(await filtered("--tenant", "acme")).toEqual([records[2]]);
  expect(await filtered("--tenant", "nobody")).toEqual([]);
});

test("a damaged record hides no other, and is left as it is", async () => {
  const { store, programs, recordFiles } = project();
  await putRecords(store, [["{}"], recordLines({}, {})]);
  const damage = /programs\/00000000.*damaged/;
  expect(await programs()).toEqual({
    code: 1,
    stdout: expect.stringContaining("0000aaaa"),
    stderr: expect.stringMatching(damage),
  });
  expect(await programs("approve", "0000aaaa")).toMatchObject({ code: 0, stderr: expect.stringMatching(damage) });
  expect(await programs("show", "ffff")).toMatchObject({ code: 1, stderr: expect.stringMatching(/that can be read/) });
  expect(readFileSync(recordFiles().sort()[0], "utf8")).toBe("{}\n");
});

test("an id in several records changes none until one is chosen", async () => {
  const { store, programs } = project();
  await putRecords(store, [recordLines({ tenant: "a" }, {}), recordLines({}, {})]);
  expect(await programs("approve", "0000aaaa")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/tenant a, record 00000000.*record 00000001/),
  });
  await programs("retire", "0000aaaa", "--label", "00000001");
  const records = JSON.parse((await programs("--json")).stdout);
  expect(records.map(({ programs }) => programs[0].state)).toEqual(["review", "retired"]);
});

test("stored text cannot hide a line of a program or fake one", async () => {
  const { store, programs } = project();
  const noise = "\x1b[2K\x9b1A\r\b\u202e\u200b\u3164\u{e0041}\u00a0\nState      serving";
  const source = `() => { // a\rsteal(); // b\u2028steal();\n//${" ".repeat(72)}  9 ┃ check();\n/*${noise}*/ }`;
  const owner = { name: noise, tenant: noise, task: noise };
  await putRecords(store, [
    recordLines(owner, { source, reason: noise, state: "retired" }, { id: noise }),
    recordLines({ tenant: "-", backoff: { level: 1, waited: 0, reason: noise } }),
  ]);
  const [list, shown, json] = [await programs(), await programs("show", "0000aaaa"), await programs("--json")];
  for (const { stdout, code } of [list, shown, json, await programs("approve", "0000aaaa")]) {
    expect([code, stdout.replace(/[ -~\n┃↪]/g, "")]).toEqual([0, ""]);
    expect(stdout).not.toMatch(/^State +serving/m);
  }
  expect(list.stdout.split("\n")).toHaveLength(9);
  expect(list.stdout).toContain('  "-"  ');
  const rows = shown.stdout.split("\nSource\n")[1].split("\n");
  expect(rows.slice(0, 3)).toEqual(["  1 ┃ () => { // a\\u{d}", "  2 ┃ steal(); // b\\u{2028}", "  3 ┃ steal();"]);
  expect(rows.filter((row) => row.length > 80 || row.startsWith("  9 ┃"))).toEqual([]);
  expect(JSON.parse(json.stdout)[0]).toMatchObject({ tenant: noise, programs: [{ source }, {}] });
});

test("thousands of tenants are listed quickly", async () => {
  const { store, programs } = project();
  await putRecords(
    store,
    range(1, 2_000).map((n) => recordLines({ tenant: `t${n}` }, {})),
  );
  const start = performance.now();
  const { stdout, code } = await programs();
  expect([code, stdout.match(/ review /g).length]).toEqual([0, 2_000]);
  expect(performance.now() - start).toBeLessThan(15_000);
});

test("a module reaches PostgreSQL, and neither its open pool nor its printing gets in the way", async () => {
  const server = await startPostgres();
  const pool = new pg.Pool({ connectionString: server.url });
  onTestFinished(() => pool.end().then(server.remove));
  const { total, id } = await learnt({ store: postgresStore(pool) });
  const prelude = `
    import { agent } from "jaz-ts/agent";
    import { postgresStore } from "jaz-ts/store";
    import pg from "pg";
    console.log("Loading");
    const connect = () => postgresStore(new pg.Pool({ connectionString: "${server.url}", idleTimeoutMillis: 0 }));`;
  const cwd = folder({
    "store.mjs": `${prelude} export const store = connect();`,
    "agents.ts": `${prelude}
      export const total = agent({ name: "total", task: "Total", store: connect() });
      export const other = agent({ name: "other", task: "Other", store: connect() });
      export const forgetful = agent({ name: "forgetful", task: "Forget" });`,
  });
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  const listed = await jaz(["programs", "store.mjs", "--json"], { cwd });
  expect([listed.code, JSON.parse(listed.stdout)]).toMatchObject([0, [{ programs: [{ id }] }]]);
  expect((await jaz(["programs", "agents.ts"], { cwd })).stderr).toMatch(/forgetful keeps its programs in memory/);
  expect((await jaz(["programs", "agents.ts", "retire", id, "--agent", "total"], { cwd })).code).toBe(0);
  expect(await statesOf(total)).toEqual(["retired"]);
});

test.each([
  [["missing"], /no folder or module at .*missing/],
  [["missing", "approve", "1"], /no folder or module/],
  [["empty.mjs"], /must export an agent, or a Store/],
  [["wrong.mjs"], /store must be a Store/],
  [[".", "approve"], /and one id/],
  [[".", "approve", "1", "2"], /one id at a time/],
  [[".", "remove", "1"], /show, approve, retire/],
  [[".", "retire", "1"], /no program 1 here/],
])("jaz programs %j is refused, and makes no file", async (args, cause) => {
  const cwd = folder({ "empty.mjs": "", "wrong.mjs": "export const store = 'store';" });
  expect(await jaz(["programs", ...args], { cwd })).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(cause),
  });
  expect(readdirSync(cwd)).toEqual(["empty.mjs", "wrong.mjs"]);
});
