import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { ConnectionError, invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { model } from "jaz-ts/models";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { expect, onTestFinished, test, vi } from "vitest";
import { ask, echoRepl, failureOf, isolateProviders, refusal, serve } from "../models/support.js";
import { listen } from "../support/loopback.js";

isolateProviders();

const run = (chosen, hooks = []) =>
  invoke({ task: "go" }, { model: chosen, repl: echoRepl(), hooks, retry: { waitMs: 0 } });
const LOGIN_PAGE = "<!DOCTYPE html><html><head><title>Sign in to Acme</title></head></html>";
const page = (status) => ({ status, headers: { "content-type": "text/html" }, body: LOGIN_PAGE });
const sdkModel = (baseURL) => createOpenAICompatible({ name: "acme", baseURL })("x");

test("a plain invoke streams, by id and from a provider of the AI SDK", async () => {
  const { baseUrl, requests } = await serve(() => "1");
  for (const chosen of ["groq/x", sdkModel(baseUrl)]) await run(chosen);
  expect(requests.map(({ body }) => body.stream)).toEqual([true, true]);
});

test("a mock or a wrapper, which hides its server, is not made to stream", async () => {
  const { baseUrl, requests } = await serve(() => "1");
  const inner = sdkModel(baseUrl);
  const { specificationVersion, provider, modelId } = inner;
  const calls = { doGenerate: (call) => inner.doGenerate(call), doStream: (call) => inner.doStream(call) };
  const wrapped = { specificationVersion, provider, modelId, ...calls };
  for (const chosen of [wrapped, model(wrapped, { stream: true })]) await run(chosen);
  expect(requests.map(({ body }) => body.stream)).toEqual([undefined, true]);
});

test.each(["openai/x", "anthropic/x", "google/x", "groq/x"])(
  "%s takes a whole reply to a streamed request, and pays once",
  async (id) => {
    const { requests } = await serve([{ text: "return 1", whole: true }]);
    expect(await ask(model(id))).toMatchObject({ text: "return 1", finish: "stop", usage: { inputTokens: 100 } });
    expect(requests).toHaveLength(1);
  },
);

test.each(["application/json", "text/plain"])("a stream sent as %s is read", async (type) => {
  await serve([{ text: "return 1", headers: { "content-type": type } }]);
  expect((await ask(model("groq/x"))).text).toBe("return 1");
});

test("an AI SDK model takes a whole reply too, through its own fetch", async () => {
  const { baseUrl: baseURL, requests } = await serve(() => ({ text: "1", whole: true }));
  const own = vi.fn(fetch);
  const chosen = createOpenAICompatible({ name: "acme", baseURL, fetch: own })("x");
  expect([await run(chosen, [budgetPool({ calls: 1 })]), requests.length, own.mock.calls.length]).toEqual(["1", 1, 1]);
  expect(chosen.config.fetch).toBe(own);
});

test.each([
  ["sends whole replies as plain text", { whole: true, headers: { "content-type": "text/plain" } }, [true]],
  ["never says why a stream ended", { cut: "end" }, [true, true]],
])("a server that %s is asked for a whole reply in a retry, and from then on", async (_, fault, streamed) => {
  const { requests } = await serve(({ body }) => ({ text: "1", ...(body.stream && fault) }));
  const [chosen, pool] = [model("groq/x"), budgetPool({ calls: 9 })];
  expect([await run(chosen, [pool]), await run(chosen, [pool])]).toEqual(["1", "1"]);
  expect(requests.map(({ body }) => body.stream)).toEqual([...streamed, undefined, undefined]);
  expect(pool.spent.calls).toBe(requests.length);
});

test("a refusal that only mentions streaming does not turn it off", async () => {
  const echo = refusal(422, { message: "Bad top_k in { stream_options, top_k }" });
  const { requests } = await serve([echo, echo, "1"]);
  const chosen = model("groq/x");
  await failureOf(run(chosen));
  expect([await run(chosen), requests[2].body.stream]).toEqual(["1", true]);
});

test.each([
  ["anthropic/x", { text: "", cut: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } } }],
  ["openrouter/x", { text: "", cut: { error: { code: 429, message: "Upstream is busy" } } }],
  [
    "groq/x",
    { text: "half", cut: { error: { type: "invalid_request_error", code: "tool_use_failed", message: "No tool" } } },
  ],
])("a refusal of %s that arrives inside the stream is as free as one before it", async (id, refused) => {
  await serve([refused, refused, "1"]);
  const pool = budgetPool({ tokens: 10_000 });
  expect([await run(id, [pool]), pool.spent.tokens]).toEqual(["1", 110]);
});

