import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { tool } from "jaz-ts";
import { agent } from "jaz-ts/agent";
import { fileStore, memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { replay } from "jaz-ts/trace";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { failingStore } from "../../conversation/support.js";
import { scratchFolder } from "../../support/loopback.js";
import { startPostgres } from "../../support/postgres.js";
import { orderAgent, orderOf } from "./fixtures/order-agent.js";
import { callEach, invoiceOf, range, SUM, statesOf, teacher, totalAgent, totalOf, train, warnings } from "./support.js";

const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
const inProcess = async (...args) =>
  JSON.parse((await promisify(execFile)(process.execPath, [fixture("total-process.mjs"), ...args])).stdout);

async function postgresUrl() {
  const server = await startPostgres();
  onTestFinished(server.remove);
  return server.url;
}

describe("learning once", () => {
  test("of 50 calls at once, one is learnt from and the next ones confirm the program", async () => {
    const { total, model } = totalAgent();
    expect(await Promise.all(range(1, 50).map((n) => total(invoiceOf(n))))).toEqual(range(1, 50).map(totalOf));
    await total.idle();
    expect([model.lessons.length, await statesOf(total)]).toEqual([1, ["serving"]]);
  });

  test("two agents of one process that share a store", async () => {
    const store = memoryStore();
    const both = [totalAgent({ store }), totalAgent({ store })];
    await Promise.all(both.map(({ total }, at) => train(total, (n) => invoiceOf(10 * at + n))));
    expect(both.flatMap(({ model }) => model.lessons)).toHaveLength(1);
  });

  test.each([
    ["files", scratchFolder],
    ["PostgreSQL", postgresUrl],
  ])("three processes that share %s, and a later one is served from the start", async (_, makePlace) => {
    const place = await makePlace();
    const first = await Promise.all([0, 10, 20].map((from) => inProcess(place, ...range(from + 1, from + 5))));
    expect(first.reduce((sum, { lessons }) => sum + lessons, 0)).toBe(1);
    expect(await inProcess(place, 40, 41)).toMatchObject({ totals: [214, 219], reused: 2, modelCalls: 0 });
  });

  test("a script that makes one call each time learns all the same, and its counts are stored", async () => {
    const folder = scratchFolder();
    for (const n of range(1, 5)) await inProcess(folder, n);
    expect(await totalAgent({ store: fileStore(folder) }).total.programs()).toMatchObject([
      { state: "serving", served: 1 },
    ]);
  });

  test("a process that is killed while it learns keeps no other from learning", async () => {
    const folder = scratchFolder();
    const child = spawn(process.execPath, [fixture("total-process.mjs"), folder, "--hang", "1"]);
    await once(child.stdout, "data");
    child.kill("SIGKILL");
    await once(child, "exit");
    const { total } = totalAgent({ store: fileStore(folder) });
    await train(total);
    expect(await statesOf(total)).toEqual(["serving"]);
  });
});

describe("what starts afresh", () => {
  test.each([
    ["another name", { name: "sum" }, 0],
    ["another task", { task: "Total the invoice in cents" }, 0],
    ["another input", { input: z.object({ invoice: z.looseObject({}).describe("in cents") }) }, 0],
    ["another result", { returns: z.int() }, 0],
    ["not another check or limit", { check: (sum) => sum > 0, maxReturnFailures: 2 }, 1],
  ])("%s", async (_, change, reused) => {
    const store = memoryStore();
    await train(totalAgent({ store }).total);
    const { total } = totalAgent({ store, ...change });
    await total(invoiceOf(9));
    expect(total.stats.reused).toBe(reused);
  });

  test("each tenant, and an agent that a tenant's call uses", async () => {
    const { total } = totalAgent();
    const model = teacher("return total({ invoice })", '"no"');
    const outer = agent({ name: "outer", task: "Pass it on", scope: { total }, model });
    for (const n of range(1, 4)) await outer(invoiceOf(n), { tenant: "ann" }).then(total.idle);
    await outer.idle();
    for (const tenant of ["ann", "bob", undefined]) await total(invoiceOf(9), { tenant });
    await total.idle();
    expect(total.stats.reused).toBe(1);
    const [{ id }] = await total.programs({ tenant: "ann" });
    expect([await statesOf(total, { tenant: "bob" }), await statesOf(total)]).toEqual([["candidate"], ["candidate"]]);
    await expect(total.retire(id, { tenant: "bob" })).rejects.toThrow("There is no program");
  });
});

test("a program that another agent retires stops serving here", async () => {
  const store = fileStore(scratchFolder());
  const [{ total }, other] = [
    totalAgent({ store, programs: [`({ invoice }) => ${SUM}`, '"no"'] }),
    totalAgent({ store }),
  ];
  await train(total);
  await other.total.retire((await total.programs())[0].id);
  const callsModel = async () => {
    const before = total.stats.reused;
    await total(invoiceOf(9));
    return total.stats.reused === before;
  };
  await expect.poll(callsModel).toBe(true);
});

test("a task that keeps declining is asked less and less often, across restarts", async () => {
  const [store, asked] = [memoryStore(), []];
  for (const n of range(1, 100)) {
    const { total, model } = totalAgent({ store, programs: '"It needs judgement."' });
    await callEach(total, [invoiceOf(n)]);
    if (model.lessons.length > 0) asked.push(n);
  }
  expect(asked).toEqual([1, 5, 69]);
});

describe("a store that cannot be used fails no call", () => {
  const broken = (store, faults) => ({
    name: "broken",
    read: (id) => store.read(id),
    open: (id) => store.open(id),
    ...faults,
  });
  const down = () => Promise.reject(new Error("connection refused"));

  test.each([
    ["it cannot be read", { read: () => ({ [Symbol.asyncIterator]: () => ({ next: down }) }) }, "connection refused"],
    ["it cannot be written", { open: down }, "connection refused"],
  ])("%s", async (_, faults, why) => {
    const seen = warnings();
    const { total, model } = totalAgent({ store: broken(memoryStore(), faults) });
    expect(await train(total)).toEqual(range(1, 4).map(totalOf));
    expect(model.lessons).toEqual([]);
    await expect.poll(() => seen).toEqual([expect.stringContaining(why)]);
  });

  test("it never answers", async () => {
    const read = () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) });
    const [seen, asked] = [warnings(), vi.fn(read)];
    const { total } = totalAgent({ store: broken(memoryStore(), { read: asked }) });
    expect(await train(total)).toEqual(range(1, 4).map(totalOf));
    expect(asked).toHaveBeenCalledOnce();
    await expect.poll(() => seen).toEqual([expect.stringContaining("took over a second")]);
  });

  test.each([
    ["damaged", (text) => text.replace('"serving"', '"serv'), "is damaged"],
    ["from a later release", (text) => text.replace('"version":1', '"version":2'), "upgrade jaz-ts"],
  ])("its record is %s, and is left as it is", async (_, edit, why) => {
    const [seen, folder] = [warnings(), scratchFolder()];
    await train(totalAgent({ store: fileStore(folder) }).total);
    const files = readdirSync(folder).map((name) => join(folder, name));
    const file = files.find((path) => readFileSync(path, "utf8").includes('"serving"'));
    const edited = edit(readFileSync(file, "utf8"));
    writeFileSync(file, edited);
    const { total } = totalAgent({ store: fileStore(folder) });
    expect(await callEach(total, [invoiceOf(9)])).toEqual([59]);
    await expect(total.programs()).rejects.toThrow(why);
    expect(readFileSync(file, "utf8")).toBe(edited);
    await expect.poll(() => seen).toEqual([expect.stringContaining(why)]);
  });
});

