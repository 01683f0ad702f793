import { getEventListeners } from "node:events";
import { ContextOverflowError, FatalError, invoke, ModelError, ServerError } from "jaz-ts";
import { model } from "jaz-ts/models";
import { scripted } from "jaz-ts/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { ask, echoRepl, failureOf, isolateProviders, refusal, serve } from "./support.js";

isolateProviders();

const quota = "You exceeded your current quota, please check your plan and billing details.";
const googleQuota = (quotaId) => ({
  code: 429,
  message: quota,
  status: "RESOURCE_EXHAUSTED",
  details: [{ violations: [{ quotaId }] }, { retryDelay: "26s" }],
});

test.each([
  ["AuthenticationError", "openai", 401, { message: "Incorrect API key provided" }],
  ["AuthenticationError", "anthropic", 403, { type: "permission_error", message: "Not allowed" }],
  ["AuthenticationError", "google", 400, { message: "API key not valid", details: [{ reason: "API_KEY_INVALID" }] }],
  ["AuthenticationError", "xai", 400, "Incorrect API key provided"],
  ["QuotaError", "openai", 429, { message: quota, code: "insufficient_quota" }],
  ["QuotaError", "anthropic", 400, { message: "Your credit balance is too low to access the Anthropic API" }],
  ["QuotaError", "deepseek", 402, { message: "Insufficient Balance" }],
  ["QuotaError", "google", 429, googleQuota("GenerateRequestsPerDayPerProjectPerModel")],
  ["RateLimitError", "google", 429, googleQuota("GenerateContentInputTokensPerModelPerMinute")],
  ["RateLimitError", "anthropic", 429, { type: "rate_limit_error", message: "Reduce the prompt length or wait" }],
  ["ContextOverflowError", "openai", 400, { message: "Your input exceeds the context window of this model" }],
  ["ContextOverflowError", "openai", 429, { message: "Request too large for gpt-4o", code: "rate_limit_exceeded" }],
  ["ContextOverflowError", "anthropic", 400, { message: "prompt is too long: 213462 tokens > 200000 maximum" }],
  ["ContextOverflowError", "google", 400, { message: "The input token count (9) exceeds the maximum allowed (8)" }],
  ["ContextOverflowError", "groq", 400, { message: "Please reduce the length of the messages or completion" }],
  ["ContextOverflowError", "xai", 400, "This model's maximum prompt length is 131072"],
  ["ContextOverflowError", "ollama", 500, { message: "the request exceeds the available context size" }],
  ["ContentFilterError", "openai", 400, { message: "The prompt was filtered", code: "content_filter" }],
  ["ContentFilterError", "openrouter", 403, { message: "Your input was flagged for violence" }],
  [
    "QuotaError",
    "groq",
    429,
    { message: "Rate limit reached on tokens per day (TPD): Limit 100000", code: "rate_limit_exceeded" },
  ],
  [
    "RateLimitError",
    "groq",
    429,
    { message: "Rate limit reached on tokens per minute (TPM): Limit 6000", code: "rate_limit_exceeded" },
  ],
  ["QuotaError", "openrouter", 429, { message: "Rate limit exceeded: free-models-per-day", code: 429 }],
  ["RateLimitError", "openrouter", 429, { message: "Rate limit exceeded: free-models-per-min", code: 429 }],
  ["QuotaError", "xai", 403, "Your team has either used all available credits or reached its monthly spending limit."],
  ["QuotaError", "xai", 403, "Your newly created team doesn't have any credits or licenses yet."],
  ["ServerError", "anthropic", 529, { type: "overloaded_error", message: "Overloaded" }],
  ["ServerError", "groq", 408, { message: "Timed out" }],
  ["ModelError", "openai", 404, { message: "The model does not exist" }],
  ["ModelError", "openai", 400, { message: "Unsupported parameter: temperature" }],
])("%s from %s, HTTP %i: %j", async (name, provider, status, body) => {
  const server = await serve(() => refusal(status, body));
  for (const onText of [undefined, () => {}]) {
    const error = await failureOf(ask(model(`${provider}/some-model`), { onText }));
    expect(error).toBeInstanceOf(ModelError);
    expect(error).toMatchObject({ name, status });
    expect(error.message).toContain(`${provider}/some-model`);
    expect(error.message).toContain((body.message ?? body).slice(0, -1));
  }
  expect(server.requests).toHaveLength(2);
});

const pydantic = [{ type: "extra_forbidden", loc: ["body", "top_k"], msg: "Extra inputs are not permitted" }];
const routed = (raw) => ({ error: { code: 400, message: "Provider returned error", metadata: { raw } } });

