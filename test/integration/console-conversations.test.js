import { cpSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folder, jaz, promptsOf, run, served } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";
import { terminal } from "../support/terminal.js";

const CTRL_D = "\x04";

async function open(replies, args, cwd) {
  const server = await modelServer(replies);
  const user = terminal(args, { cwd, env: served(server) });
  return { server, user };
}

test("the agent's variables last to the next prompt and, with --continue, to the next console", async () => {
  const cwd = folder({ "a.csv": "n\n1\n2\n", "b.csv": "n\n5\n" });
  const define = "const sum = () => table.reduce((all, { n }) => all + n, extra[0]); return sum()";
  const { user } = await open([define, "return sum() * 100"], ["--input", "table=a.csv"], cwd);
  await user.answer("jaz> ", "const extra = [1000]");
  await user.answer("jaz> ", "> add up, with ${extra}");
  await user.see("1003\n");
  await user.answer("jaz> ", "> times a hundred");
  await user.see("100300\n");
  user.press(CTRL_D);
  expect(await user.ended).toBe(0);

  const replies = ["return sum() + conversationHistory[1].result", "return typeof sum + '!'"];
  const later = await open(replies, ["--continue", "--input", "table=b.csv"], cwd);
  await later.user.see('prompt: "times a hundred"');
  await later.user.answer("jaz> ", "> again");
  await later.user.see("101305\n");
  expect(promptsOf(later.server)[0]).toContain(define);
  await later.user.answer("jaz> ", ".clear");
  await later.user.answer("jaz> ", "> and now?");
  await later.user.see("undefined!\n");
  expect(promptsOf(later.server)[1]).not.toContain("times a hundred");
});

test("-c and scripts join the folder's conversation only with --continue", async () => {
  const cwd = folder();
  const count = ["globalThis.n = (globalThis.n ?? 0) + 1; return n"];
  const first = await run(count, ["--continue", "-c", "count"], { cwd });
  expect([first.stdout, first.stderr]).toEqual(["1\n", expect.stringContaining("this is a new one")]);
  expect((await run(count, ["-c", "count"], { cwd })).stdout).toBe("1\n");
  expect((await run([...count, ...count], [], { cwd, stdin: "> a\n> b\n" })).stdout).toBe("1\n1\n");
  expect((await run([...count, ...count], ["--continue"], { cwd, stdin: "> a\n> b\n" })).stdout).toBe("2\n3\n");
  const elsewhere = { cwd: folder(), env: { JAZ_CONFIG_DIR: join(cwd, "config") } };
  expect((await run(count, ["--continue", "-c", "count"], elsewhere)).stdout).toBe("1\n");
  const stored = join(cwd, "config", "conversations");
  expect(readdirSync(stored).map((name) => statSync(join(stored, name)).mode & 0o777)).toEqual([0o600, 0o600]);
});

test("only the latest twenty conversations are kept", async () => {
  const cwd = folder();
  const stdin = Array(22).fill("> a").join("\r.clear\r");
  const { user, server } = await open(Array(22).fill("return 1"), [], cwd);
  await user.answer("jaz> ", `${stdin}\r"do" + "ne"`);
  await user.see("done");
  expect([server.requests.length, readdirSync(join(cwd, "config", "conversations")).length]).toEqual([22, 20]);
});

test("a config folder that cannot be written leaves the conversation in memory", async () => {
  const cwd = folder({ "config/conversations.json": "[" });
  const { user } = await open(["const n = 6; return 0", "return n * 7"], [], cwd);
  await user.answer("jaz> ", "> a");
  await user.see("This conversation is not stored");
  await user.answer("jaz> ", "> b");
  await user.see("42\n");
});

test("a conversation that the first format stored goes on", async () => {
  const cwd = folder();
  cpSync("test/conversation/fixtures/console-1", join(cwd, "config", "conversations"), { recursive: true });
  const list = { version: 1, latest: [{ id: "console-1", folder: cwd }] };
  writeFileSync(join(cwd, "config", "conversations.json"), JSON.stringify(list));
  expect((await run(["return n + conversationHistory[0].result"], ["--continue", "-c", "go"], { cwd })).stdout).toBe(
    "12\n",
  );
});

test("--continue beside a journal is refused", async () => {
  const { code, stderr } = await jaz(["--continue", "--record", "run.jsonl", "-c", "x"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("cannot be used with")]);
});

test("--continue does not bring back a conversation that was cleared", async () => {
  const cwd = folder();
  const { user } = await open(["const n = 6; return n * 7"], [], cwd);
  await user.answer("jaz> ", "> a");
  await user.see("42\n");
  await user.answer("jaz> ", '.clear\r"do" + "ne"');
  await user.see("done");
  user.press(CTRL_D);
  await user.ended;
  expect((await run(["return typeof n"], ["--continue", "-c", "b"], { cwd })).stdout).toContain("undefined");
});
