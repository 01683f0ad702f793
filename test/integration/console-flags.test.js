import { existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, jaz, promptsOf, run, served } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";
import { terminal } from "../support/terminal.js";
import { overStdio } from "../tools/fixtures/mcp-server.js";
import { isRunning } from "../tools/support.js";

test("a long result arrives whole, and a reader that leaves early is no error", async () => {
  const server = await modelServer(() => "return Array.from({ length: 50_000 }, (_, n) => ({ n }))");
  expect((await jaz(["-c", "Go"], { env: served(server) })).stdout).toContain("{ n: 49999 }");
  const running = jaz(["-c", "Go"], { env: served(server) });
  running.child.stdout.destroy();
  expect(await running).toMatchObject({ code: 0, stderr: expect.stringMatching(/^1 turn.*\n$/) });
});

test.runIf(existsSync("/dev/full"))("a result that cannot be written is a failure", async () => {
  const { code, stderr } = await run(["return 1"], ["-c", "Go"], { stdout: openSync("/dev/full", "w") });
  expect([code, stderr]).toEqual([1, expect.stringContaining("jaz: The result could not be written")]);
});

test("agent code reaches only the files that the flags allow, in either REPL", async () => {
  const reply = `const fs = await import("node:fs");
    fs.writeFileSync("out/b.txt", fs.readFileSync("in/a.txt", "utf8"));
    try { fs.readFileSync("secret.txt") } catch (error) { return error.name }`;
  for (const repl of ["sandbox", "native"]) {
    const cwd = folder({ "in/a.txt": "hello", "out/old.txt": "", "secret.txt": "no" });
    const flags = ["--repl", repl, "--allow-read", "in/**", "--allow-write", "out/**"];
    expect((await run([reply], ["-c", "Copy", ...flags], { cwd })).stdout).toBe("PolicyError\n");
    expect(readFileSync(join(cwd, "out/b.txt"), "utf8")).toBe("hello");
  }
});

test("a server that is down is named", async () => {
  const server = await modelServer([]);
  await server.close();
  const { code, stderr } = await jaz(["-c", "Go", "--model", "openai/test", "--base-url", server.baseUrl]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(`could not be reached at ${server.origin}`)]);
});

test("--swe calls are refused without a terminal, unless --yes is given", async () => {
  const reply = 'return bash({ command: "echo made > made.txt" }).then(() => "ran", (error) => error.name)';
  const cwd = folder();
  const refused = await run([reply], ["-c", "Go", "--swe"], { cwd, stdin: "y\n" });
  expect([refused.stdout, existsSync(join(cwd, "made.txt"))]).toEqual(["CallRefusedError\n", false]);
  expect(refused.stderr).toContain("pass --yes");
  expect((await run([reply], ["-c", "Go", "--swe", "--yes"], { cwd })).stdout).toBe("ran\n");
  expect(readFileSync(join(cwd, "made.txt"), "utf8")).toBe("made\n");
});

test("calls that are made together are shown whole and asked about one at a time", async () => {
  const reply = String.raw`const calls = ["no", "yes", "always", "unasked"].map((path) => write({ path, text: "a\r\x1b[2Kb" }));
    await Promise.allSettled(calls); await bash({ command: "touch cancelled" })`;
  const server = await modelServer([reply]);
  const user = terminal(["-c", "Go", "--swe"], { env: served(server) });
  for (const answer of ["no", "yes", "always"]) {
    expect(await user.answer("[a]lways:", answer)).toContain(
      `┃ path: ${answer}\n┃ text: a\\u{d}\\u{1b}[2Kb\nCall write`,
    );
  }
  await user.see("Call bash?");
  user.press("\x03");
  await user.see("The run was interrupted.");
  expect(await user.ended).toBe(1);
  const made = ["no", "yes", "always", "unasked", "cancelled"].filter((name) => existsSync(join(user.cwd, name)));
  expect(made).toEqual(["yes", "always", "unasked"]);
});

test("MCP servers are variables at every depth, outlast Ctrl-C, and end with the console", async () => {
  const cwd = folder({
    "mcp.json": `\ufeff{ // mine\r\n"servers": { "my-shop": ${JSON.stringify(overStdio())}, },\r\n}`,
  });
  const replies = ["return invoke({ task: 'add' })", "return (await my_shop.add({ a: 40, b: 2 })).sum"];
  const server = await modelServer([...replies, "return my_shop.wait()"]);
  const user = terminal(["--mcp", "mcp.json"], { cwd, env: served(server) });
  await user.answer("jaz> ", "> add");
  await user.answer("Call my-shop.add with the 2 lines above?", "y");
  await user.see("42\n");
  await user.answer("jaz> ", "> wait");
  await user.see("Call my-shop.wait?");
  user.press("\x03");
  await user.answer("Interrupted.", "`${(await my_shop.state()).pid} is the ${'id'}`");
  const [, pid] = /(\d+) is the id/.exec(await user.see(" is the id"));
  expect(isRunning(pid)).toBe(true);
  user.press("\x04");
  expect([await user.ended, isRunning(pid)]).toEqual([0, false]);
});

test("a killed script resumes without repeating a call, and then replays with no model", async () => {
  const cwd = folder({ "job.jaz": "n <- first\n> second, with ${n}\n" });
  const replies = ['await bash({ command: "echo once >> count.txt" }); return 21', undefined, "return n * 2"];
  const server = await modelServer(() => replies[server.requests.length - 1] ?? kill());
  const start = (flag, env) => jaz(["job.jaz", "--swe", "--yes", flag, "run.jsonl"], { cwd, env });
  const first = start("--record", served(server));
  function kill() {
    first.child.kill("SIGKILL");
    return "return 0";
  }
  await first;
  expect(await start("--resume", served(server))).toMatchObject({ code: 0, stdout: "42\n" });
  expect(await start("--replay")).toMatchObject({ code: 0, stdout: "42\n" });
  expect([promptsOf(server).length, readFileSync(join(cwd, "count.txt"), "utf8")]).toEqual([3, "once\n"]);
  const other = await jaz(["-c", "Something else", "--replay", "run.jsonl"], { cwd });
  expect([other.code, other.stderr]).toEqual([
    1,
    expect.stringMatching(/differs from.*that were recorded, or add --on-divergence.*\n$/s),
  ]);
});

test("--trace sends spans to the collector that OpenTelemetry's variable names", async () => {
  const collector = await modelServer(() => ({ status: 200, body: {} }));
  await run(["return 1"], ["-c", "Go", "--trace"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin } });
  expect(collector.requests.map(({ path }) => path)).toContain("/v1/traces");
});