// The fixture is never made again.
test("programs of format 1 still serve, stop and go on with their trials", async () => {
  const folder = scratchFolder();
  cpSync(fixture("programs-1"), folder, { recursive: true });
  const charged = [];
  const charge = tool({ description: "Charges", run: (cents) => ({ receipt: `R-${charged.push(cents)}` }) });
  const served = orderAgent({ store: fileStore(folder), charge, model: scripted([]) });
  expect(await served(orderOf(9), { tenant: "ann" })).toBe(1800);
  expect(await served.programs({ tenant: "ann" })).toMatchObject([{ state: "serving", trials: 3, served: 2 }]);
  expect(charged).toEqual([1800]);

  const model = scripted(
    () => "const cents = order.count * order.cents * (order.count > 50 ? 0.9 : 1); await charge(cents); return cents",
  );
  const order = orderAgent({ store: fileStore(folder), charge, model });
  expect([await order(orderOf(100), { tenant: "ann" }), order.stats.fallbacks]).toEqual([18_000, 1]);
  await callEach(order, [orderOf(7), orderOf(8)], { tenant: "bob" });
  expect(await statesOf(order, { tenant: "bob" })).toEqual(["serving"]);
});

test.each([
  ["review", { review: true }, "review"],
  ["more confirmations", { confirmations: 5 }, "serving"],
])("a program that already serves is held back from an agent that asks for %s", async (_, rules, state) => {
  const store = memoryStore();
  await train(totalAgent({ store }).total);
  const { total } = totalAgent({ store, ...rules });
  await callEach(total, [invoiceOf(8), invoiceOf(9)]);
  expect([total.stats.reused, await statesOf(total)]).toEqual([0, [state]]);
});

test("a program that has disagreed serves no more, though its retirement could not be stored", async () => {
  const [store] = [failingStore(memoryStore()), warnings()];
  const { total } = totalAgent({ store, programs: `({ invoice }) => ${SUM} % 100`, check: (sum) => sum !== 64 });
  await train(total);
  store.state.failsAt = 0;
  expect(await callEach(total, [invoiceOf(50), invoiceOf(60)])).toEqual([264, 314]);
});

// The fixture is never made again.
test("a journal of a served call and a fallback still replays, with no store", async () => {
  const charge = tool({ description: "Charges", run: () => expect.unreachable() });
  const order = orderAgent({ charge, model: scripted([]), hooks: [replay(fixture("served-1.jsonl"))] });
  expect(await callEach(order, [orderOf(9), orderOf(100)])).toEqual([1800, 18_000]);
  expect(order.stats).toEqual({ calls: 2, reused: 1, fallbacks: 1, modelCalls: 0 });
});

test("the store has the names of the inputs' fields, and none of their values", async () => {
  const folder = scratchFolder();
  const { total } = totalAgent({ store: fileStore(folder) });
  await train(total, (n) =>
    invoiceOf(987_650 + n, { customer: "Walrus", ref: `Zebra-${n}`, note: `Ask for the yak ${"again ".repeat(n)}` }),
  );
  const text = readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), "utf8"))
    .join();
  expect([await statesOf(total), text]).toEqual([["serving"], expect.stringContaining("customer")]);
  expect(text).not.toMatch(/walrus|zebra|yak|98765\d\b/i);
});