test.each([
  [
    "ContextOverflowError",
    400,
    routed('{"type":"error","error":{"message":"prompt is too long: 9 > 8"}}'),
    "prompt is too long",
  ],
  ["ContextOverflowError", 400, routed("Input is too long for requested model."), "Input is too long"],
  ["ModelError", 422, { object: "error", message: { detail: pydantic } }, "body.top_k: Extra inputs"],
  ["ModelError", 422, { object: "Error", message: pydantic, detail: pydantic }, "body.top_k: Extra inputs"],
  ["ModelError", 422, { detail: pydantic }, "body.top_k: Extra inputs"],
])("%s keeps the reason that is nested in HTTP %i: %j", async (name, status, body, words) => {
  await serve([{ status, body }]);
  expect(await failureOf(ask(model("openrouter/x")))).toMatchObject({ name, message: expect.stringContaining(words) });
});

test("a wait beyond the ceiling fails at once and says how long it is, unless the ceiling is raised", async () => {
  const { requests } = await serve(() => refusal(429, { message: "Slow down" }, { "retry-after": "121" }));
  const run = (options) => failureOf(invoke({ task: "go" }, { model: "groq/x", repl: echoRepl(), ...options }));
  expect(await run()).toMatchObject({ retryAfterMs: 121_000, message: expect.stringContaining("a wait of 121 s") });
  expect(requests).toHaveLength(1);
  const stop = { name: "stop", queryRetry: ({ waitMs }) => ({ abort: new Error(`Waits ${waitMs >= 121_000}`) }) };
  expect((await run({ retry: { maxRetryAfterMs: 200_000 }, hooks: [stop] })).message).toBe("Waits true");
});

test.each([
  [{ "retry-after": "2" }, 2000],
  [{ "retry-after": "0.5" }, 500],
  [{ "retry-after": "2", "retry-after-ms": "1500" }, 1500],
  [{ "retry-after": "Wed, 21 Oct 2015 07:28:00 GMT" }, 0],
  [{ "retry-after": "soon" }, undefined],
  [{ "retry-after": "-5" }, undefined],
  [{}, undefined],
])("the wait in %j is %s ms", async (headers, retryAfterMs) => {
  await serve([refusal(429, { message: "Slow down" }, headers)]);
  expect(await failureOf(ask(model("groq/x")))).toMatchObject({ name: "RateLimitError", retryAfterMs });
});

test("a wait given as a date, or in Google's details, is read", async () => {
  const date = new Date(Date.now() + 3_600_000).toUTCString();
  await serve([refusal(503, { message: "Busy" }, { "retry-after": date }), refusal(429, googleQuota("PerMinute"))]);
  expect((await failureOf(ask(model("groq/x")))).retryAfterMs / 3_600_000).toBeCloseTo(1, 1);
  expect((await failureOf(ask(model("google/x")))).retryAfterMs).toBe(26_000);
});

