import { execFile } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { CancelledError, UsageError } from "jaz-ts";
import { mcp, ToolError } from "jaz-ts/tools";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { refusal, run } from "../cli/support.js";
import { failureOf, recorder } from "../core/support.js";
import { previewOf } from "../protocol/support.js";
import { observe, resultOf } from "../support/agent.js";
import { exists } from "../support/processes.js";
import { ODD_NAMES, overStdio, testServer } from "../tools/fixtures/mcp-server.js";
import { isRunning, scratch, serve } from "../tools/support.js";

const text = (value) => ({ type: "text", text: value });

async function open(mcpServers, options) {
  const servers = await mcp({ mcpServers }, options);
  onTestFinished(servers[Symbol.asyncDispose]);
  return servers;
}

async function expectCancellationToArrive(shop) {
  const controller = new AbortController();
  const failure = failureOf(resultOf("return shop.wait()", { shop }, { signal: controller.signal }));
  await expect.poll(shop.state).toMatchObject({ started: 1, cancelled: 0 });
  controller.abort();
  expect(await failure).toBeInstanceOf(CancelledError);
  await expect.poll(shop.state).toMatchObject({ cancelled: 1 });
}

describe("over stdio", () => {
  let servers;
  let shop;
  beforeAll(async () => {
    vi.stubEnv("OPENAI_API_KEY", "sk-of-the-host").stubEnv("JAZ_TEST_REGION", "north");
    const env = { A: "${JAZ_TEST_REGION}", B: "${env:JAZ_TEST_REGION}-${JAZ_TEST_UNSET:-x}", PORT: 80 };
    const off = { command: "does-not-exist", disabled: true };
    const also = { command: "does-not-exist", enabled: false };
    const unwanted = { autoApprove: [], disabledTools: ["crash"] };
    servers = await mcp({ theme: "dark", mcpServers: { close: { ...overStdio(), env, ...unwanted }, off, also } });
    shop = servers.close;
    vi.unstubAllEnvs();
  }, 60_000);
  afterAll(() => servers[Symbol.asyncDispose]());

  test("the result holds the enabled servers and nothing else, even one called close", () => {
    expect(Object.keys(servers)).toEqual(["close"]);
    expect(shop).not.toHaveProperty("crash");
  });

  test("structured content and JSON text are objects, and a tool's error can be caught", async () => {
    const code = `
      const json = await shop.reply({ content: [{ type: "text", text: '{"n": 1}' }] });
      try { await shop.reply({ isError: true, content: [{ type: "text", text: "sold out" }] }) }
      catch (error) { return [await shop.add({ a: 1, b: 2 }), json.n, error.name, error.message] }`;
    expect(await resultOf(code, { shop })).toEqual([{ sum: 3 }, 1, "ToolError", "close.reply failed: sold out"]);
  });

  test.each([
    [[], null],
    [[text("42")], "42"],
    [[text("[draft] notes")], "[draft] notes"],
    [[text('{"id": 12345678901234567891}')], '{"id": 12345678901234567891}'],
    [[text('["12345678901234567891", 0.12345678901234566]')], ["12345678901234567891", 0.12345678901234566]],
    [
      [text("a"), { type: "image", mimeType: "image/png", data: "AAAA" }],
      ["a", { type: "image", mediaType: "image/png", data: "AAAA" }],
    ],
  ])("the content %j is the value %j", async (content, value) => {
    expect(await shop.reply({ content })).toEqual(value);
  });

  test("every tool of every page can be called, whatever its name", async () => {
    const code = "return Promise.all([...names, 'then_'].map(async (name) => (await shop)[name]()))";
    expect(await resultOf(code, { shop, names: ODD_NAMES })).toEqual([...ODD_NAMES, "then"]);
  });

  test("schemas are shown as types, and a wrong argument says what is wanted", async () => {
    expect(await previewOf(shop)).toContain(
      "x.add(argument: { a: number; b: number }): Promise<{ sum: number }>\n  Adds two numbers",
    );
    expect(await observe("await shop.add({ a: '1', b: 2 })", { shop })).toMatch(/ToolArgumentError.*at a: expected/);
  });

  test("malformed schemas stop neither the invoke nor the call", async () => {
    expect(await previewOf(shop)).toMatch(/x\.malformed\(argument: Record<string, unknown> .*"type":"str"/);
    expect(await resultOf("return shop.malformed({ id: 'a' })", { shop })).toEqual({ id: "a" });
  });

  test("hooks see the server's and the tool's own names, whichever variable holds them", async () => {
    const log = recorder();
    const code = "await sum({ a: 1, b: 1 }); return all.close['get-sum']()";
    await resultOf(code, { sum: shop.add, all: servers }, { hooks: [log.hook] });
    expect(log.of("callSend")).toMatchObject([
      { name: "close.add", idempotent: true },
      { name: "close.get-sum", idempotent: false, argument: {} },
    ]);
  });

  test("variables are filled in, and the host's keys are not inherited", async () => {
    const { env } = await shop.state();
    expect(env).toMatchObject({ A: "north", B: "north-x", PORT: "80" });
    expect(env).not.toHaveProperty("OPENAI_API_KEY");
  });

  test("cancelling the run cancels the call in the server", () => expectCancellationToArrive(shop));
});

test("closing ends the process, can be repeated, and makes later calls fail clearly", async () => {
  const servers = await open({ a: overStdio() }, { timeoutMs: 20_000 });
  const { pid } = await servers.a.state();
  await Promise.all([servers[Symbol.asyncDispose](), servers[Symbol.asyncDispose]()]);
  expect(isRunning(pid)).toBe(false);
  await expect(servers.a.state()).rejects.toThrow(/"a" has been closed/);
});

test("a local server that speaks only the newest revision is reached too", async () => {
  const { a } = await open({ a: { ...overStdio(), env: { LEGACY: "reject" } } });
  expect(await a.add({ a: 1, b: 1 })).toEqual({ sum: 2 });
});

test("a call can time out", async () => {
  const { a } = await open({ a: overStdio() }, { timeoutMs: 1 });
  await expect(a.wait()).rejects.toThrow(/failed in wait: .*timed out/);
});

describe("a local server that dies", () => {
  /** Each start adds its pid to a file. With the file `broken` it fails, and with `silent` it never answers. */
  async function restartable() {
    const cwd = scratch();
    const script = `echo $$ >> pids; [ -e broken ] && echo private words >&2 && exit 1
      [ -e silent ] && exec cat 3>&1 > /dev/null; exec "$0" "$1"`;
    const { command, args } = overStdio();
    const servers = await open({ a: { command: "sh", args: ["-c", script, command, ...args], cwd } });
    return { servers, a: servers.a, cwd, pids: () => readFileSync(join(cwd, "pids"), "utf8").trim().split("\n") };
  }

  test("fails its calls without repeating them, and is started once for the next ones", async () => {
    const { servers, a, pids } = await restartable();
    const errors = await Promise.all([failureOf(a.wait()), failureOf(a.crash())]);
    expect(errors).toEqual([expect.any(ToolError), expect.any(ToolError)]);
    expect(errors[1].message).toMatch(/"a" stopped during crash .*may or may not have had its effect/);
    expect(pids()).toHaveLength(1);
    const states = await Promise.all([a.state(), a.state(), a.state()]);
    expect(pids()).toHaveLength(2);
    expect(states).toMatchObject(Array(3).fill({ pid: Number(pids()[1]), started: 0 }));
    await servers[Symbol.asyncDispose]();
    expect(pids().filter(isRunning)).toEqual([]);
  });

  test("between calls is started again", async () => {
    const { a, pids } = await restartable();
    const pid = Number(pids()[0]);
    process.kill(pid, "SIGKILL");
    await expect.poll(() => exists(pid)).toBe(false);
    expect(await a.add({ a: 1, b: 1 })).toEqual({ sum: 2 });
  });

  test("and cannot start keeps its standard error from the agent, and is tried again by the next call", async () => {
    const { a, cwd } = await restartable();
    writeFileSync(join(cwd, "broken"), "");
    await failureOf(a.crash());
    await expect(a.state()).rejects.toThrow(/"a" could not be started.*check its command and args\.$/);
    rmSync(join(cwd, "broken"));
    expect(await a.add({ a: 1, b: 1 })).toEqual({ sum: 2 });
  });

  test("and is closed while it starts leaves no process, and stays closed", async () => {
    const { servers, a, cwd, pids } = await restartable();
    writeFileSync(join(cwd, "silent"), "");
    await failureOf(a.crash());
    const waiting = failureOf(a.state());
    await expect.poll(pids).toHaveLength(2);
    await servers[Symbol.asyncDispose]();
    expect((await waiting).message).toMatch(/"a" has been closed/);
    await expect(a.state()).rejects.toThrow(/"a" has been closed/);
    expect(pids().map(isRunning)).toEqual([false, false]);
  });
});

describe("variables in the arguments", () => {
  const argumentsOf = async (server) => (await (await open({ server })).server.state()).argv;

  test("may come from the server's own env", async () => {
    const server = { ...overStdio("0", "Authorization:${JAZ_TEST_OWN}"), env: { JAZ_TEST_OWN: "Bearer x" } };
    expect(await argumentsOf(server)).toEqual(["0", "Authorization:Bearer x"]);
  });

  test("are left to a shell in its script, so that a value is never run as code", async () => {
    vi.stubEnv("JAZ_TEST_TOKEN", 'a"; exit 1; "').stubEnv("JAZ_TEST_OWN", "the host's");
    onTestFinished(vi.unstubAllEnvs);
    const { command, args } = overStdio();
    const script = 'exec "$0" "$1" 0 "$JAZ_TEST_TOKEN" "$JAZ_TEST_OWN" "$2"';
    const env = { JAZ_TEST_OWN: "its own" };
    const server = { command: "sh", args: ["-c", script, command, ...args, "$JAZ_TEST_OWN"], env };
    expect(await argumentsOf(server)).toEqual(["0", 'a"; exit 1; "', "its own", "the host's"]);
  });

  test("are left to a shell that the command starts, as in a container", async () => {
    const { command, args } = overStdio();
    const server = {
      command: "env",
      args: ["HOME=/inside", "sh", "-c", 'exec "$0" "$1" 0 "$HOME" "$2"', command, ...args, "${UNSET:-$HOME}"],
    };
    expect(await argumentsOf(server)).toEqual(["0", "/inside", "$HOME"]);
  });

  test("take the workspace from where the command found the file, whose lists of servers hold", async () => {
    const servers = { a: overStdio("0", "${workspaceFolder}"), off: { command: "does-not-exist" } };
    const cwd = scratch({ "app/.vscode/mcp.json": JSON.stringify({ servers, mcp: { excluded: ["off"] } }) });
    const flags = ["-c", "Go", "--yes", "--mcp", "app/.vscode/mcp.json"];
    const { stdout } = await run(["return (await a.state()).argv[1]"], flags, { cwd });
    expect(stdout.trim()).toBe(join(cwd, "app"));
  });
});

test("bad JSON in the command's file is found by its line, past comments, and is not quoted", async () => {
  const text = '{ /* a\r\nnote */\r\n"servers": { "a": { "args": [1,],\r\n"env": { "KEY": a-secret } } } }';
  const { sentence } = await refusal(["-c", "Go", "--mcp", "mcp.json"], { cwd: scratch({ "mcp.json": text }) });
  expect(sentence).toMatch(/^mcp\.json is not valid JSON at line 4; mend it\.$/);
});

describe("a start that fails", () => {
  const node = (code, cwd) => ({ command: process.execPath, args: ["-e", code], cwd });
  const SILENT = "fs.writeFileSync('new', String(process.pid)); fs.renameSync('new', 'pid'); process.stdin.resume()";

  test("names the server, quotes what it wrote, and ends the other servers", async () => {
    const cwd = scratch();
    const broken = "setInterval(() => { if (fs.existsSync('pid')) throw 'set SHOP_TOKEN' }, 5)";
    const error = await failureOf(mcp({ mcpServers: { slow: node(SILENT, cwd), broken: node(broken, cwd) } }));
    expect(error.message).toMatch(/"broken" could not be started.*set SHOP_TOKEN/s);
    expect(isRunning(readFileSync(join(cwd, "pid"), "utf8"))).toBe(false);
  });

  test("does not repeat a key that the server prints", async () => {
    const a = { ...node("console.error('bad key', process.env.TOKEN)"), env: { TOKEN: "shop-secret-key" } };
    await expect(mcp({ mcpServers: { a } })).rejects.toThrow(/It wrote:\nbad key \[hidden\]$/);
  });

  test("names a command that does not exist", async () => {
    const mcpServers = { a: { command: join(scratch(), "absent") } };
    await expect(mcp({ mcpServers })).rejects.toThrow(/"a" could not be started \(spawn .*absent ENOENT/);
  });

  test("does not wait for ever, and can be cancelled", async () => {
    const late = mcp({ mcpServers: { a: node(SILENT, scratch()) } }, { startTimeoutMs: 20 });
    await expect(late).rejects.toThrow(/timed out/);
    const [cwd, controller] = [scratch(), new AbortController()];
    const failure = failureOf(mcp({ mcpServers: { a: node(SILENT, cwd) } }, { signal: controller.signal }));
    await expect.poll(() => existsSync(join(cwd, "pid"))).toBe(true);
    controller.abort();
    expect(await failure).toBeInstanceOf(CancelledError);
    expect(isRunning(readFileSync(join(cwd, "pid"), "utf8"))).toBe(false);
  });

  test.each([
    [undefined, /must look like/],
    [{ a: { command: "x" } }, /must look like/],
    [{ mcpServers: { a: {} } }, /"a" needs either/],
    [{ mcpServers: { a: null } }, /"a" needs either/],
    [{ mcpServers: { a: { command: "x", args: "y" } } }, /array of strings/],
    [{ mcpServers: { a: { command: "x", env: { K: {} } } } }, /text in "env.K"/],
    [{ servers: { a: { command: "x", args: ["${JAZ_TEST_UNSET}"] } } }, /JAZ_TEST_UNSET\}, which is not set/],
    [{ servers: { a: { command: "x", args: ["${input:key}"] } } }, /input:key\}, which is not set/],
    [{ mcpServers: { a: { command: "x", disabled: "true" } } }, /true or false/],
    [{ mcpServers: { a: { command: "x", excludeTools: "drop" } } }, /array of names as "excludeTools"/],
    [{ servers: { a: { command: "x", envFile: ".env" } } }, /"envFile", which is not read/],
    [{ mcpServers: { a: { url: "nowhere" } } }, /begins with http/],
    [{ mcpServers: { a: { url: "nowhere", type: "sse" } } }, /streamable HTTP/],
  ])("on %j is a UsageError", async (config, message) => {
    const error = await failureOf(mcp(config));
    expect([error, error.message]).toEqual([expect.any(UsageError), expect.stringMatching(message)]);
  });
});

