// What a release stored in Temporal must open whole in every later one, and go on with no call made again.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { defaultPayloadConverter } from "@temporalio/client";
import { historyFromJSON } from "@temporalio/common/lib/proto-utils";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { expect, onTestFinished, test } from "vitest";
import { openCluster } from "../temporal/cluster.js";
import { ANSWERS, JOB_ID } from "../temporal/fixtures/release-1/job.js";
import { DIST } from "../temporal/processes.js";
import { rewordedRelease } from "../trace/releases.js";
import { newPath } from "../trace/support.js";

const FIXTURE = new URL("../temporal/fixtures/release-1/", import.meta.url);
const stored = JSON.parse(gunzipSync(readFileSync(new URL("recording.json.gz", FIXTURE)))).map((workflow) => ({
  ...workflow,
  history: historyFromJSON(workflow.history),
}));

const decoded = (payloads) => payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));

/**
 * Puts the job's open workflows on a new server, each invoke with what it would carry to a next run. A server's
 * database would not do as a fixture, since its schema changes with the server's version and its timers with the date.
 */
async function restoreJob(sdk) {
  const ofJob = stored.filter(({ workflowId }) => workflowId.startsWith(JOB_ID));
  const start = ({ workflowId, type, history }, ...more) => {
    const args = decoded(history.events[0].workflowExecutionStartedEventAttributes.input.payloads);
    return sdk.workflow.start(type, { workflowId, taskQueue: "jaz", args: [...args, ...more] });
  };
  for (const keep of ofJob.filter(({ type }) => type === "jazKeep")) await start(keep);

  // A budget's sums follow from the updates that it was sent.
  const budget = ofJob.find(({ type }) => type === "jazBudget");
  const handle = await start(budget);
  for (const event of budget.history.events) {
    const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest.input;
    if (update) await handle.executeUpdate(update.name, { args: decoded(update.args.payloads) });
  }

  // Children first, as a parent takes one that it cannot find for deleted. Finished ones are in their parent's log.
  const running = ofJob.filter(({ carried }) => carried).sort((a, b) => b.workflowId.length - a.workflowId.length);
  for (const workflow of running) await start(workflow, workflow.carried);
}

test("the histories of release 0.1.0 replay on today's workflow code", async () => {
  Runtime.install({ logger: new DefaultLogger("ERROR") });
  const options = { workflowsPath: join(DIST, "temporal/workflows/index.js") };
  const errors = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, stored))
    errors.push([workflowId, error]);
  expect(errors).toEqual(stored.map(({ workflowId }) => [workflowId, undefined]));
  expect(new Set(stored.map(({ type }) => type))).toEqual(new Set(["jazInvoke", "jazMap", "jazBudget", "jazKeep"]));
});

/** Each gives the `dist` that the worker runs. */
const BUILDS = {
  "today's code": () => DIST,
  "a reworded release": () => join(rewordedRelease(newPath("later")), "dist"),
};

test.each(Object.keys(BUILDS))("a job that release 0.1.0 left half done is finished by %s", async (build) => {
  const cluster = await openCluster([], new URL("worker.js", FIXTURE));
  onTestFinished(cluster.close);
  const calls = cluster.script(ANSWERS);
  await cluster.addWorker("new", [], { JAZ_DIST: await BUILDS[build]() });
  await restoreJob(cluster.sdk);

  const job = cluster.client.attach(JOB_ID);
  expect(await job.result()).toEqual({
    rate: 0.9,
    added: 42,
    size: 30_001,
    refunded: "refunded",
    quick: "kg",
    notes: ["noted half way", "noted all the way"],
    same: true,
    tail: "789",
  });
  // The first was in flight when the recording stopped, and the others had not begun.
  expect(calls.model.map(({ role, turn }) => `${role} ${turn}`)).toEqual(["slow 1", "root 3"]);
  expect(calls.tool.map(({ argument }) => argument)).toEqual(["all the way", "closed"]);
  // The lost call is charged, and is not in the trace.
  expect(await job.status()).toMatchObject({ state: "done", done: 3, failed: 0, spent: { calls: 10 } });
  // `status` gets this answer instead if it finds the budget's workflow still open.
  const { workflowId } = stored.find(({ workflowId, type }) => type === "jazBudget" && workflowId.startsWith(JOB_ID));
  expect(await cluster.sdk.workflow.getHandle(workflowId).query("spent")).toMatchObject({ calls: 10 });
  const { roots, usage } = await job.trace();
  expect([roots[0].turns.map(({ children }) => children.length), usage.calls]).toEqual([[0, 2, 2, 0], 9]);
});
