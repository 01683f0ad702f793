import { ClusterError, named } from "jaz-ts/temporal";
import { afterAll, beforeAll, expect, onTestFailed, test } from "vitest";
import { never, numberIn, openCluster } from "../temporal/cluster.js";
import { until } from "../temporal/processes.js";

const SLOTS = 8;
/** So low that parents, batches and budgets all continue as new in the middle of their work. */
const MAX_HISTORY_EVENTS = 500;
const workers = {};
let cluster;
let client;

async function hire(name) {
  workers[name] = await cluster.addWorker(name, ["--slots", SLOTS]);
}

beforeAll(async () => {
  const settings = [
    `limit.historyCount.suggestContinueAsNew=${MAX_HISTORY_EVENTS}`,
    // The open polls of a frozen worker swallow tasks, usually for a minute.
    'matching.longPollExpirationInterval="5s"',
  ];
  cluster = await openCluster(settings.flatMap((setting) => ["--dynamic-config-value", setting]));
  ({ client } = cluster);
  await Promise.all(["a", "b"].map(hire));
});
afterAll(() => cluster?.close());

const repeated = (names) => names.filter((name, at) => names.indexOf(name) !== at);

test("a worker that is killed in a fan-out of 200 costs only the calls that it had in flight", async () => {
  const inFlight = [];
  const doomed = () => calls.model[0].worker;
  const calls = cluster.script({
    model(call) {
      if (call.depth === 1) {
        const children =
          "Array.from({ length: 200 }, (_, n) => invoke({ n, note, at: Date.now() }, { returns: Number }))";
        return `return (await Promise.all(${children})).reduce((a, b) => a + b)`;
      }
      if (call.worker === doomed() && calls.tool.length >= 60) return inFlight.push(call) && never();
      return call.turn === 0 ? "const noted = await note(n)" : "return noted";
    },
    tool: ({ argument }) => 2 * argument,
  });
  const job = await client.start({ note: named("note") }, { budget: { usd: 5, calls: 500 }, failoverMs: 15_000 });
  // Every slot of the parent's worker waits for a reply, so what it has finished is known exactly.
  await until(() => inFlight.length === SLOTS);
  await workers[doomed()].kill();
  expect(calls.tool.length).toBeLessThan(200);

  expect(await job.result()).toBe(199 * 200);
  const finished = calls.model.filter((call) => !inFlight.includes(call));
  expect([finished.length, repeated(finished.map((call) => `${numberIn(call)} ${call.turn}`))]).toEqual([401, []]);
  expect([calls.tool.length, repeated(calls.tool.map(({ argument }) => argument))]).toEqual([200, []]);
  expect(new Set(calls.tool.map(({ worker }) => worker)).size).toBe(2);

  // Nobody knows what the lost calls used, so each counts for all that it had reserved: over $0.01.
  const { spent, done } = await job.status();
  expect([done, spent.calls]).toEqual([200, 401 + SLOTS]);
  const forLost = (spent.usd - 401 * 0.0002) / SLOTS;
  expect([forLost > 0.01, forLost < 0.02]).toEqual([true, true]);
  const trace = await job.trace();
  expect([trace.roots[0].turns[0].children.length, trace.usage.calls]).toEqual([200, 401]);
  expect(await cluster.countRuns(job.id)).toBeGreaterThan(1);
  delete workers[doomed()];
}, 600_000);

test("a batch loses no item that is running when it continues as new", async () => {
  const hiring = hire("c");
  let continued = false;
  const calls = cluster.script({
    model: (call) => (numberIn(call) === 0 ? until(() => continued).then(() => "return n") : "return n"),
  });
  // An item adds three events of its own to the history. How many workflow tasks it adds depends on timing.
  const items = Array.from({ length: Math.ceil(MAX_HISTORY_EVENTS / 3) + 3 }, (_, n) => ({ n }));
  const job = await client.map(items, { concurrency: 3 });
  continued = await until(async () => (await cluster.countRuns(job.id)) > 1, 1_000);
  expect((await job.result()).map(({ value }) => value)).toEqual(items.map(({ n }) => n));
  expect(calls.model).toHaveLength(items.length);
  await hiring;
});