test("without the client package, the error gives the command that installs it", async () => {
  const hide = `export const resolve = (name, context, next) => next(name.replace("@modelcontextprotocol", "@absent"))`;
  const script = `
    import { register } from "node:module";
    import { mcp } from "jaz-ts/tools";
    register("data:text/javascript," + encodeURIComponent(${JSON.stringify(hide)}));
    await mcp({ mcpServers: { a: { command: "true" } } }).catch((error) => console.log(String(error)));`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
  expect(stdout).toMatch(/^UsageError: .*npm install @modelcontextprotocol\/client/);
});

describe("over streamable HTTP", () => {
  const KEY = "Bearer shop-secret-key";

  async function httpServer() {
    const handler = createMcpHandler(() => testServer());
    const origin = await serve(async (incoming, response) => {
      const { method, headers } = incoming;
      if (headers.authorization !== KEY) return response.writeHead(403).end(`${headers.authorization} is unknown`);
      const gone = new AbortController();
      response.once("close", () => gone.abort());
      const body = method === "POST" ? await buffer(incoming) : undefined;
      const answer = await handler.fetch(new Request(origin, { method, headers, body, signal: gone.signal }));
      response.writeHead(answer.status, Object.fromEntries(answer.headers));
      Readable.from(answer.body ?? []).pipe(response);
    });
    return `${origin}/mcp`;
  }

  test("calls and cancellation arrive, with the headers", async () => {
    const { shop } = await open({ shop: { type: "http", url: await httpServer(), headers: { Authorization: KEY } } });
    expect(await resultOf("return [await shop.add({ a: 2, b: 2 }), await shop.length()]", { shop })).toEqual([
      { sum: 4 },
      "length",
    ]);
    await expectCancellationToArrive(shop);
  });

  test("only the tools that the entry allows are offered", async () => {
    const tools = { includeTools: ["add", "crash"], excludeTools: ["crash"] };
    const { shop } = await open({ shop: { httpUrl: await httpServer(), headers: { Authorization: KEY }, ...tools } });
    expect(Object.keys(shop)).toEqual(["add"]);
  });

  test("a refusal gives its status and no credential", async () => {
    const shop = { url: `${await httpServer()}?key=in-the-query`, headers: { Authorization: "Bearer the-wrong-key" } };
    const { message } = await failureOf(mcp({ mcpServers: { shop } }));
    expect(message).toMatch(/"shop" could not be reached at http:\/\/127.0.0.1:\d+ \(HTTP 403/);
    expect(message).not.toMatch(/the-wrong-key|in-the-query/);
  });
});
