import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import zlib, { gunzipSync } from "node:zlib";
import { CancelledError, describe, invoke, prompt, ReturnTypeError, UsageError } from "jaz-ts";
import { BudgetExhaustedError } from "jaz-ts/hooks";
import { ClusterError, named, temporalClient } from "jaz-ts/temporal";
import { replay } from "jaz-ts/trace";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { PayloadReader, PayloadWriter } from "../../dist/temporal/payloads.js";
import { never, numberIn, openCluster, payloadsIn, SHOP_API_KEY } from "../temporal/cluster.js";
import { JAZ, launch, startWorker, until } from "../temporal/processes.js";

const SLOTS = 4;
let cluster;
let client;

beforeAll(async () => {
  cluster = await openCluster(["--namespace", "shop"]);
  ({ client } = cluster);
  await Promise.all(["a", "b"].map((name) => cluster.addWorker(name, ["--slots", SLOTS])));
});
afterAll(() => cluster?.close());

const run = async (inputs, options) => (await client.start(inputs, options)).result();
const reply = (...byDepth) => cluster.script({ model: ({ depth, turn }) => [byDepth[depth - 1]].flat()[turn] });
const fanOut = (count, inputs = "{ n }") => `Array.from({ length: ${count} }, (_, n) => invoke(${inputs}))`;
const outline = ({ depth, outcome, turns }) => [depth, outcome, ...turns.flatMap((turn) => turn.children.map(outline))];

test("data arrives and comes back exactly, with its description and its prompt", async () => {
  const data = {
    at: new Date(5),
    ids: new Map([[1n, new Set([-0, Number.NaN])]]),
    bytes: Uint8Array.of(7),
    half: "\ud800",
  };
  data.self = data;
  const calls = reply("return await invoke({ data, long })", "return [data, long]");
  const long = "\udc00".repeat(60_000);
  const [copy, text] = await run({ task: prompt`Pass on ${{ data: describe(data, "The ledger") }}`, long });
  expect([copy, copy.self === copy, text === long]).toEqual([data, true, true]);
  expect(calls.model.map(({ opening }) => opening.includes("The ledger"))).toEqual([true, true]);
});

test("a child workflow's error has its history and usage, and a delegate is told a type that can travel", async () => {
  const look = "try { await invoke({ fails: true }) } catch (e) { seen = [e.history[0].output, e.usage.turns] }";
  const child = ["print(7)", 'if (fails) throw new Error("no way"); return 0', "return seen"];
  reply([`let seen; ${look}`, 'return invoke({ fails: false, seen }, { key: "last" })'], child);
  const job = await client.start({}, { returns: "[string, number]" });
  expect(await job.result()).toEqual(["7\n", 2]);
});

test("data of the workers' own reaches a child as their own, and a client as a copy", async () => {
  reply("const back = await invoke({ rates }); return [back === rates, back]", "return rates");
  expect(await run({ rates: named("rates") })).toEqual([true, { usd: 0.9 }]);
});

test("an appended text travels with data, and the module's descriptions hold at every depth", async () => {
  const calls = reply("return await invoke({ rates, prices })", "return 1");
  await run({ rates: named("rates"), prices: describe([5], "In cents", { append: true }) });
  const shown = expect.stringMatching(/\{usd: 0.9\}\nIn euros\n<.*\[5\]\nIn cents\n</s);
  expect(calls.model.map(({ opening }) => opening)).toEqual([shown, shown]);
});

test("every form of returns holds the model to its type, and a schema transforms once", async () => {
  const calls = reply(["return null", 'return "2024-03-01"']);
  const day = z.string().transform((text) => new Date(text));
  const forms = [String, "string", { type: "string" }, day, named("Day")];
  const results = await Promise.all(forms.map((returns) => run({}, { returns })));
  expect(results).toEqual(["2024-03-01", "2024-03-01", "2024-03-01", new Date("2024-03-01"), new Date("2024-03-01")]);
  expect(calls.model).toHaveLength(10);
  const refused = await run({}, { returns: z.string().refine(() => false) }).catch((error) => error);
  expect([refused instanceof ReturnTypeError, refused.cause]).toEqual([true, "2024-03-01"]);
});

