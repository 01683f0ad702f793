import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAzure } from "@ai-sdk/azure";
import { createGateway } from "ai";
import { invoke } from "jaz-ts";
import { budgetPool } from "jaz-ts/hooks";
import { model } from "jaz-ts/models";
import { beforeEach, expect, test, vi } from "vitest";
import { ask, echoRepl, failureOf, isolateProviders, serve } from "../models/support.js";

isolateProviders();
beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/^(AWS|AZURE|GOOGLE)_/.test(name)) vi.stubEnv(name, undefined);
  const env = {
    AWS_REGION: "us-east-1",
    AWS_BEARER_TOKEN_BEDROCK: "secret-of-aws",
    AZURE_RESOURCE_NAME: "acme",
    AZURE_API_KEY: "secret-of-azure",
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  vi.stubEnv("METADATA_SERVER_DETECTION", "none");
});

const HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0";
const run = (chosen, limits) =>
  invoke({ task: "Go" }, { model: chosen, repl: echoRepl(), hooks: [budgetPool(limits)] });

test("a Bedrock model has its price and limits, by id or from its provider, at the regional rate too", () => {
  for (const chosen of [model(`bedrock/${HAIKU}`), model(createAmazonBedrock()(HAIKU))]) {
    expect({ ...chosen }).toMatchObject({
      price: { input: 1.1, output: 5.5 },
      contextWindow: 200_000,
      outputLimit: 64_000,
    });
  }
});

test("Bedrock's thinking budget is inside the ceiling, not on top of it", async () => {
  const { requests } = await serve(["1"]);
  const providerOptions = { bedrock: { reasoningConfig: { type: "enabled", budgetTokens: 30_000 } } };
  await run(model(createAmazonBedrock()(HAIKU), { providerOptions }), { tokens: 20_000 });
  const { inferenceConfig, additionalModelRequestFields } = requests[0].body;
  expect(inferenceConfig.maxTokens).toBeLessThan(20_000);
  expect(inferenceConfig.maxTokens - additionalModelRequestFields.thinking.budget_tokens).toBe(4_096);
});

test("Nova is asked for no more than its 10,000 tokens, and gets no cache point", async () => {
  const { requests } = await serve(["1"]);
  await run("bedrock/us.amazon.nova-pro-v1:0", { usd: 100 });
  expect(requests[0].body.inferenceConfig.maxTokens).toBe(10_000);
  expect(JSON.stringify(requests[0].body)).not.toContain("cachePoint");
});

test.each([
  [`bedrock/${HAIKU}`, { thinking: { type: "enabled", budget_tokens: 2_048 } }],
  ["bedrock/global.anthropic.claude-sonnet-5-5", { thinking: { type: "adaptive" }, output_config: { effort: "low" } }],
  ["bedrock/global.amazon.nova-2-lite-v1:0", { reasoningConfig: { type: "enabled", maxReasoningEffort: "low" } }],
])("%s is sent a low effort as %j", async (id, fields) => {
  const { requests } = await serve(["1"]);
  await ask(model(id, { reasoningEffort: "low" }));
  expect(requests[0].body.additionalModelRequestFields).toEqual(fields);
});

const aws = (status, type, message) => ({ status, headers: { "x-amzn-errortype": type }, body: { message } });

test.each([
  [
    aws(
      400,
      "ValidationException",
      "Invocation of model ID x with on-demand throughput isn’t supported. Retry with an inference profile.",
    ),
    "ModelError",
    "put global.",
  ],
  [
    aws(404, "ResourceNotFoundException", "This model version has reached the end of its life."),
    "ModelError",
    "has been retired",
  ],
  [aws(400, "ValidationException", "Input is too long for requested model."), "ContextOverflowError", "shorten"],
  [
    aws(429, "ThrottlingException", "Too many tokens per day, please wait before trying again."),
    "QuotaError",
    "for the day",
  ],
  [
    { text: "half", cut: { throttlingException: { message: "Too many requests, please wait before trying again." } } },
    "RateLimitError",
    "wait",
  ],
  [{ text: "remove(a)", finish: "malformed_model_output" }, "ServerError", "malformed_model_output"],
])("Bedrock's %j is a %s", async (reply, name, words) => {
  await serve([reply]);
  expect(await failureOf(ask(model(`bedrock/${HAIKU}`)))).toMatchObject({
    name,
    message: expect.stringContaining(words),
  });
});

