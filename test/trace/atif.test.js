import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readTrace, streamAtif, toAtif } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import { foreignAtif, nested, pythonJazAtif, SAMPLES } from "./atif-samples.js";
import { echoTool, failureOf, fileWith, newPath, recorded, replayed } from "./support.js";

const exported = async (path) => toAtif(await readTrace(path));
const read = (document) => readTrace(fileWith(document, "trace.json"));

describe("an export", () => {
  test("has code as tool calls, with observations, metrics and embedded children", async () => {
    const atif = await exported((await nested()).path);
    expect(atif).toMatchObject({ schema_version: "ATIF-v1.8", agent: { name: "jaz-ts", model_name: "scripted" } });
    expect(atif.final_metrics).toMatchObject({ total_prompt_tokens: 36, total_cached_tokens: 16, total_cost_usd: 2 });
    const [system, user, turn, tools, last] = atif.steps;
    expect([system.source, user.source, last.observation.results[0].content]).toEqual([
      "system",
      "user",
      expect.stringMatching(/^Returned/),
    ]);
    expect(turn.tool_calls).toEqual([
      { tool_call_id: "turn-0", function_name: "run_code", arguments: { code: turn.message } },
    ]);
    expect(turn.metrics).toMatchObject({ prompt_tokens: 9, cost_usd: 0.5, extra: { cache_write_tokens: 1 } });
    const ids = atif.subagent_trajectories.map(({ trajectory_id }) => ({ trajectory_id }));
    expect(turn.observation.results).toMatchObject([{ source_call_id: "turn-0", subagent_trajectory_ref: ids }]);
    expect(atif.subagent_trajectories.map(({ extra }) => extra.result)).toEqual([1, 2]);
    expect([tools.llm_call_count, tools.tool_calls.map((call) => call.arguments)]).toEqual([
      0,
      [{ id: 7 }, { argument: "1n" }],
    ]);
    expect(tools.observation.results.map(({ content }) => content)).toEqual(['{"id":7}', "1n"]);
  });

  test("keeps a reply's reasoning tokens, also when it is read back", async () => {
    const usage = { inputTokens: 9, outputTokens: 10, reasoningTokens: 7 };
    const atif = await exported((await recorded([{ text: "return 1", usage }])).path);
    const metrics = { completion_tokens: 10, extra: { reasoning_tokens: 7 } };
    expect(atif.steps.at(-1).metrics).toMatchObject(metrics);
    expect(toAtif(await read(atif)).steps.at(-1).metrics).toMatchObject(metrics);
  });

  test("of a failed run says why, and gives no cost that it does not know", async () => {
    const atif = await exported(await SAMPLES["a model that fails"]());
    expect(atif.extra).toMatchObject({ outcome: "failed", error: { name: "QuotaError" } });
    expect([atif.steps.at(-1).message, "total_cost_usd" in atif.final_metrics]).toEqual([
      "QuotaError: No credit",
      false,
    ]);
  });

  test.each(Object.keys(SAMPLES))("of %s reads back as the same trace", async (name) => {
    const trace = await readTrace(await SAMPLES[name]());
    expect(await read(toAtif(trace))).toStrictEqual(trace);
    expect([...streamAtif(trace)].join("")).toBe(`${JSON.stringify(toAtif(trace), null, 2)}\n`);
  });

  test("replays as its journal does: exactly, with no tool run, and not for another prompt", async () => {
    const { echo, calls } = echoTool();
    const { path, value } = await nested(echo);
    const file = fileWith(await exported(path));
    expect([await replayed(file, { echo }), calls.length]).toEqual([value, 2]);
    expect((await failureOf(replayed(file, { echo, more: 1 }))).name).toBe("DivergenceError");
  });

  test("of a chain too deep to be written is refused, and one at the limit is read back", async () => {
    const trace = await readTrace((await nested()).path);
    const [leaf] = trace.roots[0].turns[0].children;
    const above = (child, _, at) => ({ ...leaf, id: `${at}`, turns: [{ ...leaf.turns[0], children: [child] }] });
    const chain = (length) => ({ ...trace, roots: [Array.from({ length: length - 1 }).reduce(above, leaf)] });
    expect((await read(toAtif(chain(500)))).usage.calls).toBe(500);
    expect(() => toAtif(chain(501))).toThrow(/up to 500 levels/);
  });
});