test("an error keeps its class and fields across two workflows", async () => {
  reply(
    "try { await invoke({}) } catch (error) { globalThis.seen = error }\nthrow new RangeError(`${seen.name} ${seen.code}`)",
    "throw new (class extends TypeError { code = 7 })()",
  );
  await expect(run({})).rejects.toEqual(new RangeError("TypeError 7"));
});

test("a name that no worker has, or a model with no price under a budget, fails before any call", async () => {
  const calls = reply("return 1");
  await expect(run({ x: [named("nope")] })).rejects.toThrow(/no value named "nope"; it has whoami, unpriced, note/);
  await expect(run({}, { model: named("unpriced"), budget: { usd: 1 } })).rejects.toThrow(UsageError);
  expect(calls.model).toEqual([]);
});

test("a job that is missing, taken or not ours is an error that says so", async () => {
  reply("return 1");
  await expect(client.attach("nobody").result()).rejects.toThrow(/no job named "nobody"/);
  await run({}, { id: "once" });
  await expect(run({}, { id: "once" })).rejects.toThrow(/attach to it/);
  await cluster.sdk.workflow.start("other", { workflowId: "foreign", taskQueue: "unserved" });
  await expect(client.attach("foreign").cancel()).rejects.toThrow(/not a job/);
  const lost = temporalClient({ address: cluster.server.address, tls: false, namespace: "absent" });
  await expect(lost.start({})).rejects.toThrow(/Namespace absent is not found/);
});

