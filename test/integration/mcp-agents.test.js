// `jaz mcp` serving agents, as a process, with the official client and scripted replies.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { environment, folder, JAZ, jaz } from "../cli/support.js";

const PRELUDE = `
  import { setTimeout as sleep } from "node:timers/promises";
  import { tool } from "jaz-ts";
  import { agent } from "jaz-ts/agent";
  import { approval } from "jaz-ts/hooks";
  import { sandboxRepl } from "jaz-ts/repl";
  import { fileStore } from "jaz-ts/store";
  import { scripted } from "jaz-ts/testing";
  import { z } from "zod";
  import * as mini from "zod/mini";
  const answering = (name, code, options) =>
    agent({ name, task: "Answer", model: scripted(() => code), reuse: false, ...options });
  const doubling = (beforeLearning = () => {}) => agent({
    name: "double", task: "Double the number", input: z.object({ n: z.number() }), returns: z.number(),
    audit: 0, store: fileStore("store"),
    model: scripted(async ({ messages }) => {
      console.log("model call");
      if (!messages[1].content.includes('name="exampleRun"')) return "return n * 2";
      await beforeLearning();
      return "return ({ n }) => n * 2";
    }),
  });
`;

function project(source) {
  const cwd = folder({ "agents.mjs": PRELUDE + source });
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  return cwd;
}

async function storedPrograms(cwd) {
  const { stdout } = await jaz(["programs", ".", "--json"], { cwd: join(cwd, "store") });
  return JSON.parse(stdout).flatMap(({ programs }) => programs);
}

describe.each(["legacy", "auto"])("a client that negotiates in the %s way", (mode) => {
  async function connect(source) {
    const cwd = project(source);
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const command = { command: process.execPath, args: [JAZ, "mcp", "agents.mjs"], cwd, env: environment(cwd) };
    const transport = new StdioClientTransport({ ...command, stderr: "pipe" });
    let stderr = "";
    transport.stderr.on("data", (chunk) => (stderr += chunk));
    await client.connect(transport);
    onTestFinished(() => client.close());
    const call = (name, args, options) => client.callTool({ name, arguments: args }, options);
    const text = async (...args) => (await call(...args)).content.map(({ text }) => text).join("\n");
    return { cwd, client, call, text, stderr: () => stderr };
  }

  test("is served with no model call after a few calls, and the count is stored when it leaves", async () => {
    const { cwd, client, text, stderr } = await connect("export const double = doubling();");
    for (const n of [1, 2, 3, 4]) expect(await text("double", { n })).toBe(String(2 * n));
    await expect.poll(() => storedPrograms(cwd), { timeout: 20_000 }).toMatchObject([{ state: "serving" }]);
    const before = stderr();
    expect(await text("double", { n: 21 })).toBe("42");
    await client.close();
    expect([stderr(), before.match(/model call/g).length]).toEqual([before, 5]);
    expect(await storedPrograms(cwd)).toMatchObject([{ served: 1 }]);
  });

  test("can list every kind of input type, and none spoils the list", async () => {
    const { client, text } = await connect(`
      const opaque = { "~standard": { version: 1, vendor: "own", validate: (value) => ({ value }) } };
      const make = (name, input) => answering(name, "return 1", { input });
      export const a = make("zod", z.object({ n: z.number().describe("A count"), at: z.date().optional() }));
      export const b = make("mini", mini.object({ n: mini.number() }));
      export const c = make("json", { type: ["object", "null"], properties: { n: { type: "number" }, any: true } });
      export const d = make("text", "{ /** In euros */ n: number; tags?: ('a' | 'b')[]; pair?: [string, number] | undefined }");
      export const e = make("none");
      export const f = make("opaque", opaque);
      export const g = make("Größe / März.2", z.union([z.object({ n: z.number() }), z.object({ s: z.string() })]));
      export default a;
      export const inputs = { rate: 2 };`);
    const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
    const names = ["run_code", "zod", "mini", "json", "text", "none", "opaque", "Gro_e_Marz_2"];
    expect(Object.keys(tools)).toEqual(names);
    for (const name of ["zod", "mini", "json", "text"])
      expect(tools[name].inputSchema).toMatchObject({ type: "object", properties: { n: { type: "number" } } });
    expect(tools.zod).toMatchObject({ description: "Answer", inputSchema: { required: ["n"] } });
    expect(tools.text.description).toMatch(/^Answer.*In euros/s);
    expect(tools.text.inputSchema).toMatchObject({
      required: ["n"],
      properties: { tags: { items: { anyOf: [{ const: "a" }, { const: "b" }] } }, pair: { minItems: 2, maxItems: 2 } },
    });
    for (const name of names.slice(1)) expect(await text(name, { n: 1 })).toBe("1");
    expect(await text("none")).toBe("1");
    expect(await text("run_code", { code: "return rate" })).toBe('{"value":2}');
  });

  test("gets JSON as structured content, and a preview of what is not JSON or is too large", async () => {
    const { call } = await connect(`
      const make = (name, code) => answering(name, code, { scope: { thing: () => new (class Thing {})() } });
      export const a = make("object", "return { at: new Date(0), ids: new Set([1]) }");
      export const b = make("string", "return 'a \\"b\\"'");
      export const c = make("instance", "return { thing: thing() }");
      export const d = make("large", "return 'x'.repeat(12_000_000)");`);
    const json = { at: "1970-01-01T00:00:00.000Z", ids: [1] };
    expect(await call("object")).toMatchObject({ content: [{ text: JSON.stringify(json) }], structuredContent: json });
    expect(await call("string")).toMatchObject({
      content: [{ text: 'a "b"' }],
      structuredContent: mode === "legacy" ? { result: 'a "b"' } : 'a "b"',
    });
    for (const name of ["instance", "large"]) {
      const { content, structuredContent, isError } = await call(name);
      expect([content[1].text, structuredContent, isError]).toEqual([
        expect.stringContaining("preview"),
        undefined,
        undefined,
      ]);
    }
  });

  test("is not sent a property that the agent's REPL hides", async () => {
    const { call } = await connect(`
      const repl = sandboxRepl({ properties: ["*", "!password"] });
      const scope = { user: { name: "Ada", password: "hunter2" } };
      export const a = answering("plain", "return user", { repl, scope });
      export const b = answering("learning", "return user", { local: { repl }, scope, reuse: true });`);
    for (const name of ["plain", "learning"]) {
      const result = JSON.stringify(await call(name));
      expect([result.includes("Ada"), result.includes("hunter2")]).toEqual([true, false]);
    }
  });

  test("gets failures as tool errors, and has its input transformed once", async () => {
    const { call, text } = await connect(`
      const input = z.object({ n: z.string().transform((text) => text.length) });
      export const a = answering("length", "return n", { input });
      export const b = answering("failing", "", { model: scripted(() => { throw new Error("no capacity"); }) });
      const refund = tool({ description: "Refunds", run: () => console.log("refunded") });
      const hooks = [approval(() => approval.later)];
      export const c = answering("asking", "return await refund().catch((e) => e.message)", { scope: { refund }, hooks });`);
    expect(await text("length", { n: "abc" })).toBe("3");
    const failure = (pattern) => ({ isError: true, content: [{ text: expect.stringMatching(pattern) }] });
    expect(await call("length", { n: 1 })).toMatchObject(failure(/inputs of length are wrong.*n/s));
    expect(await call("failing")).toMatchObject(failure(/no capacity/));
    expect(await call("asking")).toMatchObject(failure(/approval of refund was put off/));
  });

  test("cannot choose a tenant, a scope or hooks", async () => {
    const { cwd, client, text } = await connect(`
      export const a = answering("open", "return rate", { reuse: true, scope: { rate: 2 }, store: fileStore("store") });`);
    const options = { tenant: "other", scope: { rate: 9 }, hooks: [1] };
    expect(await text("open", options)).toBe("2");
    await client.close();
    const { stdout } = await jaz(["programs", "store", "--json"], { cwd });
    expect(JSON.parse(stdout).map(({ agent, tenant }) => [agent, tenant])).toEqual([["open", undefined]]);
  });

  test("cancels a call that would wait for ever, and goes on", async () => {
    const { call, text, stderr } = await connect(`
      const wait = tool({ description: "Waits", run: (_, { signal }) => new Promise((resolve) => {
        console.log("waiting");
        signal.addEventListener("abort", () => resolve(console.log("cancelled")));
      }) });
      export const a = answering("slow", "await wait()", { scope: { wait } });
      export const b = answering("quick", "return 1");`);
    const stop = new AbortController();
    const running = call("slow", {}, { signal: stop.signal });
    await expect.poll(stderr, { timeout: 20_000 }).toContain("waiting");
    stop.abort();
    await expect(running).rejects.toThrow();
    await expect.poll(stderr, { timeout: 20_000 }).toContain("cancelled");
    expect(await text("quick")).toBe("1");
  });
});