describe("another agent's trajectory", () => {
  test.each([0, 1, 2, 3, 4, 5, 6, 7, 8])("of version 1.%i is read, replayed and exported", async (minor) => {
    const path = fileWith(foreignAtif(minor));
    const trace = await readTrace(path);
    const [root] = trace.roots;
    expect([trace.foreign, root.end - root.start]).toEqual([{ name: "shelver", version: "3.1" }, 1_000]);
    expect(root.opening[0].content).toMatch(minor < 6 ? /^Count the books.$/ : /books.\n\[image: shelf.png]/);
    expect(root.turns.map(({ reply }) => reply)).toEqual(["const books = 3", "return books"]);
    const [turn] = root.turns;
    expect(turn).toMatchObject({
      reasoning: "Look first.",
      output: "3 books",
      nextTranscript: [[0, 3], { role: "system", content: `Saved.${minor < 2 ? "" : "\nCheckpoint 1"}` }],
    });
    expect(turn.calls[0]).toMatchObject({
      name: "look",
      argument: { preview: "{shelf: 2}" },
      value: { preview: '"3 books"' },
    });
    expect([turn.calls.length, turn.children.length]).toEqual(minor < 7 ? [1, 0] : [2, 1]);
    expect(root.usage).toEqual({ calls: 2, inputTokens: 2, outputTokens: 1, cachedTokens: 0 });
    expect(await replayed(path, { task: "Anything" })).toBe(3);
    expect(await read(toAtif(trace))).toStrictEqual(trace);
  });

  test("from the Python JAZ has its code, inputs and results, and each child gets its own replies", async () => {
    const child = (task, reply) => pythonJazAtif(task, [reply], { parent_repl_iteration: 0 });
    const parent = "const all = await Promise.all(['Japan', 'France'].map((task) => invoke({ task })))";
    const result = { result_type: "Return", result_value: { type: "int", repr_prefix_10000: "7" } };
    const children = [child("France", "return 'Paris'"), child("Japan", "return 'Tokyo'")];
    const failed = pythonJazAtif("Wait", ["pass"], {
      outcome: "aborted",
      result_exception_type: "Limit",
      result_exception: "Limit: 1 turn",
    });
    const path = fileWith([pythonJazAtif("Name capitals", [parent, "return all"], result, children), failed]);
    const [root, second] = (await readTrace(path)).roots;
    expect(root).toMatchObject({
      language: "Python",
      outcome: "return",
      value: { preview: "7" },
      inputs: [{ name: "task" }],
    });
    expect(root.turns.map(({ code, children }) => [code, children.length])).toEqual([
      [parent, 2],
      ["return all", 0],
    ]);
    expect(second).toMatchObject({ outcome: "failed", error: { name: "Limit", message: "1 turn" } });
    expect(await replayed(path, { task: "Name capitals" })).toEqual(["Tokyo", "Paris"]);
  });

  test("is joined with the files that it names, but only those in its own folder and each once", async () => {
    const [folder, outside] = [newPath("job"), fileWith(foreignAtif(5))];
    const part = (steps, more) => ({ ...foreignAtif(6), steps, ...more });
    const paths = ["sub/child.json", outside, "link.json", "gone.json", "sub"];
    const results = [{ subagent_trajectory_ref: paths.map((trajectory_path) => ({ trajectory_path })) }];
    const copied = { source: "agent", message: "first", is_copied_context: true };
    const files = {
      "main.json": part([{ source: "agent", message: "first", observation: { results } }], {
        continued_trajectory_ref: "more.json",
      }),
      "more.json": part([copied, { source: "agent", message: "second" }], { continued_trajectory_ref: "main.json" }),
      "sub/child.json": foreignAtif(4),
    };
    mkdirSync(join(folder, "sub"), { recursive: true });
    symlinkSync(outside, join(folder, "link.json"));
    for (const [name, document] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(document));
    const { roots, foreign } = await readTrace(join(folder, "main.json"));
    expect(roots[0].turns.map(({ reply, children }) => [reply, children.length])).toEqual([
      ["first", 1],
      ["second", 0],
    ]);
    expect(foreign.missing.toSorted()).toEqual([...paths.slice(1), "main.json"].sort());
  });

  test("keeps the totals that it states apart from the sum of its steps", async () => {
    const steps = [{ source: "agent", message: "done", metrics: { prompt_tokens: 5, completion_tokens: 2 } }];
    const final_metrics = { total_prompt_tokens: 50, total_completion_tokens: 20, total_cost_usd: 3 };
    const [root] = (await read({ ...foreignAtif(8), steps, final_metrics })).roots;
    expect(root.usage).toMatchObject({ inputTokens: 5, outputTokens: 2 });
    expect(root.statedUsage).toEqual({ inputTokens: 50, outputTokens: 20, costUsd: 3 });
  });

  test("of over 500 MB is refused", async () => {
    const path = fileWith(`${JSON.stringify(foreignAtif(8), null, 2)}\n`, "trace.json");
    // The file is sparse, so it takes no room on disk.
    truncateSync(path, 500 * 2 ** 20 + 1);
    const { name, message } = await failureOf(readTrace(path));
    expect([name, message]).toEqual(["JournalError", expect.stringContaining("up to 500 MB")]);
  });

  test.each([
    ["version 2", { ...foreignAtif(8), schema_version: "ATIF-v2.0" }, /"ATIF-v2.0", and only ATIF-v1.0 to v1.8/],
    ["no steps", { ...foreignAtif(8), steps: undefined }, /steps: expected array/],
    ["an unknown source", { ...foreignAtif(8), steps: [{ source: "tool", message: "" }] }, /steps\.0\.source/],
    ["a step with no message", { ...foreignAtif(8), steps: [{ source: "agent" }] }, /steps\.0\.message/],
    ["other JSON", { name: "parcel" }, /neither a jaz-ts journal nor ATIF/],
    ["its end cut off", JSON.stringify(foreignAtif(8)).slice(0, -9), /nor JSON/],
  ])("with %s is refused", async (_, document, reason) => {
    const { name, message } = await failureOf(read(document));
    expect([name, message]).toEqual(["JournalError", expect.stringMatching(reason)]);
  });
});