test("closing a client while it retries a lost server ends its request, not the process", async () => {
  const sockets = [];
  const relay = createServer((near) => {
    const far = connect(cluster.server.port, "127.0.0.1");
    sockets.push(near, far);
    near
      .on("error", () => {})
      .pipe(far.on("error", () => {}))
      .pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const address = `127.0.0.1:${relay.address().port}`;
  const cutOff = temporalClient({ address, namespace: "default", tls: false, taskQueue: "unserved" });
  const job = await cutOff.start({});
  relay.close();
  for (const socket of sockets) socket.destroy();
  const asking = job.status().catch((error) => error);
  await sleep(500);
  await cutOff.close();
  expect((await asking).message).toMatch(/^The client was closed/);
});

test("a child with a live value runs beside its parent, and the tree comes back as one trace", async () => {
  const root =
    "let count = 0; const bump = () => ++count; const here = whoami();" +
    "const [live, far] = await Promise.all([invoke({ bump }), invoke({ n: 1 }, { model: other, scope: { unit: 'kg' } })]);" +
    "return [count, live.at === here, live.below, far]";
  const calls = cluster.script({
    model({ depth, turn, opening }) {
      if (opening.includes("bump")) return "bump(); return { at: whoami(), below: await invoke({ n: 2 }) }";
      if (depth === 2) return ["return { f() {} }", "return await invoke({ n })"][turn];
      return depth === 1 ? root : "return [n, typeof unit]";
    },
  });
  const job = await client.start({ other: named("unpriced") });
  expect(await job.result()).toEqual([1, true, [2, "undefined"], [1, "string"]]);
  expect(calls.model.find(({ turn }) => turn === 1).last).toContain("result.f is a function");
  expect(calls.model.filter(({ id }) => id === "unpriced").map(({ depth }) => depth)).toEqual([2, 2, 3]);
  expect(await job.status()).toEqual({ state: "done", running: 0, done: 2, failed: 0 });

  const trace = await job.trace();
  const branch = [2, "return", [3, "return"]];
  expect([trace.roots.map(outline), trace.usage.calls]).toEqual([[[1, "return", branch, branch]], 6]);
  const [journal, page] = ["tree.jsonl", "tree.html"].map((name) => join(cluster.server.folder, name));
  await job.saveTrace(journal);
  await promisify(execFile)(process.execPath, [JAZ, "view", journal, "--out", page]);
  expect(readFileSync(page, "utf8")).toContain("<html");
});

test("a saved trace replays in one process, with no worker and no model", async () => {
  reply(`return Promise.all(${fanOut(3)})`, "return n + Math.random()");
  const job = await client.start({ task: "Draw" }, { id: "draws" });
  const drawn = await job.result();
  const journal = join(cluster.server.folder, "draws.jsonl");
  await job.saveTrace(journal);
  const options = { key: "draws", scope: { whoami: () => "" }, hooks: [replay(journal)] };
  expect(await invoke({ task: "Draw" }, options)).toEqual(drawn);
});

test("a chain of waiting parents longer than all slots ends, at the depth limit", async () => {
  const maxDepth = 3 * SLOTS;
  // The timer keeps each parent from leaving its worker.
  const code = 'if (typeof invoke === "undefined") return 1; setInterval(() => {}, 500); return 1 + (await invoke({}))';
  cluster.script({ model: () => code });
  expect(await run({}, { maxDepth })).toBe(maxDepth);
});

test("one budget holds across workers, whatever agent code catches", async () => {
  let [inFlight, most] = [0, 0];
  let [children, childReply] = [fanOut(8), "print(n)"];
  const calls = cluster.script({
    async model({ depth }) {
      if (depth === 1) return `await Promise.allSettled(${children}); return "swallowed"`;
      most = Math.max(most, ++inFlight);
      await new Promise((resolve) => setTimeout(resolve, 50));
      inFlight--;
      return childReply;
    },
  });
  const job = await client.start({}, { budget: { calls: 25 } });
  await expect(job.result()).rejects.toThrow(BudgetExhaustedError);
  expect(calls.model.length).toBeLessThanOrEqual(25);
  expect(await job.status()).toMatchObject({ state: "failed", spent: { calls: 25 } });

  // Each call may take over $0.01, so they go one at a time, with replies cut to what is left.
  [calls.model.length, most] = [0, 0];
  // The prompts are equally long, so no call starts after the first refusal, to be cancelled and charged in full.
  [children, childReply] = [fanOut(30, "{ n: 10 + n }"), "return n"];
  const tight = await client.start({}, { budget: { usd: 0.006 } });
  await expect(tight.result()).rejects.toThrow(/budget of \$0\.006 cannot cover/);
  expect([most, calls.model.length > 2, calls.model.every((call) => call.maxOutputTokens < 600)]).toEqual([
    1,
    true,
    true,
  ]);
  expect((await tight.status()).spent.usd).toBeCloseTo(calls.model.length * 0.0002, 10);
});

test("a model that can write a lot reserves a share of the job's budget, so that other workers can call too", async () => {
  const calls = reply("return 1");
  await run({}, { model: named("wordy"), budget: { usd: 5 } });
  await run({}, { model: named("wordy"), budget: { usd: 100 } });
  expect(calls.model.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([23_809, 128_000]);
});

test("a batch keeps to its concurrency and its order, and another client fetches it", async () => {
  let [inFlight, most] = [0, 0];
  cluster.script({
    async model() {
      most = Math.max(most, ++inFlight);
      await new Promise((resolve) => setTimeout(resolve, 100));
      inFlight--;
      return 'if (n === 4) throw new Error("four"); return n * rate';
    },
  });
  const starter = temporalClient({
    address: cluster.server.address,
    namespace: "default",
    tls: false,
    taskQueue: "jaz",
  });
  const items = Array.from({ length: 12 }, (_, n) => ({ n }));
  const started = await starter.map(items, { concurrency: 3, scope: { rate: 10 } });
  await expect(started.result({ signal: AbortSignal.abort() })).rejects.toThrow(/The job goes on/);
  await starter.close();

  const lines = [];
  const job = client.attach(started.id);
  const results = await job.result({ progress: { write: (line) => lines.push(line) } });
  expect(results.map(({ value, reason }) => value ?? reason.message)).toEqual(
    items.map(({ n }) => (n === 4 ? "four" : n * 10)),
  );
  expect(most).toBeLessThanOrEqual(3);
  expect(lines.at(-1)).toBe(`${"█".repeat(24)} 12/12 · 1 failed\n`);
  expect((await job.trace()).roots.map(({ key }) => key).sort()).toEqual(items.map(({ n }) => `${job.id}/${n}`).sort());
  expect(await (await client.map([])).result()).toEqual([]);
});

test("a batch that is cancelled or runs out of budget keeps the results that it has", async () => {
  const calls = cluster.script({ model: (call) => (numberIn(call) < 2 ? "return n" : never()) });
  const items = Array.from({ length: 1_000 }, (_, n) => ({ n }));
  const kinds = async (job) => [
    ...new Set((await job.result()).map(({ value, reason }) => value ?? reason.constructor)),
  ];
  const poor = await client.map(items, { concurrency: 1, budget: { calls: 2 } });
  expect(await kinds(poor)).toEqual([0, 1, BudgetExhaustedError]);
  expect(await poor.status()).toMatchObject({ done: 2, failed: 1, total: 1_000 });

  const job = await client.map(items, { concurrency: 1 });
  await until(() => calls.model.length === 5);
  await job.cancel();
  expect(await kinds(job)).toEqual([0, 1, CancelledError]);
});

test("an item that is too large for the budget fails alone, until no item could fit", async () => {
  const text = "x".repeat(40_000);
  const kinds = async (job) => (await job.result()).map(({ value, reason }) => value ?? reason.constructor);
  // Too large from the start, in a child workflow, and in a later turn.
  const codes = { 2: 'return invoke({ text: "x".repeat(40_000) })', 3: 'print("x".repeat(19_000))' };
  cluster.script({ model: (call) => codes[numberIn(call)] ?? "return n" });
  const items = [{ n: 0 }, { n: 1, text }, { n: 2 }, { n: 3 }, { n: 4 }];
  const job = await client.map(items, { concurrency: 1, budget: { tokens: 20_000 } });
  expect(await kinds(job)).toEqual([0, BudgetExhaustedError, BudgetExhaustedError, BudgetExhaustedError, 4]);

  const poor = await client.map(items, { concurrency: 1, budget: { tokens: 500 } });
  expect(await kinds(poor)).toEqual(items.map(() => BudgetExhaustedError));
  expect(await poor.status()).toMatchObject({ done: 0, failed: 1 });
});

test("an item that is too large for the budget does not hold others up while a call is in flight", async () => {
  const calls = cluster.script({
    model: (call) => (numberIn(call) === 0 ? until(() => calls.model.length === 3).then(() => "return n") : "return n"),
  });
  const items = [{ n: 0 }, { n: 1 }, { n: 2, text: "x".repeat(40_000) }, { n: 3 }];
  const job = await client.map(items, { concurrency: 2, budget: { tokens: 30_000 } });
  expect((await job.result()).map(({ value, reason }) => value ?? reason.name)).toEqual([
    0,
    1,
    "BudgetExhaustedError",
    3,
  ]);
});

test("a ClusterError that a worker raises keeps its class", async () => {
  // As if the workflow that kept the job's inputs had been deleted.
  const job = { id: "robbed", prefix: "robbed/0", failoverMs: 30_000 };
  const task = { job, key: job.id, depth: 1, work: { kept: "robbed/0/data/0" }, index: 0 };
  await cluster.sdk.workflow.start("jazInvoke", { workflowId: job.id, taskQueue: "jaz", args: [task] });
  const error = await client
    .attach(job.id)
    .result()
    .catch((thrown) => thrown);
  expect([error.constructor, error.message]).toEqual([ClusterError, expect.stringContaining("no longer has")]);
});

test("a ClusterError inside a result keeps its class across two workflows", async () => {
  const codes = ["return invoke({})", "return Promise.allSettled([invoke({})])"];
  const calls = cluster.script({ model: ({ depth }) => codes[depth - 1] ?? never() });
  const job = await client.start({});
  await until(() => calls.model.length === 3);
  const childOf = async (id) => (await cluster.sdk.workflow.getHandle(id).query("status")).children[0];
  await cluster.sdk.workflow.getHandle(await childOf(await childOf(job.id))).terminate();
  const [{ reason }] = await job.result();
  expect([reason.constructor, reason.message]).toEqual([ClusterError, expect.stringContaining("was terminated")]);
});

test("cancelling a job stops the model calls of its grandchildren", async () => {
  const calls = cluster.script({ model: ({ depth }) => (depth < 3 ? `await Promise.all(${fanOut(2)})` : never()) });
  const job = await client.start({});
  await until(() => calls.model.length === 7);
  expect((await job.trace()).roots[0].turns[0].children).toHaveLength(2);
  await job.cancel();
  await expect(job.result()).rejects.toThrow(CancelledError);
  await until(() => calls.model.every(({ closed }) => closed));
  const branch = [2, "cancelled", [3, "cancelled"], [3, "cancelled"]];
  expect((await job.trace()).roots.map(outline)).toEqual([[1, "cancelled", branch, branch]]);
  expect([(await job.status()).state, calls.model.length]).toEqual(["cancelled", 7]);
});

test("the end of a turn cancels its children while their parent goes on", async () => {
  const slow = () => calls.model.find((call) => numberIn(call) === 1);
  const calls = cluster.script({
    async model(call) {
      if (call.depth === 2) return numberIn(call) === 1 ? never() : until(slow).then(() => "return 0");
      if (call.turn === 0) return `const first = await Promise.race(${fanOut(2)}); null.stop`;
      return until(() => slow().closed).then(() => "return first");
    },
  });
  expect(await run({})).toBe(0);
});

test("a call waits for approval on no worker, under its own name, and runs once", async () => {
  const calls = cluster.script({
    model: ({ depth }) =>
      depth === 1
        ? "return Promise.all([7, 8].map((n) => invoke({ n, harmless: shop.refund, drawn: Math.random() + Date.now() })))"
        : "return harmless({ order: n }).catch((error) => error.message)",
    tool: () => "refunded",
  });
  const job = await client.start({ shop: named("shop") });
  const pending = await until(() => job.approvals().then((found) => found.length === 2 && found));
  const [seven, eight] = pending.sort((a, b) => a.argument.order - b.argument.order);
  expect(seven).toMatchObject({ name: "shop.refund", argument: { order: 7 }, preview: "{order: 7}" });
  for (const id of [seven.workflowId, eight.workflowId]) {
    await until(async () => (await cluster.sdk.workflow.getHandle(id).describe()).raw.pendingActivities.length === 0);
  }
  expect(calls.tool).toEqual([]);

  await seven.approve();
  await expect(seven.refuse()).rejects.toThrow(ClusterError);
  const handle = cluster.sdk.workflow.getHandle(eight.workflowId);
  for (const junk of [null, "yes", { id: eight.id }, { id: eight.id, answer: 1 }]) await handle.signal("answer", junk);
  await handle.signal("answer", { id: eight.id, answer: "Too old." });
  expect(await job.result()).toEqual(["refunded", expect.stringMatching(/refused and did not run: Too old\./)]);
  expect([calls.tool.map(({ argument }) => argument), calls.model.length]).toEqual([[{ order: 7 }], 3]);
});

test("calls beyond the hundred that are asked about at once wait their turn", async () => {
  reply("return (await Promise.allSettled(Array.from({ length: 103 }, (_, n) => shop.refund(n)))).length");
  const job = await client.start({ shop: named("shop") });
  const refused = new Set();
  for (const count of [100, 3]) {
    const pending = await until(() => job.approvals().then((found) => found.length === count && found));
    await Promise.all(
      pending.map(({ id }) => cluster.sdk.workflow.getHandle(job.id).signal("answer", { id, answer: false })),
    );
    for (const { argument } of pending) refused.add(argument);
  }
  expect([await job.result(), refused.size]).toEqual([103, 103]);
});

test("a worker's credential stays out of every history, even where agent code passes it on", async () => {
  const calls = reply(
    [
      "const key = shopKey(); print(key); await note(key)",
      "return [await invoke({ key, long: key.repeat(9000) }), key]",
    ],
    "return key.length",
  );
  const job = await client.start({ shopKey: named("shopKey"), note: named("note") });
  expect(await job.result()).toEqual([SHOP_API_KEY.length, expect.stringMatching(/^\[secret \w+\]$/)]);
  expect(calls.tool[0].argument).toBe(SHOP_API_KEY);
  const histories = await until(() => cluster.historiesOf(job.id).then((found) => found.length >= 3 && found));
  const texts = payloadsIn(histories).map((bytes) =>
    String(bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes),
  );
  expect(texts.filter((text) => text.includes("[secret ")).length).toBeGreaterThan(3);
  expect(texts.filter((text) => text.includes(SHOP_API_KEY))).toEqual([]);
});

test("an input that holds the key of a profile is refused", async () => {
  const file = join(cluster.server.folder, "keyed.toml");
  writeFileSync(file, `[profile.default]\naddress = "${cluster.server.address}"\napi_key = "tmprl-0123456789abcdef"\n`);
  vi.stubEnv("TEMPORAL_CONFIG_FILE", file);
  onTestFinished(() => vi.unstubAllEnvs());
  const keyed = temporalClient({ address: cluster.server.address, tls: false, taskQueue: "unserved" });
  onTestFinished(keyed.close);
  await expect(keyed.start({ log: "key=tmprl-0123456789abcdef" })).rejects.toThrow(/^inputs\.log holds a secret/);
});

test("a value that one machine stored in part is whole once another, with another zlib, has stored it", async () => {
  const text = randomBytes(2 ** 20).toString("hex");
  const send = (signal) => {
    const writer = new PayloadWriter({ id: "halves", prefix: "halves/0" });
    const ref = writer.toRef(text);
    return writer.upload(cluster.sdk, "unserved", signal).then(() => ref);
  };
  const dying = new AbortController();
  const start = cluster.sdk.workflow.start.bind(cluster.sdk.workflow);
  const { gzip } = zlib;
  onTestFinished(() => syncBuiltinESMExports(vi.restoreAllMocks()));
  vi.spyOn(cluster.sdk.workflow, "start").mockImplementationOnce((...given) =>
    start(...given).then(() => dying.abort()),
  );
  vi.spyOn(zlib, "gzip").mockImplementationOnce((bytes, _, done) => gzip(bytes, { level: 9 }, done));
  syncBuiltinESMExports();
  await expect(send(dying.signal)).rejects.toThrow(/aborted/);
  const ref = await send(new AbortController().signal);
  expect((await new PayloadReader(cluster.sdk).read(ref)) === text).toBe(true);
});

test("the example settles its tickets, configured by a profile of Temporal's", async () => {
  const example = (name) => new URL(`../../examples/distributed/${name}.ts`, import.meta.url);
  const TEMPORAL_CONFIG_FILE = join(cluster.server.folder, "temporal.toml");
  writeFileSync(TEMPORAL_CONFIG_FILE, `[profile.shop]\naddress = "${cluster.server.address}"\nnamespace = "shop"\n`);
  const env = { TEMPORAL_CONFIG_FILE, TEMPORAL_PROFILE: "shop", TEMPORAL_TASK_QUEUE: "tickets" };
  const worker = await startWorker(example("worker"), env);
  onTestFinished(worker.kill);
  const main = launch(
    process.execPath,
    ["--import", import.meta.resolve("tsx"), fileURLToPath(example("main")), 7],
    env,
  );
  onTestFinished(main.kill);
  expect([await main.exit, main.output]).toEqual([
    0,
    expect.stringContaining("refunded: 2, answered: 4, escalated: 1"),
  ]);
  expect(worker.output).toContain("queue tickets in the namespace shop");
  expect(worker.output.match(/Refunded \d+ euros/g).sort()).toEqual(["Refunded 110 euros", "Refunded 20 euros"]);
});

test("1,000 turns on a 10 MB input stay within Temporal's usual limits, and repeat no call", async () => {
  const text = randomBytes(7.5 * 2 ** 20).toString("base64");
  const calls = cluster.script({
    model({ depth, turn }) {
      if (depth === 2) return "return text.slice(-9)";
      if (turn === 999) return "return { sum, tail: await invoke({ text }), text }";
      return turn === 0 ? "let sum = 0" : `sum += ${turn}`;
    },
  });
  const job = await client.start({ text });
  const result = await job.result();
  expect([result.sum, result.tail, result.text === text]).toEqual([(998 * 999) / 2, text.slice(-9), true]);
  expect(calls.model).toHaveLength(1_001);
  expect((await job.trace()).roots[0].turns).toHaveLength(1_000);

  const histories = await cluster.historiesOf(job.id);
  expect(await cluster.countRuns(job.id)).toBeGreaterThan(1);
  // Temporal warns at 10,240 events and at 512 kB.
  expect(Math.max(...histories.map(({ events }) => events.length))).toBeLessThan(10_240);
  expect(payloadsIn(histories).filter(({ length }) => length > 512 * 2 ** 10)).toEqual([]);
  // Once, although it is an input twice and part of the result once more.
  expect(histories.filter(({ workflowId }) => workflowId.includes("/data/")).length).toBeLessThan(40);
}, 600_000);