test("a role that may not stream is asked for whole replies", async () => {
  const denied = aws(
    403,
    "AccessDeniedException",
    "User: x is not authorized to perform: bedrock:InvokeModelWithResponseStream",
  );
  const { requests } = await serve(({ path }) => (path.endsWith("-stream") ? denied : "1"));
  const chosen = model(`bedrock/${HAIKU}`);
  expect([(await ask(chosen)).text, (await ask(chosen)).text, requests.length]).toEqual(["1", "1", 3]);
});

test("an Azure deployment of any name reasons as asked, keeps the user's options and is not stored", async () => {
  const { requests } = await serve(() => "1");
  const options = { reasoningEffort: "high", providerOptions: { azure: { user: "u1" } } };
  for (const chosen of ["azure/prod", createAzure()("prod")]) await ask(model(chosen, options));
  const expected = expect.objectContaining({ model: "prod", reasoning: { effort: "high" }, user: "u1", store: false });
  expect(requests.map(({ body }) => body)).toEqual([expected, expected]);
});

test("Azure's key goes to the resource that the environment names, and to no other", async () => {
  const { requests } = await serve(() => "1");
  for (const name of ["acme", "other"]) await ask(model("azure/x", { baseUrl: `https://${name}.openai.azure.com` }));
  expect(requests.map(({ headers }) => headers["api-key"])).toEqual(["secret-of-azure", ""]);
});

test("Vertex charges a tenth more at a regional endpoint", () => {
  vi.stubEnv("GOOGLE_CLOUD_PROJECT", "acme");
  const global = model("vertex/claude-sonnet-5-5").price.output;
  vi.stubEnv("GOOGLE_CLOUD_LOCATION", "europe-west1");
  expect([global, model("vertex/claude-sonnet-5-5").price.output]).toEqual([10, 11]);
});

test.each(["azure/x", "bedrock/x", "vertex/gemini-x", "vertex/claude-x"])(
  "%s at a server of the user's own is sent none of the machine's credentials",
  async (id) => {
    const env = {
      AWS_ACCESS_KEY_ID: "secret-id",
      AWS_SECRET_ACCESS_KEY: "secret-key",
      GOOGLE_VERTEX_API_KEY: "secret-of-vertex",
    };
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const { baseUrl, requests } = await serve(["1"]);
    expect((await ask(model(id, { baseUrl }))).text).toBe("1");
    expect(JSON.stringify(requests[0].headers)).not.toContain("secret");
  },
);

test("without a bearer token, Bedrock's requests are signed for AWS_DEFAULT_REGION, with the session token", async () => {
  const env = {
    AWS_REGION: undefined,
    AWS_BEARER_TOKEN_BEDROCK: undefined,
    AWS_DEFAULT_REGION: "eu-west-1",
    AWS_ACCESS_KEY_ID: "made-up-id",
    AWS_SECRET_ACCESS_KEY: "made-up-key",
    AWS_SESSION_TOKEN: "made-up-session",
  };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const { requests } = await serve(["1"]);
  await ask(model(`bedrock/${HAIKU}`));
  expect(requests[0].headers).toMatchObject({
    authorization: expect.stringMatching(/Credential=made-up-id\/\d+\/eu-west-1\/bedrock/),
    "x-amz-security-token": "made-up-session",
  });
});

test("a model of the AI Gateway has its maker's price and limits, a cache marker, and the cost that is reported", async () => {
  const usage = { inputTokens: { total: 100 }, outputTokens: { total: 5 } };
  const parts = [
    { type: "text-delta", id: "0", delta: "1" },
    { type: "finish", finishReason: { unified: "stop" }, usage, providerMetadata: { gateway: { cost: "0.0042" } } },
  ];
  const body = parts.map((part) => `data: ${JSON.stringify(part)}\n\n`).join("");
  const { requests } = await serve([{ status: 200, headers: { "content-type": "text/event-stream" }, body }]);
  const chosen = model(createGateway({ apiKey: "a-key" })("anthropic/claude-sonnet-5.5"));
  expect({ ...chosen }).toMatchObject({
    price: { input: 2, output: 10 },
    contextWindow: 1_000_000,
    outputLimit: 128_000,
  });
  expect((await ask(chosen)).costUsd).toBe(0.0042);
  expect(requests[0].body.prompt.at(-1).providerOptions.anthropic.cacheControl).toEqual({ type: "ephemeral" });
});
