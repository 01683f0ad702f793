import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { invoke, RateLimitError, tool } from "jaz-ts";
import { logger } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf, NO_WAIT, PRICE, reply, resultOf, textStream } from "./support.js";

function directory() {
  const path = mkdtempSync(join(tmpdir(), "jaz-log-"));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

async function logOf(replies, options, inputs) {
  const stream = textStream();
  await resultOf(replies, inputs, { hooks: [logger({ stream, ...options })] }).catch(() => {});
  return stream.text;
}

test("tells the story of a run, with each entry labelled by its invoke", async () => {
  const stream = textStream();
  const send = tool({ description: "Sends", run: () => "sent" });
  const replies = [
    new RateLimitError("later"),
    "I think so.",
    reply("print(await send(1));\nmissing()"),
    "return await invoke({ n: 2 })",
    "return n",
  ];
  const model = scripted(replies, { price: PRICE });
  await invoke({ task: "Try", send }, { model, retry: NO_WAIT, hooks: [logger({ stream })] });
  expect(stream.text).toMatchInlineSnapshot(`
    "#1 started
      │ task = "Try"
      │ send = (Sends)
    #1 retry 1 in 0.0 s after RateLimitError: later
    #1 turn 0 (scripted) was not run
      │ I think so.
    #1 turn 1 (scripted, 100 tokens in, 10 out, $0.11)
      │ print(await send(1));
      │ missing()
    #1 calls send(1)
    #1 send returned "sent"
    #1 output
      │ sent
    #1 error
      │ ReferenceError: missing is not defined
    #1 turn 2 (scripted)
      │ return await invoke({ n: 2 })
    #2 started by #1, at depth 2
      │ n = 2
    #2 turn 0 (scripted)
      │ return n
    #2 returned 2
    #1 returned 2
    "
  `);
});

test("says how a run failed", async () => {
  expect(await logOf("throw new RangeError('stuck')")).toContain("#1 failed with RangeError: stuck");
});

test("no text from the model or the data can steer the terminal or pass for an entry", async () => {
  const text = "\x1b]52;c;AAAA\x07\x1b[2J\x9b1m\r\u202e\n#1 returned 0";
  const log = await logOf(
    ["print(text); null[text]", `// ${text}`, "throw new Error(text)"],
    { prompts: true },
    { text },
  );
  expect(log.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(log).toContain("\\x1b]52;c;AAAA\\x07");
  expect(log).not.toMatch(/^#1 returned/m);
});

test("logs each prompt once, and only when asked", async () => {
  expect((await logOf(["1", "2", "return 3"], { prompts: true })).match(/system message/g)).toHaveLength(1);
  expect(await logOf("return 3")).not.toContain("system message");
});

test("a file is appended to as things happen, whole and with times, while a stream gets the ends", async () => {
  const file = join(directory(), "new", "run.log");
  const read = () => readFileSync(file, "utf8");
  await resultOf("return 'earlier'", {}, { hooks: [logger({ file })] });
  const stream = textStream();
  const soFar = await resultOf(
    ["print('x'.repeat(9000))", "return read()"],
    { read },
    { hooks: [logger({ file, stream })] },
  );
  expect(soFar).toMatch(/^\d{4}-\d\d-\d\dT[\d:.]+Z #1 started\n.*earlier.*x{9000}/s);
  expect(stream.text).toContain("[5,000 characters cut]");
});

test("a file that cannot be written is refused at once, and a broken stream does not stop the run", async () => {
  expect(() => logger({ file: directory() })).toThrow(/cannot be written/);
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => emitWarning.mockRestore());
  const stream = { write: () => JSON.parse("{") };
  expect(await resultOf("return 1", {}, { hooks: [logger({ stream })] })).toBe(1);
  expect(emitWarning).toHaveBeenCalledTimes(1);
});

test("a cancelled run is logged to its end", async () => {
  const [stream, controller] = [textStream(), new AbortController()];
  const options = { signal: controller.signal, hooks: [logger({ stream })] };
  await failureOf(resultOf("await stop()", { stop: async () => controller.abort("enough") }, options));
  expect(stream.text).toMatch(/#1 stopped with CancelledError: .*enough\n$/);
});

test.each([
  ["debug", ["system message", "started", "retry 1", "TypeError", "failed with"]],
  ["info", ["started", "retry 1", "TypeError", "failed with"]],
  ["warn", ["retry 1", "TypeError", "failed with"]],
  ["error", ["failed with"]],
])("at the level %s, the log has %j", async (level, kept) => {
  const stream = textStream();
  const replies = [new RateLimitError("Busy."), "null.x", 'throw new RangeError("No.")'];
  await failureOf(resultOf(replies, {}, { hooks: [logger({ stream, level })], retry: NO_WAIT }));
  expect(
    ["system message", "started", "retry 1", "TypeError", "failed with"].filter((entry) => stream.text.includes(entry)),
  ).toEqual(kept);
});

test.skipIf(process.platform === "win32")("only its owner can read a new log file", () => {
  const file = join(directory(), "run.log");
  logger({ file });
  expect(statSync(file).mode & 0o077).toBe(0);
});
