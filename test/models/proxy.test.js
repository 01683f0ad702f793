import { model } from "jaz-ts/models";
import { expect, test, vi } from "vitest";
import { listen } from "../support/loopback.js";
import { ask, failureOf, isolateProviders, serve } from "./support.js";

isolateProviders();

// `serve` redirects every request to its own server. A request sent through the proxy fails, as it opens no tunnel.
test.each([
  ["", false],
  ["example.com, .roq.com", false],
  ["api.groq.com:8443", false],
  ["localhost,groq.com", true],
  ["*.GROQ.com", true],
  ["api.groq.com:443", true],
  ["*", true],
])("with NO_PROXY=%s, the provider is reached directly: %s", async (exempt, direct) => {
  await serve(["1"]);
  vi.stubEnv("HTTPS_PROXY", await listen((_, response) => response.destroy()));
  vi.stubEnv("no_proxy", exempt);
  vi.stubEnv("NO_PROXY", exempt);
  const reply = ask(model("groq/x"));
  if (direct) expect((await reply).text).toBe("1");
  else expect((await failureOf(reply)).message).toContain("the proxy in HTTPS_PROXY");
});

test.each(["http://models.example/v1", "https://localhost/v1"])("%s is reached without the proxy", async (baseUrl) => {
  await serve(["1"]);
  vi.stubEnv("HTTPS_PROXY", await listen((_, response) => response.destroy()));
  for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
  expect((await ask(model("openai/x", { baseUrl }))).text).toBe("1");
});