test.each([
  [400, { message: "Your organization must be verified to stream this model.", param: "stream" }],
  [400, { message: "Unrecognized request argument supplied: stream_options" }],
  [501, { message: "Streaming is not supported" }],
])("a server that refuses to stream is asked for whole replies: %i %j", async (status, error) => {
  const { requests } = await serve(({ body }) => (body.stream ? refusal(status, error) : "1"));
  const chosen = model("groq/x");
  expect([await run(chosen), await run(chosen), requests.length]).toEqual(["1", "1", 3]);
});

test.each([
  ...["openai/x", "anthropic/x", "google/x", "groq/x", "ollama/x", "sdk"].map((id) => [id, 200]),
  ["groq/x", 403],
  ["groq/x", 511],
])("a login page for %s with status %i is named at once, and costs nothing", async (id, status) => {
  const { baseUrl, requests } = await serve(() => page(status));
  const pool = budgetPool({ tokens: 50_000 });
  const { message } = await failureOf(run(id === "sdk" ? sdkModel(baseUrl) : id, [pool]));
  expect(message).toMatch(id === "sdk" ? /a login page/ : /a login page.*Sign in to Acme/);
  expect([requests.length, pool.spent.tokens]).toEqual([1, 0]);
});

test("a gateway's error page is still retried", async () => {
  await serve([page(502), "1"]);
  expect(await run("groq/x")).toBe("1");
});

/** A server that writes `piece` every 20 ms, `count` times, and then ends its reply. */
async function dripping(piece, count = Infinity) {
  vi.unstubAllGlobals();
  const closed = [];
  const origin = await listen((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    let left = count;
    const end = 'data: {"choices":[{"delta":{"content":"1"},"finish_reason":"stop"}]}\n\n';
    const timer = setInterval(() => (left-- > 0 ? response.write(piece) : response.end(end)), 20);
    closed.push(new Promise((resolve) => response.once("close", () => resolve(clearInterval(timer)))));
  });
  return { baseUrl: origin, closed };
}
const THINKING = 'data: {"choices":[{"delta":{"reasoning_content":"hm"}}]}\n\n';

test.each([
  ["idleTimeoutMs", ": still here\n\n"],
  ["idleTimeoutMs", 'data: {"choices":[{"delta":{"content":""}}]}\n\n'],
  ["timeoutMs", THINKING],
])("%s ends a stream of %j, which is closed and tried once more", async (option, piece) => {
  const { baseUrl, closed } = await dripping(piece);
  const error = await failureOf(run(model("openai/x", { baseUrl, [option]: 400 })));
  expect(error).toBeInstanceOf(ConnectionError);
  expect(error).toMatchObject({ name: "RequestTimeoutError", message: expect.stringContaining(`a longer ${option}`) });
  expect(await Promise.all(closed)).toHaveLength(2);
});

test("reasoning that keeps coming is not idle", async () => {
  const { baseUrl } = await dripping(THINKING, 75);
  expect((await ask(model("openai/x", { baseUrl, idleTimeoutMs: 1_000 }))).text).toBe("1");
});

test.each([
  [{}, 900_000, "wrote nothing for 900,000 ms"],
  [{ idleTimeoutMs: 7_200_000 }, 3_600_000, "within 3,600,000 ms"],
])("with %j, a request that never ends is given up after %i ms", async (options, ms, words) => {
  const silent = {
    specificationVersion: "v3",
    provider: "acme",
    modelId: "x",
    doStream() {},
    doGenerate: () => new Promise(() => {}),
  };
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const failure = failureOf(ask(model(silent, options)));
  await vi.advanceTimersByTimeAsync(ms);
  expect((await failure).message).toContain(words);
});

test("Node's own limit on silence does not drop a slow reply", async () => {
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
  onTestFinished(() => setGlobalDispatcher(usual));
  // That limit is checked twice a second.
  await serve(() => new Promise((resolve) => setTimeout(resolve, 1_500, "1")));
  const [plain, reply] = await Promise.all([
    failureOf(fetch("http://any/", { method: "POST", body: "{}" })),
    ask(model("groq/x")),
  ]);
  expect([plain.cause.code, reply.text]).toEqual(["UND_ERR_HEADERS_TIMEOUT", "1"]);
});

test("a server that drops its connection after each stream, as llama.cpp does, fails no call", async () => {
  vi.unstubAllGlobals();
  const used = new WeakSet();
  const baseUrl = await listen(({ socket }, response) => {
    if (used.has(socket)) return socket.destroy();
    used.add(socket);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end('data: {"choices":[{"delta":{"content":"1"},"finish_reason":"stop"}]}\n\n');
  });
  const chosen = model("openai/x", { baseUrl });
  for (let call = 0; call < 5; call++) expect((await ask(chosen)).text).toBe("1");
});
