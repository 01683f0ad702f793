import { inspect } from "node:util";
import { createOpenAI } from "@ai-sdk/openai";
import { model } from "jaz-ts/models";
import { expect, test, vi } from "vitest";
import { ask, failureOf, isolateProviders, KEY_VARIABLES, refusal, serve } from "./support.js";

isolateProviders();

const everything = (value) => inspect(value, { depth: null, showHidden: true, getters: true }) + JSON.stringify(value);
const keysIn = (request) => JSON.stringify(request).match(/secret-of-\w+/g) ?? [];

test.each([
  ["openai", "https://api.openai.com/v1/responses"],
  ["anthropic", "https://api.anthropic.com/v1/messages"],
  ["google", "https://generativelanguage.googleapis.com/v1beta/models/x:streamGenerateContent?alt=sse"],
  ["openrouter", "https://openrouter.ai/api/v1/chat/completions"],
  ["groq", "https://api.groq.com/openai/v1/chat/completions"],
  ["deepseek", "https://api.deepseek.com/v1/chat/completions"],
  ["mistral", "https://api.mistral.ai/v1/chat/completions"],
  ["xai", "https://api.x.ai/v1/chat/completions"],
  ["ollama", "http://127.0.0.1:11434/api/chat"],
])("%s is called at its own address with its own key alone", async (provider, url) => {
  const server = await serve(["1"]);
  await ask(model(`${provider}/x`));
  expect(server.urls).toEqual([url]);
  expect(keysIn(server.requests[0])).toEqual(provider === "ollama" ? [] : [`secret-of-${provider}`]);
});

test.each(Object.entries(KEY_VARIABLES))("without a key, %s names %s and sends nothing", async (provider, variable) => {
  const server = await serve(["1"]);
  vi.stubEnv(variable, "");
  const keyless = model(`${provider}/x`);
  const error = await failureOf(ask(keyless));
  expect(error).toMatchObject({ name: "AuthenticationError", message: expect.stringContaining(variable) });
  expect(server.requests).toEqual([]);
  vi.stubEnv(variable, "secret-of-late\n");
  await ask(keyless);
  expect(keysIn(server.requests[0])).toEqual(["secret-of-late"]);
});

test.each(Object.keys(KEY_VARIABLES))("%s at a base URL gets no key from the environment", async (provider) => {
  vi.stubEnv("GOOGLE_GENERATIVE_AI_API_KEY", "secret-of-google");
  const { baseUrl, requests } = await serve(["1", "1"]);
  await ask(model(`${provider}/x`, { baseUrl }));
  await ask(model(`${provider}/x`, { baseUrl, apiKey: "secret-of-mine" }));
  expect(requests.map(keysIn)).toEqual([[], ["secret-of-mine"]]);
});

test("a key that was set beside a provider's own URL variable goes to that server, not to the provider", async () => {
  const { origin, baseUrl, urls, requests } = await serve(["1", "1"]);
  vi.stubEnv("OPENAI_BASE_URL", `${baseUrl}/`);
  vi.stubEnv("ANTHROPIC_BASE_URL", origin);
  await ask(model("openai/x"));
  await ask(model("anthropic/x"));
  expect(urls).toEqual([`${baseUrl}/chat/completions`, `${baseUrl}/messages`]);
  expect(requests.map(keysIn)).toEqual([["secret-of-openai"], ["secret-of-anthropic"]]);
});

test("a redirect does not carry the key to another server", async () => {
  const other = await serve(["1"]);
  await serve([{ status: 307, headers: { location: `${other.baseUrl}/messages` }, body: "" }]);
  expect(await failureOf(ask(model("anthropic/x")))).toMatchObject({ name: "ModelError", status: 307 });
  expect(other.requests).toEqual([]);
});

test("a key that the server repeats appears in no error, cause or printed model", async () => {
  await serve(({ headers }) => {
    const echo = `${headers.authorization} ${headers["x-token"]}`;
    return refusal(401, { message: `Bad key ${echo}`, code: echo }, { "x-echo": echo });
  });
  const models = [
    model("openai/gpt-5-mini"),
    model("groq/x", { apiKey: "secret-of-mine", headers: { "x-token": "Token secret-of-header" } }),
    model("groq/x", { apiKey: "secret-of-one\nsecret-of-two" }),
    model(createOpenAI({ apiKey: "sk-secret-of-an-sdk-provider" })("x")),
  ];
  for (const each of models) {
    const error = await failureOf(ask(each));
    expect(everything(error)).toContain("[hidden]");
    expect(everything(error) + everything(each)).not.toContain("secret-of");
  }
  expect((await failureOf(ask(models[0]))).message).toContain("check OPENAI_API_KEY");
});

test.each(["http://me:secret@localhost/v1", "http://localhost/v1?key=secret", "secret:8080"])(
  "the base URL %s is refused without being repeated",
  (baseUrl) => {
    const refused = expect.objectContaining({ name: "UsageError", message: expect.not.stringContaining("secret") });
    expect(() => model("openai/x", { baseUrl })).toThrow(refused);
  },
);

test.each(["GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"])("Google's key may be in %s", async (variable) => {
  const { requests } = await serve(["1"]);
  vi.stubEnv("GEMINI_API_KEY", undefined);
  vi.stubEnv(variable, "secret-of-other");
  await ask(model("google/x"));
  expect(keysIn(requests[0])).toEqual(["secret-of-other"]);
});

test("a base URL that is the provider's own still gets its key", async () => {
  const { requests } = await serve(["1"]);
  await ask(model("groq/x", { baseUrl: "https://api.groq.com/openai/v1" }));
  expect(keysIn(requests[0])).toEqual(["secret-of-groq"]);
});
