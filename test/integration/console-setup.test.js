import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jaz, served } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";
import { providerProxy } from "../support/provider-proxy.js";
import { terminal } from "../support/terminal.js";

const KEY = "the-right-key";

/** Has the models "good" and "gone", and takes one key. */
const strictServer = (reply = "return 6 * 7") =>
  modelServer(
    ({ headers, body }) => {
      if (![headers.authorization?.slice(7), headers["x-api-key"]].includes(KEY)) return { status: 401, body: {} };
      return body.model === "good" ? reply : { status: 404, body: {} };
    },
    { models: ["gone", "text-embedding", "good"] },
  );

test("a new user gets from an empty folder to an answer, past a wrong key and a wrong model", async () => {
  const server = await strictServer();
  const env = { ANTHROPIC_BASE_URL: server.origin };
  const user = terminal(["--log", "run.log"], { env });
  await user.answer("6. ", "j");
  await user.answer("API key (hidden):", "a-wrong-key");
  expect(await user.answer("Another model", "")).not.toContain("embedding");
  await user.see("denied access");
  await user.answer("API key (hidden):", KEY);
  await user.see("was not found");
  expect(existsSync(join(user.cwd, "config"))).toBe(false);
  await user.answer("Another model", "2");
  await user.answer("jaz> ", "> go");
  await user.see("42\n");
  user.press("\x04");
  expect(await user.ended).toBe(0);

  const path = (name) => join(user.cwd, "config", name);
  expect(readdirSync(path(""))).toEqual([
    "conversations",
    "conversations.json",
    "credentials.json",
    "history",
    "jaz-ts.json",
  ]);
  expect(["", "credentials.json"].map((name) => statSync(path(name)).mode & 0o777)).toEqual([0o700, 0o600]);
  const stored = readdirSync(path("conversations")).map((name) => join("conversations", name));
  const files = ["history", "jaz-ts.json", "../run.log", ...stored].map((name) => readFileSync(path(name), "utf8"));
  expect([user.raw(), ...files, JSON.stringify(server.requests.map(({ body }) => body))].join()).not.toMatch(/\w-key/);
  expect((await jaz(["-c", "Go"], { cwd: user.cwd, env })).stdout).toBe("42\n");
});

test("setup does not offer a retired model that its provider still lists", async () => {
  const { env } = await providerProxy([], { models: ["gpt-5-mini", "gpt-next"] });
  const user = terminal(["setup"], { env: { ...env, TERM: "dumb" } });
  await user.answer("Provider: [1]", "1");
  await user.answer("API key (hidden):", KEY);
  await user.see("Another model");
  expect(user.raw()).toContain("gpt-next");
  expect(user.raw()).not.toContain("gpt-5-mini");
});

test("a server of one's own is set up on a terminal that cannot draw menus", async () => {
  const server = await strictServer();
  const user = terminal(["setup"], { env: { TERM: "dumb" } });
  await user.answer("Provider: [1]", "5");
  await user.answer("/v1:", "localhost");
  await user.answer("/v1:", server.baseUrl);
  await user.answer("(hidden):", KEY);
  await user.answer("Model: [1]", "3");
  await user.answer("Model name:", "good");
  expect(await user.ended).toBe(0);
  expect(user.raw()).not.toContain(KEY);
  expect((await jaz(["-c", "Go"], { cwd: user.cwd })).stdout).toBe("42\n");
});

test("a cloud that the environment does not place is asked again, and Bedrock takes AWS's keys in place of one", async () => {
  const server = await modelServer(() => "return 6 * 7");
  const aws = { AWS_ACCESS_KEY_ID: "AKID", AWS_SECRET_ACCESS_KEY: "a-secret-of-aws", AWS_REGION: "us-east-1" };
  const env = { ...aws, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: server.origin };
  const user = terminal(["setup"], { env: { TERM: "dumb", ...env } });
  await user.answer("Provider: [1]", "6");
  expect(await user.answer("Provider: [1]", "6")).toMatch(/6\. azure\s+7\. bedrock/);
  await user.see("set AZURE_RESOURCE_NAME");
  await user.answer("Provider: [1]", "6");
  await user.answer("Provider: [1]", "7");
  await user.answer("Enter for AWS_ACCESS_KEY_ID", "");
  await user.answer("Model: [1]", "");
  expect(await user.ended).toBe(0);
  expect((await jaz(["-c", "Go"], { cwd: user.cwd, env })).stdout).toBe("42\n");
  expect(server.requests.at(-1).path).toMatch(/^\/model\/global\.anthropic\..*converse-stream$/);
});

test.each(["\x03", "\x04", "\x1b"])("%j skips setup, changes nothing and leaves a console", async (key) => {
  const user = terminal();
  await user.see("Another provider");
  user.press(key);
  await user.see("Setup was skipped");
  expect(existsSync(join(user.cwd, "config"))).toBe(false);
  await user.answer("jaz> ", "> go");
  await user.see("No model is chosen; run setup()");
});

test("a helper that is denied offers setup, in which a typed key replaces the environment's", async () => {
  const server = await strictServer('return { kind: "answer", text: "It " + "works." }');
  const user = terminal([], { env: { ...served(server), JAZ_API_KEY: "a-stale-key" } });
  await user.answer("jaz> ", "% does it work?");
  await user.answer("Set up a model now? [Y/n]", "");
  await user.answer("Another provider", "5");
  await user.answer("/v1:", server.baseUrl);
  await user.see("Using the key in JAZ_API_KEY");
  await user.answer("Another model", "2");
  await user.answer("(hidden):", KEY);
  await user.see("JAZ_API_KEY holds the key that was refused");
  await user.see("It works.");
});

test("a key that is pasted ahead of its question is dropped, not run or saved as a line", async () => {
  const user = terminal([], { env: served(await strictServer()) });
  await user.answer("jaz> ", 'setCredential("groq")\rpasted_too_early');
  await user.answer("Key for groq (hidden):", KEY);
  await user.answer("jaz> ", "listCredentials()[0].name + '!'");
  await user.see("groq!");
  expect(user.raw() + readFileSync(join(user.cwd, "config/history"), "utf8")).not.toMatch(/pasted|right-key/);
});
