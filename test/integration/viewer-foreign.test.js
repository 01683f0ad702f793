import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readTrace } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { newPath, open, promptsOn, texts } from "./viewer-support.js";

const trajectory = (steps, fields) => ({
  schema_version: "ATIF-v1.7",
  agent: { name: "lister", version: "3.1" },
  steps: steps.map((step, at) => ({ step_id: at + 1, ...step })),
  ...fields,
});
const said = (source, message, fields) => ({ source, message, ...fields });
const ran = (message, content, fields) =>
  said("agent", message, { observation: { results: [{ content }] }, ...fields });

async function openFiles(first, others = {}) {
  const folder = newPath("run");
  mkdirSync(folder);
  for (const [name, document] of Object.entries({ "first.json": first, ...others })) {
    writeFileSync(join(folder, name), JSON.stringify(document));
  }
  return open(await readTrace(join(folder, "first.json")));
}

test("a trace with no times or prices shows what it has and names what it lacks", async () => {
  const step = {
    reasoning_content: "The shell can do it.",
    tool_calls: [{ tool_call_id: "a", function_name: "shell", arguments: { command: "ls" } }],
    observation: { results: [{ source_call_id: "a", content: "notes.txt" }] },
  };
  const steps = [said("user", "Which files are here?"), said("agent", "I will list them.", step)];
  const page = await openFiles(trajectory(steps, { continued_trajectory_ref: "rest.json" }));
  expect(await texts(page, "h1, .top .badge, #origin, #totals dd")).toEqual([
    ...["Which files are here?", "No result", "Written by lister 3.1"],
    ...["1", "unknown", "unknown"],
  ]);
  expect(await texts(page, ".notice")).toEqual([expect.stringContaining("rest.json")]);
  expect(await texts(page, ".turn .title")).toEqual(["Model call", "Reasoning", "shell"]);
  expect(await texts(page, ".turn .text")).toEqual(["I will list them.", "notes.txt"]);
  expect(await page.locator("#axis").isVisible()).toBe(false);
});

test("later system and user steps are messages, and no part of the output before them", async () => {
  const steps = [said("user", "List"), ran("ls", "a.txt"), said("system", "Saved."), said("user", "Again")];
  const page = await openFiles(trajectory([...steps, ran("ls -a", ".b"), said("user", "Thanks")]));
  expect(await texts(page, ".turn > .block :is(.label, .text)")).toEqual([
    ...["Reply", "ls", "Output", "a.txt", "System", "Saved.", "User", "Again"],
    ...["Reply", "ls -a", "Output", ".b", "User", "Thanks"],
  ]);
  const [, second] = await promptsOn(page);
  expect(second.map((message) => message.join(" "))).toEqual([
    "user List",
    "assistant ls",
    "user a.txt",
    "system Saved.",
    "user Again",
  ]);
});

test("a continuation's first steps are the whole context of its first call", async () => {
  const copied = { is_copied_context: true };
  const rest = trajectory([
    said("user", "Take over", copied),
    said("agent", "Why?", copied),
    ran("pwd", "/"),
    ran("ls", ""),
  ]);
  const first = [said("user", "List"), ran("ls", "a.txt"), said("system", "Summarised.")];
  const page = await openFiles(trajectory(first, { continued_trajectory_ref: "rest.json" }), { "rest.json": rest });
  expect(await texts(page, '[data-turn="0"] > .block .text')).toEqual(["ls", "a.txt", "Summarised."]);
  expect((await promptsOn(page)).map((messages) => messages.map(([, text]) => text))).toEqual([
    ["List"],
    ["Take over", "Why?"],
    ["Take over", "Why?", "pwd", "/"],
  ]);
});

