// An invoke that leaves its worker while it waits is repeated from its journal, and its plain functions run again.
import { setTimeout as sleep } from "node:timers/promises";
import { named, temporalClient } from "jaz-ts/temporal";
import { DivergenceError } from "jaz-ts/trace";
import { afterAll, beforeAll, expect, test } from "vitest";
import { never, numberIn, openCluster } from "../temporal/cluster.js";
import { until } from "../temporal/processes.js";
import { fileWith, textOf } from "../trace/support.js";

const inputs = { ticket: named("ticket"), note: named("note"), shop: named("shop"), firstTime: named("firstTime") };
const clients = {};
/** What the model says in each test, by the `story` of its job. */
const stories = {};
let cluster;
let calls;

const callsOf = (story) => calls.model.filter(({ opening }) => opening.includes(`story-${story}`));
const isAsleep = async (id) => (await cluster.sdk.workflow.getHandle(id).describe()).raw.pendingActivities.length === 0;
const sleeps = {};
/** Gives the reply once the story's root has left its worker for the first time. */
function afterSleep(story, reply) {
  sleeps[story] ??= until(() => isAsleep(story));
  return sleeps[story].then(() => reply);
}
const asked = (job) => until(async () => (await job.approvals())[0]);

function start(queue, story, model, options = {}) {
  stories[story] = model;
  return clients[queue].start({ ...inputs, story: `story-${story}` }, { id: story, ...options });
}

function open(queue, onDivergence, flags = [], env = {}) {
  const { address } = cluster.server;
  clients[queue] ??= temporalClient({ address, namespace: "default", tls: false, taskQueue: queue });
  return cluster.addWorker(queue, [...flags, "--task-queue", queue], { ON_DIVERGENCE: onDivergence, ...env });
}

beforeAll(async () => {
  cluster = await openCluster();
  calls = cluster.script({
    model: (call) => Object.entries(stories).find(([story]) => call.opening.includes(`story-${story}`))[1](call),
    tool: ({ argument }) => argument,
  });
  const crowd = async (queue) => {
    await open(queue, queue, ["--slots", 1]);
    // Its timer keeps it on the worker, which is then crowded: any other invoke leaves after a second of waiting.
    await asked(await start(queue, `crowd-${queue}`, () => "setInterval(() => {}, 3_600_000); await shop.refund(0)"));
  };
  await Promise.all(["throw", "live"].map(crowd));
});
afterAll(async () => {
  await Promise.all(Object.values(clients).map((client) => client.close()));
  await cluster?.close();
});

/** Each child runs until its parent is suspended, and has an input that differs whenever the parent is repeated. */
const varying =
  (story) =>
  ({ depth }) =>
    depth === 1 ? "return invoke({ story, id: ticket(), note })" : afterSleep(story, "return note(id)");
const notesOf = (worker) => calls.tool.filter((call) => call.worker === worker && call.name === "note");

test.concurrent("a repeated parent does not start a second child in the place of its first", async () => {
  const job = await start("throw", "strict", varying("strict"));
  const error = await job.result().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(DivergenceError);
  expect(error.message).toMatch(/turn 0 asked for a sub-invoke .* Make a tool\(\)/);
  expect([callsOf("strict").length, notesOf("throw").length]).toEqual([2, 1]);
});

test.concurrent("one that may go live takes the result of its first child, and starts no second", async () => {
  const job = await start("live", "lenient", varying("lenient"));
  const id = await job.result();
  expect([callsOf("lenient").length, notesOf("live").map(({ argument }) => argument)]).toEqual([2, [id]]);
});

test.concurrent("children in another order keep their own results, beside one whose inputs vary", async () => {
  // The order is reversed when the parent is repeated.
  const code = `const ns = firstTime("order") ? [1, 2, 3, 4] : [4, 3, 2, 1];
    const results = await Promise.all(ns.map((n) => invoke({ story, n, id: n === 1 ? ticket() : "" })));
    return ns.map((n, at) => [n, results[at]])`;
  const job = await start("live", "reordered", ({ depth }) =>
    depth === 1 ? code : afterSleep("reordered", "return 10 * n"),
  );
  expect([await job.result(), callsOf("reordered").length]).toEqual([[4, 3, 2, 1].map((n) => [n, 10 * n]), 5]);
});

test.concurrent("a child that stood in for another still answers when it is asked for itself", async () => {
  const code = `const first = firstTime("twice") ? [] : [await invoke({ story, n: 0 })];
    return [...first, await invoke({ story, n: 1 })]`;
  const job = await start("live", "twice", ({ depth }) => (depth === 1 ? code : afterSleep("twice", "return n")));
  expect([await job.result(), callsOf("twice").length]).toEqual([[1, 1], 2]);
});

test.concurrent("a child that an earlier turn asks for only when it is repeated is started, once", async () => {
  const root = [
    'const extra = firstTime("extra") ? 0 : await invoke({ story, n: 1, id: ticket() })',
    "return [await invoke({ story, n: 2, id: ticket() }), await shop.refund(extra)]",
  ];
  const job = await start("live", "extra", ({ depth, turn }) =>
    depth === 1 ? root[turn] : afterSleep("extra", "return n"),
  );
  const call = await asked(job);
  await until(() => isAsleep(job.id));
  await call.approve();
  expect([await job.result(), callsOf("extra").length]).toEqual([[2, 1], 4]);
});

