import { readdirSync } from "node:fs";
import { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { addFlags } from "../../dist/cli/flags.js";
import { folder, jaz, refusal, run, served } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";

const oneLine = (pattern) => expect.stringMatching(new RegExp(`^jaz: [^\\n]*${pattern.source}[^\\n]*\\n$`));

test.each([
  [["--input", "rows=absent.csv"], /absent\.csv does not exist/],
  [["--input", "a.txt"], /takes NAME=FILE/],
  [["--input", "my-rows=a.txt"], /"my-rows" cannot name a variable/],
  [["--input", "task=a.txt"], /name of the prompt/],
  [["--input", "a=a.txt", "--input", "a=a.txt"], /Two inputs are named "a"/],
  [["--input", "a=a.txt", "--encoding", "ansi"], /"ansi" is not a known encoding/],
  [["--input", "a=a.txt", "--encoding", "b=latin1"], /applies to no --input/],
  [["--input", "a=a.txt", "--encoding", "latin1", "--encoding", "big5"], /given twice/],
  [["--returns", "{ a: "], /--returns/],
  [["--model", "gpt-5"], /provider\/name/],
  [["--base-url", "http://me:secret@127.0.0.1/v1"], /put a key in JAZ_API_KEY/],
  [["--max-recursion", "0"], /whole number of at least 1/],
  [["--max-cost", "$1"], /number of dollars/],
  [["--max-cost", "1"], /price of openai\/test is unknown/],
  [["--jsno"], /Did you mean --json\?/],
  [["--log", "a.txt/log"], /a\.txt/],
  [["--log", "./run.jsonl", "--resume", "run.jsonl"], /which another flag uses/],
  [["--log", "a.txt", "--input", "a=a.txt"], /which another flag uses/],
  [["--record", "a.txt"], /never overwrites/],
  [["--replay", "a.txt", "--resume", "b"], /cannot be used with/],
  [["--engine", "node"], /one of: quickjs, v8/],
  [["--engine", "v8", "--repl", "native"], /--engine cannot be used with --repl native/],
  [["--python", "python3", "--repl", "sandbox"], /--python cannot be used with --repl sandbox/],
  [["--python", "python3", "--engine", "v8"], /give one of them/],
  [["--module", "absent-package"], /not installed .* run: npm install absent-package/],
  [["--module", "./a.txt", "--repl", "native"], /--module cannot be used with --repl native/],
  [["--module", "./a.txt", "--python", "python3"], /--module is for the sandbox/],
  [["--python", "./a.txt"], /cannot use \.\/a\.txt: it is not executable/],
  [["--mcp", "a.txt"], /a\.txt is not valid JSON/],
])("%j is refused before any model call", async (flags, pattern) => {
  const server = await modelServer([]);
  const ended = await refusal(["-c", "Go", ...flags], { cwd: folder({ "a.txt": "a" }), env: served(server) });
  expect([ended, server.requests]).toEqual([{ code: 2, sentence: expect.stringMatching(pattern) }, []]);
});

test("no model and no key each say what to set", async () => {
  const cwd = folder();
  const unchosen = await jaz(["-c", "Go", "--record", "run.jsonl"], { cwd });
  expect([unchosen, readdirSync(cwd)]).toEqual([{ code: 2, stdout: "", stderr: oneLine(/--model .*JAZ_MODEL/) }, []]);
  const keyless = await jaz(["-c", "Go", "--model", "openai/gpt-5-mini"]);
  expect(keyless).toEqual({ code: 1, stdout: "", stderr: oneLine(/set OPENAI_API_KEY(?!.*model\(\))/) });
});

test("a script of over 1 MB is refused", async () => {
  const cwd = folder({ "long.jaz": `//${"x".repeat(2 ** 20)}` });
  expect(await refusal(["long.jaz"], { cwd })).toEqual({
    code: 2,
    sentence: expect.stringMatching(/larger than 1 MB/),
  });
});

test.each([
  ["saved", [], undefined],
  ["variable", [], "openai/variable"],
  ["flag", ["--model", "openai/flag"], "openai/variable"],
])("a budget is refused for the model that wins, which is openai/%s", async (name, flags, JAZ_MODEL) => {
  const cwd = folder({ "config/jaz-ts.json": '{ "model": "openai/saved" }' });
  const env = { ...served(await modelServer([])), JAZ_MODEL };
  const { sentence } = await refusal(["-c", "Go", "--max-cost", "1", ...flags], { cwd, env });
  expect(sentence).toContain(`price of openai/${name} is unknown`);
});

test.each([
  [{ replKind: "native" }, "which is no sandbox"],
  [{ replOptions: { engine: "v8" } }, "which is a weaker sandbox"],
  [{ replOptions: { read: ["**"], imports: ["node:os"] } }, "more than usual: imports, read"],
])("the settings %j do not weaken the sandbox in silence", async (settings, words) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  // The missing input ends the command once it has read its settings.
  const cwd = folder({ "config/jaz-ts.json": JSON.stringify(settings) });
  await refusal(["-c", "Go", "--input", "rows=absent.csv"], { cwd });
  expect(write).toHaveBeenCalledWith(expect.stringContaining(words));
});

test("a refused key is not repeated", async () => {
  const reply = { status: 401, body: { error: { message: "Bad key: my-secret-key" } } };
  const { code, stderr } = await run([reply], ["-c", "Go"], { env: { JAZ_API_KEY: "my-secret-key" } });
  expect([code, stderr]).toEqual([1, oneLine(/Bad key: \[hidden\].*set JAZ_API_KEY/)]);
});

test("--help fits a screen and has examples, and --version is the package's", async () => {
  const { code, stdout } = await jaz(["--help"]);
  const lines = stdout.split("\n");
  expect([code, lines.length <= 24, lines.filter((line) => line.length > 80)]).toEqual([0, true, []]);
  expect(stdout).toContain("Examples:");
  const flags = addFlags(new Command()).options.map(({ short, long }) => short ?? long);
  expect(flags.filter((flag) => !stdout.includes(flag))).toEqual([]);
  const { default: manifest } = await import("jaz-ts/package.json");
  expect((await jaz(["--version"])).stdout).toBe(`${manifest.version}\n`);
});
