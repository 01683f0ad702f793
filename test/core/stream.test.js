import { CancelledError, ServerError, stream } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { byDepth } from "../support/agent.js";
import { echoTool, failureOf, never, settle } from "./support.js";

async function collect(run) {
  const events = [];
  for await (const event of run) events.push(event);
  return events;
}

test("events cover the tree in order and survive JSON, whatever the values", async () => {
  const loop = { big: 1n };
  loop.loop = loop;
  const model = byDepth("await echo(loop); return invoke({ loop })", "return loop");
  const run = stream({ loop, echo: echoTool().echo }, { model });
  const events = await collect(run);
  expect(await run.result).toBe(loop);
  expect(JSON.parse(JSON.stringify(events))).toStrictEqual(events);
  const start = "invokeEnter querySend text queryExit execSend";
  const end = "execExit invokeExit";
  expect(events.map(({ type }) => type).join(" ")).toBe(`${start} callSend callExit ${start} ${end} ${end}`);
});

test("text arrives while the model is still writing, marked with its attempt", async () => {
  let attempts = 0;
  const complete = async ({ onText }) => {
    onText("ret");
    if (attempts++ === 0) throw new ServerError("down");
    onText("urn 1");
    return never();
  };
  const texts = [];
  for await (const event of stream({}, { model: { id: "m", complete }, retry: { waitMs: 0 } })) {
    if (event.type === "text" && texts.push([event.attempt, event.delta]) === 3) break;
  }
  expect(texts.flat()).toEqual([0, "ret", 1, "ret", 1, "urn 1"]);
});

test("leaving the loop cancels the run", async () => {
  const model = scripted(never);
  const run = stream({}, { model });
  for await (const { type } of run) {
    await settle();
    if (type === "querySend") break;
  }
  expect(await failureOf(run.result)).toBeInstanceOf(CancelledError);
  expect(model.requests[0].signal.aborted).toBe(true);
});

test("a failure is thrown by the loop, after its events", async () => {
  const types = [];
  const read = async () => {
    for await (const { type } of stream({}, { model: scripted(["throw new Error('no')"]) })) types.push(type);
  };
  expect((await failureOf(read())).message).toBe("no");
  expect(types.at(-1)).toBe("invokeExit");
});

test("a failed run that nobody looks at rejects nothing unhandled", async () => {
  const unhandled = [];
  const note = (error) => unhandled.push(error);
  process.on("unhandledRejection", note);
  stream("not inputs");
  await settle();
  process.off("unhandledRejection", note);
  expect(unhandled).toEqual([]);
});

test("usage adds up the whole tree without anyone reading events", async () => {
  const usage = { inputTokens: 1000, outputTokens: 100, cachedTokens: 500 };
  const replies = ["return invoke({})", "return 1"].map((text) => ({ text, usage }));
  const run = stream({}, { model: scripted(replies, { price: { input: 2, output: 10, cacheRead: 1 } }) });
  await run.result;
  const totals = { turns: 2, calls: 2, inputTokens: 2000, outputTokens: 200, cachedTokens: 1000, costUsd: 0.005 };
  expect(run.usage).toEqual(totals);
});

test("an unknown cost is not zero", async () => {
  const run = stream({}, { model: scripted([{ text: "1", costUsd: 1 }, "return 1"]) });
  await run.result;
  expect(run.usage).toMatchObject({ calls: 2, costUsd: undefined });
});

test("reasoning tokens are added up once a reply has any", async () => {
  const usage = { inputTokens: 10, outputTokens: 5, reasoningTokens: 3 };
  const run = stream({}, { model: scripted(["1", "return 1"].map((text) => ({ text, usage }))) });
  await run.result;
  expect(run.usage.reasoningTokens).toBe(6);
});

test("no event has a property that the REPL hides", async () => {
  const inputs = { user: { name: "Ada", password: "hunter2" }, echo: echoTool().echo };
  const repl = sandboxRepl({ properties: ["*", "!password"] });
  const events = await collect(stream(inputs, { model: scripted(["return echo(user)"]), repl }));
  expect(events.at(-1).valueJson).toEqual({ name: "Ada" });
  expect(JSON.stringify(events)).not.toContain("hunter2");
});