test.concurrent("takeovers start no further copies of children, even if what their parent printed varies", async () => {
  let worker = await open("moving", "live");
  const root = [
    "const id = ticket(); print(id)",
    "const sizes = []; for (const n of [0, 1, 2]) sizes.push(await invoke({ story, n, id, note, shop })); return sizes",
  ];
  const job = await start("moving", "moving", ({ depth, turn }) =>
    depth === 1 ? root[turn] : "await note(n); return shop.refund(n)",
  );
  for (const n of [0, 1, 2]) {
    const call = await asked(job);
    expect(call.argument).toBe(n);
    if (n > 0) {
      worker.signal("SIGTERM");
      await worker.exit;
      worker = await open("moving", "live");
    }
    await call.approve();
  }
  await worker.until(async () => (await job.status()).state !== "running" || (await job.approvals()).length > 0);
  expect([callsOf("moving").length, notesOf("moving").map(({ argument }) => argument)]).toEqual([5, [0, 1, 2]]);
  expect(await job.result()).toEqual([0, 1, 2]);
  expect(worker.output).toContain("with other inputs");
});

test.concurrent("an invoke with no sub-invoke still goes live where it differs", async () => {
  const job = await start("live", "childless", ({ turn }) => ["print(ticket())", "return shop.refund(1)"][turn]);
  await asked(job);
  await until(() => isAsleep(job.id));
  await (await asked(job)).approve();
  expect([await job.result(), callsOf("childless").map(({ turn }) => turn)]).toEqual([1, [0, 1, 1]]);
});

test.concurrent("a call whose argument differs each time is asked about twice, not for ever", async () => {
  const job = await start("throw", "asking", () => "return shop.refund(ticket())");
  const first = await asked(job);
  await until(() => isAsleep(job.id));
  await first.approve();
  const second = await asked(job);
  await sleep(3_000);
  expect(await isAsleep(job.id)).toBe(false);
  await second.approve();
  expect([await job.result(), second.argument === first.argument]).toEqual([second.argument, false]);
});

test("a parent that is woken by each child goes on to start the next", async () => {
  const chain = "async (n) => invoke({ story, n: await invoke({ story, n, at: Date.now() }) })";
  const job = await start("throw", "chain", async (call) => {
    if (call.depth === 1) return `return Promise.all([1, 10].map(${chain}))`;
    await until(() => isAsleep("chain"));
    return `return ${numberIn(call)} + 1`;
  });
  expect([await job.result(), callsOf("chain").length]).toEqual([[3, 12], 5]);
  const { events } = await cluster.sdk.workflow.getHandle(job.id).fetchHistory();
  expect(events.filter((event) => event.activityTaskScheduledEventAttributes).length).toBeGreaterThan(2);
});

test.concurrent("a turn that met its time limit is repeated on another worker with no call made again", async () => {
  const openWorker = () => open("limited", "throw", [], { REPL_OPTIONS: JSON.stringify({ timeoutMs: 300 }) });
  const first = await openWorker();
  const loop = "let n = 0; for (;;) { for (let j = 0; j < 1e6; j++) n++; await note(`limited-${n}`) }";
  const job = await start("limited", "limited", ({ turn }) => [loop, "await shop.refund(n); return n"][turn]);
  const call = await asked(job);
  const noted = () => calls.tool.filter(({ argument }) => String(argument).startsWith("limited-")).length;
  const before = noted();
  first.signal("SIGTERM");
  await first.exit;
  await openWorker();
  await call.approve();
  expect([await job.result(), noted(), callsOf("limited").length]).toEqual([call.argument, before, 2]);
});

test.concurrent("a worker that is killed during the next model call has stored its agent's file writes", async () => {
  const log = fileWith("", "log.txt");
  const openWorker = () => open("files", "throw", [], { REPL_OPTIONS: JSON.stringify({ write: [log] }) });
  const first = await openWorker();
  const replies = [`fs.appendFile(${JSON.stringify(log)}, "row")`, never(), "return 1"];
  const job = await start("files", "files", () => replies.shift(), { failoverMs: 15_000 });
  await until(async () => replies.length === 1 && (await job.trace()).roots[0].turns[0].calls.length === 1);
  await first.kill();
  await openWorker();
  expect([await job.result(), textOf(log)]).toEqual([1, "row"]);
});

test.concurrent("a library's state in the sandbox is the same when another worker repeats the turn", async () => {
  const openWorker = () => open("library", "throw", [], { REPL_OPTIONS: JSON.stringify({ modules: ["lodash"] }) });
  const first = await openWorker();
  const replies = ['import id from "lodash/uniqueId"; id()', "await shop.refund(id()); return id()"];
  const job = await start("library", "library", ({ turn }) => replies[turn]);
  const call = await asked(job);
  first.signal("SIGTERM");
  await first.exit;
  await openWorker();
  await call.approve();
  expect([call.argument, await job.result(), callsOf("library").length]).toEqual(["2", "3", 2]);
});
