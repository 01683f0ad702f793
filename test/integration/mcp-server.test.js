// `jaz mcp` as a process, with the official client.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";

const JAZ = resolve("dist/cli/main.js");
const SHOP = resolve("test/ai/fixtures/shop.ts");
const ACCEPT = { action: "accept", content: {} };

describe.each(["legacy", "auto"])("a client that negotiates in the %s way", (mode) => {
  async function connect(onQuestion) {
    const capabilities = onQuestion ? { elicitation: { form: {} } } : {};
    const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
    if (onQuestion) client.setRequestHandler("elicitation/create", ({ params }) => onQuestion(params.message));
    const faults = [];
    client.onerror = (error) => faults.push(error);
    const transport = new StdioClientTransport({ command: process.execPath, args: [JAZ, "mcp", SHOP], stderr: "pipe" });
    let stderr = "";
    transport.stderr.on("data", (chunk) => {
      stderr += chunk;
    });
    await client.connect(transport);
    onTestFinished(() => client.close());
    async function run(code, options) {
      const { content, isError } = await client.callTool({ name: "run_code", arguments: { code } }, options);
      return { ...JSON.parse(content[0].text), isError };
    }
    return { client, run, faults, stderr: () => stderr };
  }

  test("sees typed signatures, keeps variables, and is not upset by what the module prints", async () => {
    const { client, run, faults, stderr } = await connect();
    expect(client.getNegotiatedProtocolVersion() >= "2026").toBe(mode === "auto");
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual(["run_code"]);
    expect(tools[0].inputSchema.properties.code.description).toMatch(
      /unpaid\(minimum: number\): Order\[\].*not been paid/s,
    );
    expect(await run("const due = unpaid(10); print(due.length)")).toEqual({ output: "1\n", isError: false });
    expect(await run("return due")).toMatchObject({ value: [{ id: 2 }] });
    expect(await run("return process.env")).toMatchObject({ isError: true });
    await expect.poll(stderr).toMatch(/Loading the shop.*Looking/s);
    expect(faults).toEqual([]);
  });

  test("its user is asked about each call, with the argument, and no call is made twice", async () => {
    const asked = [];
    const { run } = await connect((message) => {
      asked.push(message);
      return message.includes("2") ? { action: "decline" } : ACCEPT;
    });
    const code =
      "for (const id of [1, 2, 3]) await refund({ id }).catch((error) => print(error.name)); return refunded";
    expect(await run(code)).toMatchObject({ output: "CallRefusedError\n", value: [1, 3] });
    expect(asked.map((message) => message.replace(/\s+/g, " "))).toEqual(
      [1, 2, 3].map((id) => `Allow this call of refund? { "id": ${id} }`),
    );
  });

  test.each([
    ["is asked twice", () => ACCEPT, 2],
    ["cannot be asked", undefined, 0],
  ])("whose user %s has the code's plain writes made once", async (_, onQuestion, refunds) => {
    const { run } = await connect(onQuestion);
    const code = "account.balance -= 10; for (const id of [1, 2]) await refund({ id }).catch((e) => print(e.message))";
    expect((await run(code)).output ?? "cannot ask").toMatch(/cannot ask/);
    expect((await run("return [account.balance, refunded.length]")).value).toEqual([90, refunds]);
  });

  test("is not sent a hidden property in a question, and is told that there is more", async () => {
    const asked = [];
    const { run } = await connect((message) => asked.push(message) && ACCEPT);
    await run("await refund({ id: 1, account })");
    expect(asked).toEqual([expect.stringMatching(/Not all.*"balance": 100.*"secret": "\(hidden\)"/s)]);
  });

  test("that sends other code in place of an answer cancels the code, and learns which calls were made", async () => {
    let other;
    const { run } = await connect(async (message) => {
      if (message.includes("12")) other = await run("return refunded");
      return ACCEPT;
    });
    expect((await run("await refund({ id: 11 }); await refund({ id: 12 })")).error).toMatch(/Other code cancelled/);
    expect(other).toMatchObject({ value: [11], notes: [expect.stringMatching(/refund\(\S*\): done$/)] });
    expect((await run("return refunded")).value).toEqual([11]);
  });

  test("that sends two pieces of code together has both run, in order", async () => {
    const { run } = await connect(() => ACCEPT);
    const both = await Promise.all([
      run("await Promise.all([1, 2].map((id) => refund({ id })))"),
      run("return refunded"),
    ]);
    expect(both.map(({ value, isError }) => [value?.sort(), isError])).toEqual([
      [undefined, false],
      [[1, 2], false],
    ]);
  });

  test("cancels code that would wait for ever, and goes on", async () => {
    const { run, stderr } = await connect();
    const stop = new AbortController();
    const running = run("unpaid(0); await never()", { signal: stop.signal });
    await expect.poll(stderr).toContain("Looking");
    stop.abort();
    await expect(running).rejects.toThrow();
    expect((await run("return 1")).value).toBe(1);
  });
});

test("the server exits when its input ends, although the module holds a timer", async () => {
  const child = spawn(process.execPath, [JAZ, "mcp", SHOP], { stdio: ["pipe", "ignore", "ignore"] });
  onTestFinished(() => child.kill());
  child.stdin.end();
  expect(await once(child, "exit")).toEqual([0, null]);
});

test.each([
  [undefined, /no module at/],
  ["export default { inputs: {} }", /export const inputs/],
  ["throw new Error('no database')", /cannot be loaded.*no database/],
  ["export const inputs = { 'not a name': 1 }", /not a name/],
  ["export const inputs = {}; export const options = { hook: [] }", /options in .*hook/],
])("the module %s stops the command with its cause", async (source, cause) => {
  const file = join(scratchFolder(), "module.mjs");
  if (source) writeFileSync(file, source);
  const ended = promisify(execFile)(process.execPath, [JAZ, "mcp", file]);
  await expect(ended).rejects.toMatchObject({ code: 2, stdout: "", stderr: expect.stringMatching(cause) });
});