test.each([
  ["ServerError", "anthropic", { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
  ["RateLimitError", "openrouter", { error: { code: 429, message: "Upstream is busy" } }],
  ["ServerError", "google", { error: { code: 503, status: "UNAVAILABLE", message: "Overloaded" } }],
  [
    "ServerError",
    "openai",
    { type: "error", sequence_number: 3, error: { type: "server_error", code: "server_error", message: "Oops" } },
  ],
])("%s in the middle of a stream from %s closes it and is no refusal", async (name, provider, cut) => {
  const server = await serve([{ text: "return 1", cut }]);
  const error = await failureOf(ask(model(`${provider}/x`), { onText() {} }));
  expect(error).toMatchObject({ name, status: undefined });
  expect(error.message).toContain(cut.error.message);
  await server.requests[0].closed;
});

test("a failure inside a successful response is not a reply", async () => {
  await serve([
    refusal(200, { code: 502, message: "Upstream failed" }),
    { text: "remove(a)", finish: "error" },
    { status: 200, body: "<html>Welcome</html>" },
  ]);
  const next = () => failureOf(ask(model("openrouter/x")));
  expect(await next()).toMatchObject({ name: "ServerError", message: expect.stringContaining("Upstream failed") });
  expect(await next()).toMatchObject({ name: "ServerError" });
  expect(await next()).toMatchObject({ name: "ModelError", message: expect.stringContaining("base URL") });
});

test("an unreachable server is named", async () => {
  const { baseUrl, origin, close } = await serve([]);
  await close();
  const error = await failureOf(ask(model("openai/x", { baseUrl })));
  expect(error.name).toBe("ConnectionError");
  expect(error.message).toContain(`could not be reached at ${origin}`);
  expect(error.cause.cause.code).toBe("ECONNREFUSED");
});

test("a server's words stay one short line of plain text", async () => {
  await serve([refusal(400, { message: `\x1b[2Jbad\n${"x".repeat(100_000)}` })]);
  const { message } = await failureOf(ask(model("groq/x")));
  expect(message).toMatch(/^\P{Cc}{100,500}$/u);
});

test("calls leave no listener on a long-lived signal, and an aborted one sends nothing", async () => {
  const server = await serve(["1", refusal(500, { message: "Oops" })]);
  const { signal } = new AbortController();
  await ask(model("groq/x"), { signal });
  await failureOf(ask(model("groq/x"), { signal }));
  expect(getEventListeners(signal, "abort")).toEqual([]);
  expect(await failureOf(ask(model("groq/x"), { signal: AbortSignal.abort("early") }))).toBe("early");
  expect(server.requests).toHaveLength(2);
});

test("a retry waits for as long as the server asked, and runs the cell once", async () => {
  const { requests } = await serve([refusal(429, { message: "Slow down" }, { "retry-after": "0.3" }), "done"]);
  const repl = echoRepl();
  expect(await invoke({ task: "go" }, { model: "groq/x", repl, retry: { waitMs: 1 } })).toBe("done");
  expect(requests[1].time - requests[0].time).toBeGreaterThanOrEqual(295);
  expect(repl.cells).toEqual(["done"]);
});

test("the wait for a retry can be cancelled", async () => {
  const { requests } = await serve([refusal(429, { message: "Slow down" }, { "retry-after": "100" })]);
  const controller = new AbortController();
  const hooks = [{ name: "cancel", queryRetry: () => void setTimeout(() => controller.abort(), 10) }];
  const run = invoke({ task: "go" }, { model: "groq/x", repl: echoRepl(), hooks, signal: controller.signal });
  expect((await failureOf(run)).name).toBe("CancelledError");
  expect(requests).toHaveLength(1);
});

test.each([
  ["AuthenticationError", refusal(401, { message: "No" }), 1],
  ["QuotaError", refusal(429, { message: "No", code: "insufficient_quota" }), 1],
  ["RateLimitError", refusal(429, { message: "No" }), 9],
  ["ServerError", refusal(500, { message: "No" }), 6],
  ["ConnectionError", { text: "half", cut: "reset" }, 4],
])("%s is tried only as often as it could clear", async (name, reply, attempts) => {
  const { requests } = await serve(() => reply);
  const run = invoke({ task: "go" }, { model: "groq/x", repl: echoRepl(), retry: { waitMs: 0 } });
  expect((await failureOf(run)).name).toBe(name);
  expect(requests).toHaveLength(attempts);
});

test.each([
  [{}, 0, [500]],
  [{}, 1, [250]],
  [{ waitMs: 60_000 }, 0, [30_000]],
  [{ waitMs: 1, maxWaitMs: 6 }, 0, [1, 2, 4, 6, 6]],
])("the backoff for %j, at a jitter of %i, is %j ms", async (retry, jitter, expected) => {
  const random = vi.spyOn(Math, "random").mockReturnValue(jitter);
  onTestFinished(() => random.mockRestore());
  const waits = [];
  const queryRetry = ({ waitMs }) => (waits.push(waitMs) === expected.length ? { abort: new Error("enough") } : {});
  const options = { model: scripted(() => new ServerError("down")), repl: echoRepl(), retry };
  await failureOf(invoke({ task: "go" }, { ...options, hooks: [{ name: "waits", queryRetry }] }));
  expect(waits).toEqual(expected);
});

test.each([
  [new ModelError("odd"), 3],
  [new FatalError("stop"), 1],
])("with two retries in byError, %s is tried %i times", async (error, attempts) => {
  const failing = scripted(() => error);
  const retry = { waitMs: 0, byError: { [error.name]: { retries: 2 } } };
  await failureOf(invoke({ task: "go" }, { model: failing, repl: echoRepl(), retry }));
  expect(failing.requests).toHaveLength(attempts);
});

test("an overflow is not tried for ever, though a hook shortens the messages each time", async () => {
  const failing = scripted(() => new ContextOverflowError("too long"));
  const queryEnter = ({ attempt }) => ({ view: () => [{ role: "user", content: "x".repeat(100 - attempt) }] });
  const run = invoke({ task: "go" }, { model: failing, repl: echoRepl(), hooks: [{ name: "shorten", queryEnter }] });
  expect([(await failureOf(run)).name, failing.requests.length]).toEqual(["ContextOverflowError", 9]);
});
