import { AsyncLocalStorage } from "node:async_hooks";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { context, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { invoke, RateLimitError, tool } from "jaz-ts";
import { budgetPool, otel } from "jaz-ts/hooks";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { allAtOnce, byDepth, failureOf, fanOut, NO_WAIT, PRICE, reply, resultOf } from "./support.js";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

const plain = (value) => (value.arrayValue ? value.arrayValue.values.map(plain) : Object.values(value)[0]);
const attributesOf = ({ attributes }) => Object.fromEntries(attributes.map(({ key, value }) => [key, plain(value)]));

/** A loopback OTLP/HTTP collector. */
async function collector(status = 200, body = {}) {
  const [requests, spans] = [[], []];
  const server = createServer(async (request, response) => {
    const { resourceSpans } = await json(
      request.headers["content-encoding"] === "gzip" ? request.pipe(createGunzip()) : request,
    );
    requests.push({ path: request.url, headers: request.headers, resource: attributesOf(resourceSpans[0].resource) });
    const received = resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans));
    spans.push(...received.map((span) => ({ ...span, attributes: attributesOf(span) })));
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  const origin = `http://127.0.0.1:${server.address().port}`;
  const named = (start) => spans.filter(({ name }) => name.startsWith(start));
  return { origin, endpoint: `${origin}/v1/traces`, requests, spans, named };
}

function inMemory() {
  const exporter = new InMemorySpanExporter();
  return { exporter, tracerProvider: new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }) };
}

const send = tool({ description: "Sends", run: (text) => `sent ${text}` });

test("a run's spans have reached the collector when it ends, named by the GenAI conventions", async () => {
  const { endpoint, requests, spans, named } = await collector();
  const usage = { inputTokens: 100, outputTokens: 10, cachedTokens: 40 };
  const replies = [new RateLimitError("later"), { text: "return await send('hello')", usage }];
  const model = scripted(replies, { id: "google/gemini-test", price: PRICE });
  const hooks = [otel({ endpoint, serviceName: "shop", headers: { "x-team": "a" } })];
  await invoke({ send }, { model, retry: NO_WAIT, hooks });

  expect(requests).toMatchObject([
    { path: "/v1/traces", headers: { "x-team": "a" }, resource: { "service.name": "shop" } },
  ]);
  const nameOf = (id) => spans.find(({ spanId }) => spanId === id)?.name;
  expect(spans.map(({ name, parentSpanId }) => [name, nameOf(parentSpanId)])).toEqual([
    ["chat gemini-test", "invoke_agent jaz"],
    ["chat gemini-test", "invoke_agent jaz"],
    ["execute_tool send", "execute_code"],
    ["execute_code", "invoke_agent jaz"],
    ["invoke_agent jaz", undefined],
  ]);
  const [refused, answered] = named("chat");
  expect(refused).toMatchObject({ status: { code: 2 }, attributes: { "error.type": "RateLimitError" } });
  expect(answered.kind).toBe(3);
  expect(answered.attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "gcp.gemini",
    "gen_ai.request.model": "gemini-test",
    "gen_ai.response.finish_reasons": ["stop"],
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 10,
    "gen_ai.usage.cache_read.input_tokens": 40,
    "jaz.cost_usd": 0.11,
  });
  expect(named("execute_tool")[0].attributes["gen_ai.tool.name"]).toBe("send");
  expect(named("invoke_agent")[0].events).toMatchObject([{ name: "jaz.retry" }]);
});

test("a chat span has the reply's reasoning tokens, and the id by which its provider finds the request", async () => {
  const { endpoint, named } = await collector();
  const usage = { inputTokens: 100, outputTokens: 10, reasoningTokens: 7 };
  const model = { id: "acme/test", complete: async () => ({ text: "return 1", usage, requestId: "req_1" }) };
  await invoke({}, { model, hooks: [otel({ endpoint })] });
  expect(named("chat")[0].attributes).toMatchObject({
    "gen_ai.usage.output_tokens": 10,
    "gen_ai.usage.reasoning.output_tokens": 7,
    "jaz.request_id": "req_1",
  });
});

test("two runs of 200 children at once keep their own traces and parents, and lose no span", async () => {
  const { endpoint, spans, named } = await collector();
  const hooks = [otel({ endpoint })];
  await Promise.all([1, 2].map(() => invoke({}, { model: allAtOnce(200), repl: nativeRepl(), hooks })));
  expect(spans).toHaveLength(2 * 201 * 3);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(2);
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  for (const { parentSpanId, attributes } of [...named("chat"), ...named("execute_code")]) {
    expect(byId.get(parentSpanId).attributes["jaz.invoke_id"]).toBe(attributes["jaz.invoke_id"]);
  }
  const children = named("invoke_agent").filter(({ attributes }) => attributes["jaz.depth"] === 2);
  const counts = named("execute_code").map(
    ({ spanId }) => children.filter((child) => child.parentSpanId === spanId).length,
  );
  expect(counts.filter(Boolean)).toEqual([200, 200]);
});