test("a running tool is not interrupted by a long history, even if its own invoke then needs an approval", async () => {
  const calls = cluster.script({
    model({ depth, turn }) {
      if (depth === 1) return "return [await consult(), await note(1)]";
      return turn < 110 ? "1" : "return shop.refund(2)";
    },
    tool: ({ name }) => name,
  });
  const job = await client.start({ consult: named("consult"), note: named("note") });
  const [call] = await until(() => job.approvals().then((found) => found.length > 0 && found), 1_000);
  await call.approve();
  expect(await job.result()).toEqual(["refund", "note"]);
  expect([calls.model.length, calls.tool.length, await cluster.countRuns(job.id)]).toEqual([112, 2, 2]);
});

test("a worker that only seemed dead can do nothing once another has taken over", async () => {
  const paused = () => workers[calls.model[0].worker];
  const calls = cluster.script({
    model: () =>
      "const first = await Promise.allSettled([note(1), lookUp(2)]); await note(3);" +
      "return first.map(({ value, reason }) => value ?? reason.name)",
    async tool({ worker }) {
      if (workers[worker] !== paused()) return "again";
      await until(() => calls.tool.length >= 2);
      if (calls.tool.length === 2) paused().signal("SIGSTOP");
      return "late";
    },
  });
  // A worker that stays frozen would fail the later tests too.
  onTestFailed(() => {
    paused()?.signal("SIGCONT");
    for (const [name, { output }] of Object.entries(workers)) console.error(`Worker ${name} printed:\n${output}`);
  });
  const job = await client.start({ note: named("note"), lookUp: named("lookUp") }, { failoverMs: 10_000 });
  await until(() => calls.tool.length >= 2);
  // The paused worker's open polls may swallow these.
  await Promise.all([job.status(), job.status(), job.trace()]);
  expect(await job.result()).toEqual(["CallInterruptedError", "again"]);
  paused().signal("SIGCONT");
  await until(() => paused().output.includes(`${job.id} is left to another worker`));

  const made = calls.tool.map(({ argument }) => argument);
  expect([made.sort(), calls.model.length]).toEqual([[1, 2, 2, 3], 1]);
  expect(new Set(calls.tool.filter(({ name }) => name === "lookUp").map(({ callId }) => callId)).size).toBe(1);
});

test("a job that is terminated from outside takes its children along", async () => {
  const calls = cluster.script({ model: ({ depth }) => (depth === 1 ? "await invoke({})" : never()) });
  const job = await client.start({});
  await until(() => calls.model.length === 2);
  await cluster.sdk.workflow.getHandle(job.id).terminate();
  await expect(job.result()).rejects.toEqual(new ClusterError(`The workflow ${job.id} was terminated.`));
  await until(() => calls.model[1].closed);
});

test("a worker that is told to stop finishes its call and hands over, and a result then needs no worker", async () => {
  const leaving = () => workers[calls.model[0].worker];
  const calls = cluster.script({
    model: () => "return [await note(1), await note(2)]",
    async tool({ argument, worker }) {
      if (argument === 1) leaving().signal("SIGTERM");
      await until(() => leaving().output.includes("Stopping"));
      return worker;
    },
  });
  const job = await client.start({ note: named("note") }, { budget: { calls: 5 }, failoverMs: 3_600_000 });
  const result = await job.result();
  expect([new Set(result).size, calls.tool.length, calls.model.length, await leaving().exit]).toEqual([2, 2, 1, 0]);

  const last = workers[result[1]];
  last.signal("SIGINT");
  expect(await last.exit).toBe(0);
  const later = client.attach(job.id);
  expect([await later.result(), (await later.trace()).usage.calls]).toEqual([result, 1]);
});
