import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { model } from "jaz-ts/models";
import { expect, onTestFinished, test, vi } from "vitest";
import { ask, isolateProviders, serve } from "./support.js";

isolateProviders();

test("the price and the window are known before any call", () => {
  expect({ ...model("openai/gpt-5-mini") }).toMatchObject({
    price: { input: 0.25, output: 2, cacheRead: 0.025 },
    contextWindow: 400_000,
  });
});

test.each([
  "google/gemini-2.5-pro",
  "openrouter/openai/gpt-5-mini",
  "groq/llama-3.3-70b-versatile",
  "deepseek/deepseek-chat",
  "mistral/mistral-large-latest",
  "xai/grok-4",
])("%s is priced", (id) => {
  expect(model(id).price.output).toBeGreaterThan(0);
});

test("a tiered model declares its highest tier and reports the exact cost", async () => {
  await serve([
    { text: "1", usage: { input: 10_000, cached: 6000, written: 3000, output: 100 } },
    { text: "1", usage: { input: 300_000, output: 100 } },
  ]);
  const tiered = model("anthropic/claude-sonnet-4-5");
  expect(tiered.price).toEqual({ input: 6, output: 22.5, cacheRead: 0.6, cacheWrite: 7.5 });
  expect((await ask(tiered)).costUsd * 1e6).toBeCloseTo(1000 * 3 + 6000 * 0.3 + 3000 * 3.75 + 100 * 15);
  expect((await ask(tiered)).costUsd * 1e6).toBeCloseTo(300_000 * 6 + 100 * 22.5);
});

test("neither an off-peak hour nor a dearer service tier makes the declared price too low", () => {
  vi.setSystemTime("2026-12-01T20:00:00Z");
  onTestFinished(() => vi.useRealTimers());
  expect(model("deepseek/deepseek-chat").price.output).toBe(1.1);
  expect(model("openai/gpt-5-mini", { providerOptions: { openai: { serviceTier: "priority" } } }).price.output).toBe(
    3.6,
  );
});

test("an unknown model, or a local one with a hosted model's name, has no price and no cost", async () => {
  const { baseUrl } = await serve(() => "1");
  for (const unpriced of [
    model("openai/no-such-model"),
    model("openai/gpt-5-mini", { baseUrl }),
    model("ollama/gpt-oss:120b-cloud"),
    model(createOpenAI({ baseURL: baseUrl })("gpt-5-mini")),
    model(createAnthropic({ baseURL: baseUrl })("claude-sonnet-4-5")),
  ]) {
    expect([unpriced.price, unpriced.contextWindow, (await ask(unpriced)).costUsd]).toEqual(Array(3).fill(undefined));
  }
  expect(model(createOpenAI()("gpt-5-mini")).price.output).toBe(2);
});

test("a reply with no usage, or with zeros for it, has an unknown cost", async () => {
  await serve([
    { text: "1", usage: null },
    { text: "1", usage: { input: 0, output: 0 } },
  ]);
  const unknown = { usage: undefined, costUsd: undefined };
  expect(await ask(model("xai/grok-4"))).toMatchObject(unknown);
  expect(await ask(model("xai/grok-4"))).toMatchObject(unknown);
});

test("a given price and window replace the listed ones, in the cost too", async () => {
  await serve([{ text: "1", usage: { input: 1_000_000, output: 1_000_000 } }]);
  const agreed = model("openai/gpt-5-mini", { price: { input: 1, output: 10 }, contextWindow: 8000 });
  expect([agreed.price, agreed.contextWindow]).toEqual([{ input: 1, output: 10 }, 8000]);
  expect((await ask(agreed)).costUsd).toBe(11);
});

test("a hosted model's name behind a proxy brings its limit on replies, but no price or context window", () => {
  const { price, contextWindow, outputLimit } = model("openai/gpt-6-luna", { baseUrl: "https://proxy.example/v1" });
  expect([price, contextWindow, outputLimit]).toEqual([undefined, undefined, 128_000]);
});