test("prompts, code, values and error messages leave the process only when asked for, and bounded", async () => {
  async function exported(options) {
    const { endpoint, spans } = await collector();
    const replies = ["print(secret); null[secret]", "return await send(secret)"];
    await resultOf(replies, { secret: "walrus".repeat(1_000), send }, { hooks: [otel({ endpoint, ...options })] });
    return spans;
  }
  expect(JSON.stringify(await exported())).not.toMatch(/walrus|secret/);
  const spans = await exported({ content: true, maxChars: 100 });
  expect(JSON.stringify(spans)).not.toContain("walrus".repeat(20));
  const all = Object.assign({}, ...spans.map(({ attributes }) => attributes));
  expect(JSON.parse(all["gen_ai.output.messages"])).toEqual([
    { role: "assistant", parts: [{ type: "text", content: "return await send(secret)" }], finish_reason: "stop" },
  ]);
  for (const name of ["gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "jaz.result"]) {
    expect(all[name]).toContain("walrus");
  }
});

test("a run that a budget stops closes every span", async () => {
  const { exporter, tracerProvider } = inMemory();
  const model = byDepth(fanOut(5), "return 1");
  await failureOf(invoke({}, { model, hooks: [budgetPool({ calls: 1 }), otel({ tracerProvider })] }));
  const spans = exporter.getFinishedSpans();
  const ids = spans.map((span) => span.spanContext().spanId);
  expect(spans.filter(({ parentSpanContext }) => !ids.includes(parentSpanContext?.spanId))).toHaveLength(1);
  expect(spans.at(-1).attributes).toMatchObject({
    "jaz.depth": 1,
    "jaz.outcome": "aborted",
    "error.type": "BudgetExhaustedError",
  });
});

test("a supplied reply reports no usage", async () => {
  const { exporter, tracerProvider } = inMemory();
  const cache = { name: "cache", querySend: () => ({ supply: reply("return 1") }) };
  await invoke({}, { model: scripted([]), hooks: [cache, otel({ tracerProvider })] });
  const [{ attributes }] = exporter.getFinishedSpans();
  expect([attributes["jaz.supplied"], attributes["gen_ai.usage.input_tokens"]]).toEqual([true, undefined]);
});

/** Runs an invoke inside a span of the application's global provider, and returns that span's context. */
function underRequest(tracerProvider, hooks) {
  const storage = new AsyncLocalStorage();
  const active = () => storage.getStore() ?? ROOT_CONTEXT;
  context.setGlobalContextManager({
    active,
    with: (value, fn, _, ...args) => storage.run(value, fn, ...args),
    disable() {},
  });
  trace.setGlobalTracerProvider(tracerProvider);
  onTestFinished(() => [trace.disable(), context.disable()]);
  return trace.getTracer("app").startActiveSpan("request", async (span) => {
    await resultOf("return 1", {}, { hooks });
    return span.spanContext();
  });
}

test("with no options it uses the application's provider, under the application's active span", async () => {
  const { exporter, tracerProvider } = inMemory();
  const request = await underRequest(tracerProvider, [otel()]);
  expect(exporter.getFinishedSpans().at(-1).parentSpanContext).toMatchObject(request);
});

test("the Jaeger preset follows the standard variables", async () => {
  const { origin, requests } = await collector();
  vi.stubEnv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", `${origin}/v1/traces`);
  vi.stubEnv("OTEL_SERVICE_NAME", "");
  await resultOf("return 1", {}, { hooks: [otel({ preset: "jaeger" })] });
  expect(requests).toMatchObject([{ path: "/v1/traces", resource: { "service.name": "jaz" } }]);
});

test("the Langfuse preset signs in, and marks generations with their cost", async () => {
  const { origin, requests, named } = await collector();
  vi.stubEnv("LANGFUSE_BASE_URL", `${origin}/`);
  vi.stubEnv("LANGFUSE_PUBLIC_KEY", "pk");
  vi.stubEnv("LANGFUSE_SECRET_KEY", "");
  expect(() => otel({ preset: "langfuse" })).toThrow("LANGFUSE_SECRET_KEY");
  const model = scripted([reply("return 1")], { price: PRICE });
  await invoke({}, { model, hooks: [otel({ preset: "langfuse", secretKey: "sk", content: true })] });
  const headers = {
    authorization: `Basic ${btoa("pk:sk")}`,
    "x-langfuse-ingestion-version": "4",
    "content-encoding": "gzip",
  };
  expect(requests).toMatchObject([{ path: "/api/public/otel/v1/traces", headers }]);
  expect(named("chat")[0].attributes).toMatchObject({
    "langfuse.observation.type": "generation",
    "langfuse.observation.cost_details": '{"total":0.11}',
    "langfuse.observation.output": expect.stringContaining("return 1"),
  });
});

describe("Langfuse", () => {
  const langfuse = ({ origin }) => otel({ preset: "langfuse", publicKey: "pk", secretKey: "sk", baseUrl: origin });
  const detailsOf = ({ attributes }) =>
    ["usage", "cost"].map((name) => JSON.parse(attributes[`langfuse.observation.${name}_details`]));

  test("is told of each token once, cached or not", async () => {
    const server = await collector();
    const usage = { inputTokens: 300, outputTokens: 10, cachedTokens: 40, cacheWriteTokens: 25 };
    await invoke({}, { model: scripted([{ text: "return 1", usage }], { price: PRICE }), hooks: [langfuse(server)] });
    const [counted] = detailsOf(server.named("chat")[0]);
    expect(counted).toEqual({ input: 235, output: 10, input_cached_tokens: 40, input_cache_creation: 25 });
  });

  test("is not told of reasoning tokens twice", async () => {
    const server = await collector();
    const usage = { inputTokens: 300, outputTokens: 10, reasoningTokens: 7 };
    await invoke({}, { model: scripted([{ text: "return 1", usage }], { price: PRICE }), hooks: [langfuse(server)] });
    const [counted] = detailsOf(server.named("chat")[0]);
    expect(counted).toEqual({ input: 300, output: 3, output_reasoning_tokens: 7 });
  });

  test("is told that a supplied reply was free, which it would otherwise price itself", async () => {
    const server = await collector();
    const cache = { name: "cache", querySend: () => ({ supply: reply("return 1") }) };
    await invoke({}, { model: scripted([]), hooks: [cache, langfuse(server)] });
    expect(detailsOf(server.named("chat")[0])).toEqual([{ input: 0, output: 0 }, { total: 0 }]);
  });

  test("gets one root, also under a span of the application that it never receives", async () => {
    const server = await collector();
    const { spanId } = await underRequest(inMemory().tracerProvider, [langfuse(server)]);
    const roots = server.spans.filter(({ attributes }) => attributes["langfuse.internal.is_app_root"]);
    expect(roots).toMatchObject([{ name: "invoke_agent jaz", parentSpanId: spanId }]);
  });

  test("gets the environment and release of its variables, and nothing once they switch it off", async () => {
    const server = await collector();
    vi.stubEnv("LANGFUSE_TRACING_ENVIRONMENT", "staging");
    vi.stubEnv("LANGFUSE_RELEASE", "1.2");
    await resultOf("return 1", {}, { hooks: [langfuse(server)] });
    vi.stubEnv("LANGFUSE_TRACING_ENABLED", "False");
    expect(await resultOf("return 1", {}, { hooks: [langfuse(server), otel({ preset: "langfuse" })] })).toBe(1);
    expect(server.requests).toMatchObject([
      { resource: { "langfuse.environment": "staging", "langfuse.release": "1.2" } },
    ]);
  });

  test("is quoted when it denies access, with the usual cause", async () => {
    const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    await resultOf("return 1", {}, { hooks: [langfuse(await collector(401, { message: "Invalid credentials" }))] });
    expect(emitWarning.mock.calls[0][0].message).toMatch(/Unauthorized: Invalid credentials.*keys.*region/);
  });
});

test("a collector that refuses is reported once, and the runs succeed", async () => {
  const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
  const hooks = [otel({ endpoint: (await collector(401)).endpoint })];
  for (const value of [1, 2]) expect(await resultOf(`return ${value}`, {}, { hooks })).toBe(value);
  expect(emitWarning.mock.calls.map(([{ message }]) => message)).toEqual([
    expect.stringMatching(/could not be exported \(Unauthorized\)/),
  ]);
});

test("without the packages, the error gives the install command", () => {
  const bare = mkdtempSync(join(tmpdir(), "jaz-bare-"));
  onTestFinished(() => rmSync(bare, { recursive: true }));
  for (const path of ["package.json", "dist/hooks", "dist/values"]) {
    cpSync(new URL(`../../${path}`, import.meta.url), join(bare, path), { recursive: true });
  }
  const script = `import { otel } from "./dist/hooks/observers/otel.js"; try { otel() } catch (error) { console.log(String(error)) }`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: bare, encoding: "utf8" });
  expect(output).toMatch(/^UsageError: .*npm install @opentelemetry\/api/);
});

test("an invoke's span has its key, and a turn's span its number", async () => {
  const { exporter, tracerProvider } = inMemory();
  await resultOf(["1", "return 1"], {}, { key: "ticket-7", hooks: [otel({ tracerProvider })] });
  const [turn, root] = exporter.getFinishedSpans().slice(-2);
  expect([turn.attributes["jaz.turn"], root.attributes["jaz.key"]]).toEqual([1, "ticket-7"]);
});
