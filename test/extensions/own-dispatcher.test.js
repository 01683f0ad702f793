import { AsyncResource } from "node:async_hooks";
import { configure, currentOptions, FatalError, invoke, tool } from "jaz-ts";
import { recursionLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { record, replay } from "jaz-ts/trace";
import { expect, onTestFinished, test } from "vitest";
import { byDepth } from "../support/agent.js";
import { newPath } from "../trace/support.js";

/** Runs a function outside any invoke, as another process would. */
const elsewhere = AsyncResource.bind((fn) => fn());

test("a hook runs sub-invokes elsewhere, where they keep their depth and its limit", async () => {
  const model = byDepth("return invoke({ n: 2 }, { returns: Number })", "return typeof invoke === 'undefined' ? n : 0");
  const [offers, entered] = [[], []];
  const dispatcher = {
    name: "dispatcher",
    invokeEnter: ({ depth }) => void entered.push(depth),
    async onSubInvoke({ inputs, returns, depth, startedBy }) {
      offers.push({ inputs, returns, depth, startedBy });
      const options = { model: currentOptions().model, returns, hooks: [recursionLimit({ maxDepth: 2 })] };
      const value = await elsewhere(() => invoke(inputs, { ...options, parentDepth: depth - 1 }));
      return { supply: { kind: "return", value } };
    },
  };
  expect(await invoke({}, { model, hooks: [dispatcher] })).toBe(2);
  expect(offers).toEqual([{ inputs: { n: 2 }, returns: Number, depth: 2, startedBy: "agent" }]);
  expect(entered).toEqual([1]);
});

test("a sub-invoke that no hook takes runs here, with ids that differ for equal content and repeat under a key", async () => {
  const model = byDepth("return Promise.all([invoke({}), invoke({})])", "return 1");
  const idsOf = async (key) => {
    const ids = [];
    const hooks = [{ name: "ids", onSubInvoke: ({ stableId, inputs }) => void ids.push(stableId(inputs)) }];
    expect(await invoke({}, { model, hooks, key })).toEqual([1, 1]);
    return ids;
  };
  const ids = await idsOf("a");
  expect(await idsOf("a")).toEqual(ids);
  expect(new Set([...ids, ...(await idsOf("b"))]).size).toBe(4);
});

test("a fatal error from elsewhere ends the whole run, and the agent cannot catch it", async () => {
  const hooks = [{ name: "dispatcher", onSubInvoke: async () => ({ abort: new FatalError("Spent there.") }) }];
  const model = scripted(["return invoke({}).catch(() => 'caught')"]);
  await expect(invoke({}, { model, hooks })).rejects.toThrow("Spent there.");
});

test("toolNames holds for a tool that an agent elsewhere passed under another name", async () => {
  const [refund, names] = [tool({ description: "Refunds", run: () => 1 }), []];
  const naming = {
    name: "naming",
    invokeEnter: () => ({ toolNames: { refund } }),
    callSend: ({ name }) => void names.push(name),
  };
  await invoke({ lookUp: refund }, { model: scripted(["return lookUp()"]), hooks: [naming], parentDepth: 1 });
  expect(names).toEqual(["refund"]);
});

test("inside a run, parentDepth is refused and useDefaults lifts no limit", async () => {
  const model = scripted(["return attempts()"]);
  const attempts = () =>
    Promise.all(
      [{ parentDepth: 1 }, { useDefaults: false }].map((options) => invoke({}, options).catch(({ name }) => name)),
    );
  configure({ hooks: [recursionLimit({ maxDepth: 1 })] });
  onTestFinished(() => configure({ hooks: undefined }));
  expect(await invoke({ attempts }, { model })).toEqual(["UsageError", "RecursionLimitError"]);
});

test("useDefaults: false leaves out the configured hooks and scope, but not the signal", async () => {
  const [seen, controller] = [[], new AbortController()];
  const hooks = [{ name: "seen", onEvent: ({ type }) => void seen.push(type) }];
  configure({ hooks, scope: { secret: 1 }, signal: controller.signal });
  onTestFinished(() => configure({ hooks: undefined, scope: undefined, signal: undefined }));
  const options = { model: scripted(() => "return typeof secret"), useDefaults: false };
  expect([await invoke({}, options), seen]).toEqual(["undefined", []]);
  controller.abort();
  await expect(invoke({}, options)).rejects.toMatchObject({ name: "CancelledError" });
});

test("an invoke that the handler starts itself is recorded, and replays with no model call", async () => {
  const path = newPath();
  const rerouting = {
    name: "rerouting",
    onSubInvoke: async () => ({ supply: { kind: "return", value: await invoke({ task: "Instead" }) } }),
  };
  const run = async (journal) => {
    const model = byDepth("return invoke({})", "return task");
    return [await invoke({}, { model, hooks: [journal, rerouting] }), model.requests.length];
  };
  expect([await run(record(path)), await run(replay(path))]).toEqual([
    ["Instead", 2],
    ["Instead", 0],
  ]);
});

test("a sub-invoke that ran elsewhere makes the cost unknown, and its result is not checked here", async () => {
  const hooks = [{ name: "dispatcher", onSubInvoke: () => ({ supply: { kind: "return", value: "text" } }) }];
  const model = scripted([{ text: "throw new Error(await invoke({}, { returns: Number }))", costUsd: 1 }]);
  const error = await invoke({}, { model, hooks }).catch((thrown) => thrown);
  expect([error.message, error.usage.calls, error.usage.costUsd]).toEqual(["text", 1, undefined]);
});