/** Without the client, which kills a server that takes long to exit. */
async function afterOneCall(source) {
  const cwd = project(source);
  const child = spawn(process.execPath, [JAZ, "mcp", "agents.mjs"], { cwd, env: environment(cwd) });
  onTestFinished(() => child.kill("SIGKILL"));
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  const clientInfo = { name: "test", version: "1" };
  for (const [id, method, params] of [
    [1, "initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo }],
    [2, "tools/call", { name: "double", arguments: { n: 1 } }],
  ]) {
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    await once(child.stdout, "data");
  }
  return { cwd, child, stderr: () => stderr };
}

test.each([
  ["the end of its input", (child) => child.stdin.end()],
  ["SIGTERM", (child) => child.kill("SIGTERM")],
])("a program that is being learnt is not lost at %s", async (_, stop) => {
  const { cwd, child } = await afterOneCall("export const double = doubling(() => sleep(1_000));");
  stop(child);
  expect(await once(child, "close")).toEqual([0, null]);
  expect(await storedPrograms(cwd)).toMatchObject([{ state: "candidate" }]);
});

test("learning that never ends does not keep the server alive", async () => {
  const { child, stderr } = await afterOneCall("export const double = doubling(() => new Promise(() => {}));");
  child.stdin.end();
  expect(await once(child, "close")).toEqual([0, null]);
  expect(stderr()).toContain("still at work after 10 seconds");
});

test.each([
  ['export const a = answering("a b"), b = answering("a.b");', /"a b" \(exported as a\).*"a.b".*tool a_b/],
  ['export const a = answering("run code"), inputs = {};', /the code tool and the agent "run code"/],
  ['export const a = answering("a", "", { input: "{ n: Foo }" });', /input of the agent "a".*Foo/],
  ['export const a = answering("a"), inputs = [];', /export const inputs/],
])("the module %s stops the command with its cause", async (source, cause) => {
  const ended = await jaz(["mcp", "agents.mjs"], { cwd: project(source) });
  expect(ended).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
});
