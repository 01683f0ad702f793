// The AI SDK's own agent loop, with its mock model and scripted steps. .ci/run installs the other releases.
import * as ai6 from "ai";
import * as ai7 from "ai7";
import * as ai600 from "ai600";
import { configure, image, readonly, UsageError } from "jaz-ts";
import { codeTool } from "jaz-ts/ai";
import { approval, budgetPool } from "jaz-ts/hooks";
import { sandboxRepl } from "jaz-ts/repl";
import { memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { approveAll, counted, refundsWait } from "../conversation/support.js";
import { recorder } from "../core/support.js";

/** The orders that are over a limit. */
function above(limit, { region = "all" } = {}) {
  return [limit, region];
}

function opened(inputs, options) {
  const code = codeTool(inputs, options);
  onTestFinished(() => code.close());
  return code;
}

const execute = (tool, code, options) => tool.execute({ code }, { toolCallId: "1", messages: [], ...options });
const descriptionOf = async (tool) => (await tool.inputSchema.jsonSchema).properties.code.description;

/** Each step is the code of one call, or a list of calls that are made together. */
function steppingModel(steps) {
  const calls = [];
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  return {
    calls,
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "scripted",
    supportedUrls: {},
    async doGenerate(options) {
      const step = steps[calls.push(options) - 1];
      const call = (code, at) => ({
        type: "tool-call",
        toolCallId: `${calls.length}-${at}`,
        toolName: "code",
        input: JSON.stringify({ code }),
      });
      const content = step === undefined ? [{ type: "text", text: "Done" }] : [step].flat().map(call);
      return { content, finishReason: { unified: step === undefined ? "stop" : "tool-calls" }, usage, warnings: [] };
    },
  };
}

describe.each([
  ["6.0.0", ai600],
  ["6", ai6],
  ["7", ai7],
])("an agent of AI SDK %s", (_, sdk) => {
  async function runAgent(steps, code) {
    const model = steppingModel(steps);
    const done = await sdk.generateText({ model, prompt: "Go", tools: { code }, stopWhen: sdk.stepCountIs(10) });
    return { model, results: done.steps.flatMap(({ toolResults }) => toolResults.map(({ output }) => output)) };
  }

  test("is shown signatures and previews, changes live inputs, and keeps its variables", async () => {
    const orders = [{ id: 1, total: 5 }];
    const steps = [
      "const first = orders[0]; print(first.total)",
      "first.total = 6; nope()",
      "return above(first.total)",
    ];
    const { model, results } = await runAgent(steps, opened({ orders, above }));
    const { description } = model.calls[0].tools[0].inputSchema.properties.code;
    expect(description).toMatch(/above\(limit, .*region.*over a limit/s);
    expect(description).toContain("{id: 1, total: 5}");
    expect(results).toEqual([
      { output: "5\n" },
      { error: expect.stringMatching(/^ReferenceError.*nope/) },
      { value: [6, "all"] },
    ]);
    expect(orders[0].total).toBe(6);
    expect(JSON.stringify(model.calls[3].prompt)).toContain('"value":[6,"all"]');
    expect(model.calls[3].tools).toEqual(model.calls[0].tools);
  });

  test("cannot get round the approval of the SDK's own tool", async () => {
    const paid = [];
    const pay = sdk.tool({
      inputSchema: z.object({ to: z.string() }),
      needsApproval: true,
      execute: ({ to }) => paid.push(to),
    });
    const steps = ["await pay({ to: 'eve' })", "await pay({ to: 'bob' })"];
    await runAgent(steps, opened({ pay }));
    const { results } = await runAgent(
      steps,
      opened({ pay }, { hooks: [approval(({ argument }) => argument.to === "bob")] }),
    );
    expect([results[0].error, paid]).toEqual([expect.stringMatching(/refused/), ["bob"]]);
  });

  test("leaves a call waiting for another process, and a call beside it does not cancel that", async () => {
    const [look, refund] = [counted(), counted(() => "sent")];
    const options = { id: "ann", store: memoryStore(), hooks: [refundsWait()] };
    const steps = ["const id = 7", ["await look(id); return await refund({ id })", "print(1)"]];
    const { results } = await runAgent(steps, opened({ look, refund }, options));
    expect(results.slice(1)).toMatchObject([
      { pending: [{ name: "refund", argument: { id: 7 } }] },
      { error: /did not run/ },
    ]);

    const later = opened({ look, refund }, options);
    expect(await later.answer(approveAll(await later.pending()))).toMatchObject({ value: "sent" });
    expect([look.calls, refund.calls]).toEqual([[7], [{ id: 7 }]]);
  });
});

test("later code cancels a waiting call, and the model is told which calls had been made, in any process", async () => {
  const inputs = { charge: counted(), refund: counted() };
  const options = { id: "ann", store: memoryStore(), hooks: [refundsWait()] };
  const paused = "await charge(3); await refund(1)";
  const { pending } = await execute(opened(inputs, options), paused);
  const code = opened(inputs, options);
  expect((await execute(code, paused)).notes.join()).not.toMatch(/was cancelled/);
  const { value, notes } = await execute(code, "return 2");
  expect([value, notes.join()]).toEqual([2, expect.stringMatching(/was cancelled.*charge\(3\): done$/s)]);
  expect(await execute(code, "return 2")).toEqual({ value: 2 });
  await expect(code.answer(approveAll(pending))).rejects.toThrow(UsageError);
  expect([inputs.charge.calls, inputs.refund.calls]).toEqual([[3], []]);
});

test("a returned instance is not passed off as its data", async () => {
  const result = await execute(opened(), "return [new (class Point { x = 1 })()]");
  expect(result).toEqual({ value: ["Point {…}"], notes: [expect.stringMatching(/preview/)] });
});

test("after a restart the model is told once which variables are gone", async () => {
  const options = { id: "ann", store: memoryStore() };
  await execute(opened({}, options), "const kept = 1; const waiting = new Promise(() => {})");
  const later = opened({}, options);
  const first = await execute(later, "return kept");
  expect([first.value, first.notes.join()]).toEqual([1, expect.stringMatching(/gone: waiting/)]);
  expect(await execute(later, "return kept")).toEqual({ value: 1 });
});

test("no model is called unless one is given, and then a budget covers it", async () => {
  const model = scripted(() => "return 'child'");
  configure({ model });
  onTestFinished(() => configure({ model: undefined }));
  const plain = opened();
  expect(await descriptionOf(plain)).not.toMatch(/invoke/);
  expect(await execute(plain, "return typeof invoke")).toEqual({ value: "undefined" });

  const delegating = opened({}, { model, hooks: [budgetPool({ calls: 1 })] });
  expect(await descriptionOf(delegating)).toContain("await invoke(");
  expect(await execute(delegating, "return invoke({})")).toEqual({ value: "child" });
  await expect(execute(delegating, "return invoke({})")).rejects.toMatchObject({ name: "BudgetExhaustedError" });
  expect(model.requests).toHaveLength(1);
});

test("the description has the REPL's settings, the scope and a catalogue that works, and hooks see no run for it", async () => {
  const api = Object.fromEntries(Array.from({ length: 50 }, (_, n) => [`get${n}`, () => n]));
  const log = recorder();
  const options = { repl: sandboxRepl({ timeoutMs: 2_000 }), scope: { rates: readonly([1]) }, hooks: [log.hook] };
  const code = opened({ api }, options);
  const description = await descriptionOf(code);
  expect(description).toMatch(/2 s.*Read-only.*rates.*searchTools/s);
  expect(description.match(/name="searchTools"/g)).toHaveLength(1);
  expect(log.of("invokeEnter")).toEqual([]);
  expect((await execute(code, "return searchTools('get7')")).value).toContain("api.get7");
});

test("long output and large values are cut and say so, and hidden properties stay hidden", async () => {
  const user = { name: "Ann", secret: "hunter2" };
  const code = opened({ user }, { maxOutputChars: 500, repl: sandboxRepl({ properties: ["*", "!secret"] }) });
  const result = await execute(code, "print('x'.repeat(9000)); return Array(1000).fill(user)");
  expect(result).toEqual({
    output: expect.stringMatching(/characters cut/),
    preview: expect.stringMatching(/Ann.*more/),
  });
  expect(JSON.stringify(result).length).toBeLessThan(1_500);
  expect(JSON.stringify([result, await execute(code, "return user"), await descriptionOf(code)])).not.toContain(
    "hunter2",
  );
});

test("the agent's signal stops a busy loop, and the next call works", async () => {
  const stop = new AbortController();
  const code = opened({ started: () => stop.abort() });
  await execute(code, "const kept = 1");
  await expect(execute(code, "started(); for (;;);", { abortSignal: stop.signal })).rejects.toThrow(/cancelled/);
  expect(await execute(code, "return kept")).toMatchObject({ value: 1 });
});

test("code that is empty, or calls its own tool, gets an error and does not hang", async () => {
  const code = opened({ again: () => execute(code, "return 1") });
  expect(await execute(code, " ")).toEqual({ error: "There is no code." });
  expect((await execute(code, "await again()")).error).toMatch(/for ever/);
});

test("code is read and reviewed as our own model's is", async () => {
  const code = opened({ orders: [{ total: 5 }] });
  expect(await execute(code, "```js\nreturn 1\n```")).toEqual({ value: 1 });
  expect((await execute(code, "const orders = [{ total: 99 }]; return orders")).error).toMatch(/made up/);
  expect((await execute(code, "function main() { return 1 }")).notes).toEqual([expect.stringMatching(/not call/)]);
  expect(await execute(code, "return orders")).toEqual({ value: [{ total: 5 }] });
});

test("bad inputs and options are refused when the tool is made", () => {
  expect(() => codeTool([])).toThrow(UsageError);
  expect(() => codeTool({}, { instructions: "x" })).toThrow(/codeTool.*instructions/);
  expect(() => codeTool({}, { hooks: approval(() => true) })).toThrow(/hooks must be an array/);
  expect(() => codeTool({}, { maxOutputChars: 0 })).toThrow(/maxOutputChars/);
});

test("the description does not say that an image is attached", async () => {
  const { properties } = await codeTool({ picture: image(Buffer.from("GIF89a")) }).inputSchema.jsonSchema;
  expect(properties.code.description).toContain("(image, not shown)");
});
