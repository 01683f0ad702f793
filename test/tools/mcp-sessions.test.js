import { CancelledError } from "jaz-ts";
import { ToolError } from "jaz-ts/tools";
import { describe, expect, test } from "vitest";
import { failureOf, gate } from "../core/support.js";
import { resultOf } from "../support/agent.js";
import { connected, text } from "./mcp-support.js";

test.each([404, 400])("calls that an expired session refuses with %i share a new one, and run once", async (status) => {
  const { shop, sessions, count, close } = await connected({ unknownSession: status });
  for (const round of [1, 2]) {
    sessions.clear();
    expect(await Promise.all([shop.run(), shop.run(), shop.run()])).toEqual(["done", "done", "done"]);
    expect([count("initialize"), count("tools/call")]).toEqual([round + 1, round * 3]);
  }
  await close();
  await expect(shop.run()).rejects.toThrow(/"shop" has been closed/);
  expect([sessions.size, count("initialize")]).toEqual([0, 3]);
});

test("a call that is running when its session is replaced still gets its result", async () => {
  const slow = gate();
  const methods = { "tools/call": ({ name }) => (name === "slow" ? slow.opened : { content: [] }) };
  const { shop, sessions, count } = await connected({ tools: ["slow", "run"], methods });
  const result = shop.slow();
  await expect.poll(() => count("tools/call")).toBe(1);
  sessions.clear();
  await shop.run();
  slow.open({ content: [text("late")] });
  expect([await result, count("tools/call")]).toEqual(["late", 2]);
});

test.each([
  ["a dropped connection", (response) => response.destroy()],
  ["a stream that ends early", (response) => response.writeHead(200, { "content-type": "text/event-stream" }).end()],
  ["a 502", (response) => response.writeHead(502).end()],
  ["a 404 in a session that still lives", (response) => response.writeHead(404).end()],
])("after %s the call fails, and is not made again", async (_, fail) => {
  const methods = { "tools/call": (_, response) => void fail(response) };
  const { shop, count } = await connected({ methods });
  await expect(shop.run()).rejects.toThrow(ToolError);
  expect([count("initialize"), count("tools/call")]).toEqual([1, 1]);
});

test("a server that forgets each session at once is not asked for ever", async () => {
  let forget = () => {};
  const methods = { "tools/list": () => forget() ?? { tools: [{ name: "run", inputSchema: { type: "object" } }] } };
  const { shop, sessions, count } = await connected({ methods });
  forget = () => sessions.clear();
  forget();
  await expect(shop.run()).rejects.toThrow(/"shop" failed in run: HTTP 404/);
  expect(count("initialize")).toBe(2);
});

test("cancelling the call that began a new session leaves that session to the others", async () => {
  const [list, controller] = [gate(), new AbortController()];
  let listed = { tools: [{ name: "run", inputSchema: { type: "object" } }] };
  const { shop, sessions, count } = await connected({ methods: { "tools/list": () => listed } });
  listed = list.opened;
  sessions.clear();
  const cancelled = failureOf(resultOf("return shop.run()", { shop }, { signal: controller.signal }));
  await expect.poll(() => count("tools/list")).toBe(2);
  const other = shop.run();
  controller.abort();
  expect(await cancelled).toBeInstanceOf(CancelledError);
  list.open({ tools: [] });
  expect([await other, count("initialize"), count("tools/call")]).toEqual(["done", 2, 1]);
});

describe("a tool that runs only as a task", () => {
  const time = "2025-11-25T10:30:00Z";
  const task = (status) => ({ taskId: "t1", status, createdAt: time, lastUpdatedAt: time, ttl: null, pollInterval: 1 });
  const serverWith = (methods) => ({
    tools: [{ name: "run", execution: { taskSupport: "required" } }],
    methods: {
      "tools/call": () => ({ task: task("working") }),
      "tasks/get": () => task("working"),
      "tasks/cancel": () => task("cancelled"),
      ...methods,
    },
  });

  test("is started as one, and gives its result or its error", async () => {
    const results = [
      { content: [], structuredContent: { n: 1 } },
      { content: [text("no stock")], isError: true },
    ];
    const statuses = ["working", "completed", "failed"];
    const methods = { "tasks/get": () => task(statuses.shift()), "tasks/result": () => results.shift() };
    const { shop, log } = await connected(serverWith(methods));
    expect(await shop.run({ a: 1 })).toEqual({ n: 1 });
    expect(log.find(({ method }) => method === "tools/call").params).toEqual({
      name: "run",
      arguments: { a: 1 },
      task: {},
    });
    await expect(shop.run()).rejects.toThrow("shop.run failed: no stock");
  });

  test("is cancelled in the server when the run is, or the time is up", async () => {
    const [controller, { shop, count }] = [new AbortController(), await connected(serverWith())];
    const failure = failureOf(resultOf("return shop.run()", { shop }, { signal: controller.signal }));
    await expect.poll(() => count("tasks/get")).toBeGreaterThan(0);
    controller.abort();
    expect(await failure).toBeInstanceOf(CancelledError);
    await expect.poll(() => count("tasks/cancel")).toBe(1);
    const hasty = await connected(serverWith(), { options: { timeoutMs: 1_000 } });
    await expect(hasty.shop.run()).rejects.toThrow(/timed out/);
    expect(hasty.count("tasks/cancel")).toBe(1);
  });

  test("is not started again when its session expires", async () => {
    const { shop, sessions, count } = await connected(
      serverWith({ "tasks/get": () => sessions.clear() ?? task("working") }),
    );
    await expect(shop.run()).rejects.toThrow(/failed in run: HTTP 404/);
    expect(count("tools/call")).toBe(1);
  });
});
