import { readFileSync } from "node:fs";
import { join } from "node:path";
import { invoke, stream } from "jaz-ts";
import { budgetPool, contextWindowWarning } from "jaz-ts/hooks";
import { model } from "jaz-ts/models";
import { readTrace, record, resume } from "jaz-ts/trace";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../support/loopback.js";
import { ask, failureOf, isolateProviders, refusal, serve } from "./support.js";

isolateProviders();

test.each([
  ["openai/gpt-6-luna", "high", { reasoning: { effort: "high" } }],
  ["anthropic/claude-sonnet-5", "low", { thinking: { type: "adaptive" }, output_config: { effort: "low" } }],
  ["anthropic/claude-sonnet-5", "none", { thinking: { type: "disabled" } }],
  ["anthropic/claude-haiku-4-5", "medium", { thinking: { type: "enabled", budget_tokens: 8_192 } }],
  ["google/gemini-3.8-flash", "xhigh", { generationConfig: { thinkingConfig: { thinkingLevel: "high" } } }],
  ["google/gemini-2.5-flash-lite", "none", { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
  ["google/gemini-3.8-flash", "none", { generationConfig: { thinkingConfig: { thinkingLevel: "minimal" } } }],
  ["google/gemini-2.5-flash-lite", "high", { generationConfig: { thinkingConfig: { thinkingBudget: 16_384 } } }],
  ["google/gemini-2.5-flash-lite", "xhigh", { generationConfig: { thinkingConfig: { thinkingBudget: 24_576 } } }],
  ["openrouter/x", "low", { reasoning: { effort: "low" } }],
  ["groq/x", "low", { reasoning_effort: "low" }],
  ["deepseek/x", "none", { thinking: { type: "disabled" } }],
  ["ollama/x", "high", { think: "high" }],
])("%s is sent the effort %s as %j", async (id, reasoningEffort, fields) => {
  const { requests } = await serve(["1"]);
  await ask(model(id, { reasoningEffort }));
  expect(requests[0].body).toMatchObject(fields);
});

test("a provider's own option wins over reasoningEffort, and an effort that is dropped is warned of once", async () => {
  const warned = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { requests } = await serve(() => "1");
  await ask(model("groq/x", { reasoningEffort: "low", providerOptions: { groq: { reasoningEffort: "default" } } }));
  expect(requests[0].body.reasoning_effort).toBe("default");
  const always = model("openai/gpt-6.1-sol", { reasoningEffort: "none" });
  await Promise.all([ask(always), ask(always)]);
  expect(warned.mock.calls).toEqual([[expect.stringContaining('does not take reasoningEffort "none"')]]);
});

test.each(["openai/x", "google/x", "groq/x"])(
  "the reasoning tokens and request id of %s reach the totals and the journal",
  async (id) => {
    await serve([{ text: "return 1", usage: { output: 50, reasoning: 40 }, headers: { "x-request-id": "req_7" } }]);
    const path = join(scratchFolder(), "run.jsonl");
    const run = stream({ task: "go" }, { model: model(id, { rawResponse: true }), hooks: [record(path)] });
    await run.result;
    expect(run.usage).toMatchObject({ outputTokens: 50, reasoningTokens: 40 });
    const [{ reply }] = (await readTrace(path)).roots[0].turns[0].queries;
    expect(reply).toMatchObject({ requestId: "req_7", usage: { reasoningTokens: 40 } });
    expect(readFileSync(path, "utf8")).not.toContain("content-type");
  },
);

test("the raw response is given only when asked for, and an error has its request id", async () => {
  await serve(["1", "1", "1", refusal(400, { message: "No" }, { "request-id": "req_8" })]);
  const raw = async (options) => (await ask(model("groq/x", options))).raw;
  expect(await raw()).toBeUndefined();
  const { headers, body } = await raw({ rawResponse: true });
  expect([headers["content-type"], body.at(-1).usage.total_tokens]).toEqual(["text/event-stream", 110]);
  expect((await raw({ rawResponse: true, stream: false })).body.choices[0].message.content).toBe("1");
  expect((await failureOf(ask(model("groq/x")))).requestId).toBe("req_8");
});

test("OpenRouter marks Claude's cache in parts of messages, and no other model's", async () => {
  const { requests } = await serve(() => "1");
  const messages = ["system", "user", "assistant", "user"].map((role) => ({ role, content: role }));
  for (const name of ["anthropic/claude-sonnet-5", "openai/gpt-6-luna"])
    await ask(model(`openrouter/${name}`), { messages });
  const marked = (role) => ({ role, content: [{ type: "text", text: role, cache_control: { type: "ephemeral" } }] });
  expect(requests[0].body.messages).toEqual([marked("system"), messages[1], messages[2], marked("user")]);
  expect(requests[1].body.messages).toEqual(messages);
});

test("OpenRouter's own cost and cache writes are used, with the provider's bill where the key is the user's", async () => {
  const billed = (extra) => ({ text: "1", usage: { input: 1_000, written: 900, extra } });
  const upstream = { cost_details: { upstream_inference_cost: 0.5 } };
  await serve([
    billed({ cost: 0.25, ...upstream }),
    billed({ cost: 0.25, is_byok: true, ...upstream }),
    billed({ cost: 25 }),
  ]);
  const chosen = model("openrouter/anthropic/claude-sonnet-5");
  expect(await ask(chosen)).toMatchObject({ costUsd: 0.25, usage: { cacheWriteTokens: 900 } });
  expect((await ask(chosen)).costUsd).toBe(0.75);
  expect((await ask(model("groq/x"))).costUsd).toBeUndefined();
});

test.each([
  [undefined, true],
  [400_000, false],
])("the window that counts is the input limit, unless contextWindow is %s", async (contextWindow, warned) => {
  const { requests } = await serve([{ text: "print(1)", usage: { input: 250_000 } }, "return 1"]);
  await invoke(
    { task: "go" },
    { model: model("openai/gpt-5.4-mini", { contextWindow }), hooks: [contextWindowWarning()] },
  );
  expect(JSON.stringify(requests[1].body).includes("window is nearly full")).toBe(warned);
});

test.each(["OTHER", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"])(
  "Gemini's %s is retried, not run, and is charged what it used, also after a restart",
  async (finish) => {
    await serve([{ text: "return 'half'", finish }, "return 'whole'"]);
    const path = join(scratchFolder(), "run.jsonl");
    for (const _ of ["first", "resumed"]) {
      const pool = budgetPool({ tokens: 20_000 });
      const options = { model: "google/x", hooks: [pool, resume(path)], retry: { waitMs: 0 } };
      expect([await invoke({ task: "go" }, options), pool.spent.tokens]).toEqual(["whole", 220]);
    }
    expect((await readTrace(path)).usage).toMatchObject({ calls: 2, inputTokens: 200 });
  },
);

const TOOL_USE_FAILED = { type: "invalid_request_error", code: "tool_use_failed", message: "Tool choice is none" };

test.each([
  refusal(400, TOOL_USE_FAILED),
  refusal(400, { ...TOOL_USE_FAILED, code: "output_parse_failed" }),
  { text: "half", cut: { error: { ...TOOL_USE_FAILED, status_code: 400 } } },
])("Groq's refusal of one sample is retried: %j", async (refused) => {
  await serve([refused, "return 9"]);
  expect(await invoke({ task: "go" }, { model: "groq/x", retry: { waitMs: 0 } })).toBe(9);
});