test("calls before the first reply, a step of several model calls and a user's wait are shown as what they are", async () => {
  const at = (time) => ({ timestamp: `2026-01-01T${time}Z` });
  const setUp = {
    llm_call_count: 0,
    tool_calls: [{ tool_call_id: "a", function_name: "set_up", arguments: { n: 1 } }],
  };
  const steps = [said("user", "List", at("10:00:00")), ran("", "ready", setUp)];
  const later = [said("agent", "Done", { llm_call_count: 3, ...at("10:00:02") }), said("user", "More", at("11:00:00"))];
  const page = await openFiles(trajectory([...steps, ...later]));
  const [first] = await promptsOn(page);
  expect(first.map((message) => message.join(" "))).toEqual(["user List", 'assistant set_up({"n":1})', "user ready"]);
  expect(await texts(page, ".turn .facts > *, .prompt .note")).toEqual([
    "whole turn 2.00 s",
    "3 calls together · cost unknown",
  ]);
  expect(await texts(page, '#totals dt:text-is("Model calls") + dd')).toEqual(["3"]);
});

const user = (content) => ({ role: "user", content });

test.each([
  [
    "0.2.0a3",
    (persistent, index, text) => ({
      edits: { dropped: [], added: [{ persistent, messages: [{ ...user(text), index }] }] },
    }),
    (index) => ({ edits: { dropped: [{ index, persistent: true }], added: [] } }),
    { result_type: "Return", result_value: { repr_prefix_10000: "7" } },
  ],
  [
    "0.2.0b1",
    (persistent, position, text) => ({
      message_edits: { drops: [], adds: [{ persistent, position, messages: [user(text)] }] },
    }),
    (position) => ({ message_edits: { drops: [{ position, persistent: true }], adds: [] } }),
    { outcome: { type: "completed", result: { type: "return", return_value: { repr_prefix_10000: "7" } } } },
  ],
])(
  "what hooks of the Python JAZ %s added and dropped is in each call's messages",
  async (version, add, drop, extra) => {
    const steps = [
      said("user", "Count", { extra: add(true, 1, "Give an int.") }),
      ...[said("agent", "print(1)"), said("user", "1", { extra: add(false, 4, "Hurry.") })],
      ...[said("agent", "print(2)"), said("user", "2", { extra: drop(3) })],
      said("agent", "return 7"),
    ];
    const page = await openFiles(trajectory(steps, { agent: { name: "jaz", version }, extra }));
    expect((await promptsOn(page)).map((messages) => messages.map(([, text]) => text))).toEqual([
      ["Count", "Give an int."],
      ["Count", "Give an int.", "print(1)", "1", "Hurry."],
      ["Count", "Give an int.", "print(1)", "print(2)", "2"],
    ]);
    expect(await texts(page, ".top .badge, .output .text")).toEqual(["Returned", "1", "2"]);
  },
);

test("a traceback of the Python JAZ is an error at its line, and what was printed before it is output", async () => {
  const frame = (file, line) => `  File "${file}", line ${line}, in f\n    f()\n`;
  const frames = frame("<repl_ab12_0>", 2) + frame("/lib/json.py", 90);
  const steps = [
    ...[said("user", "Count"), said("agent", "print('hi')\nload()\nprint(2)")],
    said("user", `hi\nTraceback (most recent call last):\n${frames}KeyError: 'a'\n`),
    said("agent", "return 7"),
  ];
  const page = await openFiles(trajectory(steps, { agent: { name: "jaz", version: "0.2.0" } }));
  expect(await texts(page, ".line.stopped, .output .text, .error .text")).toEqual(["load()", "hi", "KeyError: 'a'"]);
  expect(await texts(page, "#errors-count")).toEqual(["1"]);
});

test.each([
  [10, []],
  [15, []],
  [98, [/other totals/, /state 98 tokens in\. .* add up to 15 tokens in/]],
])(
  "final_metrics of %i tokens, for steps of 10 and a sub-agent of 5, are noted if they match neither",
  async (total, notes) => {
    const spent = (count) => said("agent", "ls", { metrics: { prompt_tokens: count } });
    const fields = { final_metrics: { total_prompt_tokens: total }, subagent_trajectories: [trajectory([spent(5)])] };
    const page = await openFiles(trajectory([spent(10)], fields));
    expect(await texts(page, ".notice")).toEqual(notes.map((note) => expect.stringMatching(note)));
  },
);
