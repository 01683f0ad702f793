import { mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { invoke } from "jaz-ts";
import { model } from "jaz-ts/models";
import { expect, onTestFinished, test, vi } from "vitest";
import { folder, jaz, promptsOf, refusal, run } from "../cli/support.js";
import { modelServer } from "../support/model-server.js";

const V1 = fileURLToPath(new URL("../cli/fixtures/config-v1", import.meta.url));
const readJson = (cwd, name) => JSON.parse(readFileSync(join(cwd, "config", name), "utf8"));

test("the files of version 1 still open", async () => {
  const server = await modelServer(["return 1"]);
  const env = { JAZ_CONFIG_DIR: V1, OPENAI_BASE_URL: server.baseUrl };
  const { stdout, stderr } = await jaz(["-c", "Go", "--max-cost", "1"], { env });
  expect([stdout, stderr]).toEqual(["1\n", expect.stringContaining("$0.00012")]);
  const [{ headers, body }] = server.requests;
  expect([headers.authorization, body.model, body.temperature]).toEqual(["Bearer stored-for-openai", "saved", 0.25]);
  expect(promptsOf(server)[0]).toMatch(/sleep for 7 s.*Work in the saved way/s);
});

test("a key stored into a file of version 1 keeps the others, and leaves only entries that Python JAZ takes", async () => {
  const cwd = folder({ "config/credentials.json": readFileSync(join(V1, "credentials.json")) });
  await jaz(["credentials", "set", "groq"], { cwd, stdin: "key-of-groq" });
  expect(readJson(cwd, "credentials.json")).toEqual({
    openai: { api_key: "stored-for-openai" },
    "http://127.0.0.1:8080": { api_key: "stored-for-a-server" },
    groq: { api_key: "key-of-groq" },
  });
});

test.each([[undefined], ['{ "llm": { "model": "theirs" } }']])(
  "saving a model leaves Python JAZ's settings.json as it is: %s",
  async (theirs) => {
    const server = await modelServer(() => "return 1");
    const cwd = folder(theirs && { "config/settings.json": theirs });
    await jaz([], { cwd, stdin: `switchModel("openai/ours", { baseUrl: "${server.baseUrl}" })` });
    expect(readdirSync(join(cwd, "config"))).toEqual(theirs ? ["jaz-ts.json", "settings.json"] : ["jaz-ts.json"]);
    if (theirs) expect(readFileSync(join(cwd, "config/settings.json"), "utf8")).toBe(theirs);
    const { stdout, stderr } = await jaz(["-c", "Go"], { cwd });
    expect([stdout, stderr]).toEqual(["1\n", expect.not.stringContaining("ignor")]);
  },
);

test("the library takes an explicit key, then the environment's, then the file's, each for its own server", async () => {
  const [proxy, own, other] = await Promise.all([1, 2, 3].map(() => modelServer(() => "return 1")));
  const keys = { openai: { api_key: "from-file" }, [own.origin]: { api_key: "for-own" } };
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv("JAZ_CONFIG_DIR", folder({ "credentials.json": `\ufeff${JSON.stringify(keys)}\r\n` }));
  vi.stubEnv("OPENAI_BASE_URL", proxy.baseUrl);
  const call = (options) => invoke({ task: "Go" }, { model: model("openai/test", options) });
  vi.stubEnv("OPENAI_API_KEY", "from-environment");
  await call({ apiKey: "explicit" });
  await call();
  vi.stubEnv("OPENAI_API_KEY", undefined);
  await call();
  await call({ baseUrl: own.baseUrl });
  await call({ baseUrl: other.baseUrl });
  const sent = [proxy, own, other].flatMap(({ requests }) => requests.map(({ headers }) => headers.authorization));
  expect(sent).toEqual(["Bearer explicit", "Bearer from-environment", "Bearer from-file", "Bearer for-own", undefined]);
});

test("keys that are stored at the same time are all kept, privately, even after a dead writer", async () => {
  const cwd = folder({ "config/credentials.json": '{ "other": { "api_key": "kept", "note": 1 } }' });
  writeFileSync(join(cwd, "config/credentials.json.lock"), "");
  utimesSync(join(cwd, "config/credentials.json.lock"), 0, 0);
  await jaz(["credentials", "set", "xai"], { cwd, stdin: "key-of-xai" });
  const set = (name) => jaz(["credentials", "set", name], { cwd, stdin: `key-of-${name}\r\n` });
  await Promise.all([set("openai"), set("groq"), jaz(["credentials", "remove", "xai"], { cwd })]);
  expect(readJson(cwd, "credentials.json")).toEqual({
    other: { api_key: "kept", note: 1 },
    openai: { api_key: "key-of-openai" },
    groq: { api_key: "key-of-groq" },
  });
  expect(statSync(join(cwd, "config/credentials.json")).mode & 0o777).toBe(0o600);
  expect(readdirSync(join(cwd, "config"))).toEqual(["credentials.json"]);
  const { stdout } = await jaz(["credentials"], { cwd, env: { GROQ_API_KEY: "key-in-environment" } });
  expect(stdout).toMatch(/^groq\tGROQ_API_KEY\nother\t.*credentials\.json\n/);
  expect(stdout).not.toContain("key-");
});

test.each([
  ["credentials.json", '{ "openai": { "api_key": a-secret } }', /is not valid JSON at line 1/],
  ["credentials.json", '{\n"openai": {\n"api_key": \'a-secret at position 1\'\n}\n}', /is not valid JSON at line 3/],
  ["settings.json", '{\r\n"model":\r\n\r\n', /is not valid JSON at line 2/],
  ["settings.json", '{\n  "model": "a/b",\n}', /is not valid JSON at line 3/],
  ["credentials.json", '{ "version": 2 }', /later jaz-ts/],
  ["settings.json", '{ "modelOptions": { "apiKey": "a-secret" } }', /must not hold a key/],
  ["settings.json", '{ "replOptions": { "timeout": 1 } }', /no option "timeout"/],
])("%s holding %s is reported by its path, and left alone", async (name, text, pattern) => {
  const cwd = folder({ [`config/${name}`]: text });
  const args = name === "settings.json" ? ["-c", "Go"] : ["credentials", "set", "groq"];
  const { code, sentence } = await refusal(args, { cwd });
  expect([code, sentence]).toEqual([2, expect.stringMatching(pattern)]);
  expect(sentence).toContain(join(cwd, "config", name));
  expect(sentence).not.toContain("secret");
  expect(readFileSync(join(cwd, "config", name), "utf8")).toBe(text);
});

test("switchModel pings first, changes nothing on failure, and keeps what still holds", async () => {
  const server = await modelServer(({ body }) => (body.model === "bad" ? { status: 500, body: {} } : "return 1"));
  const modelOptions = { baseUrl: server.baseUrl, temperature: 0.5, contextWindow: 9000 };
  const cwd = folder({ "config/settings.json": JSON.stringify({ model: "openai/old", modelOptions, mine: true }) });
  const stdin = `await switchModel("openai/bad").catch((error) => error.name)
    > first
    switchModel("openai/new", { topP: 0.9 })
    > second
    > over the budget, which counts the pings`;
  const { code, stdout } = await jaz(["--max-calls", "4"], { cwd, stdin });
  expect([code, stdout]).toEqual([1, "ServerError\n1\n1\n"]);
  expect(server.requests.map(({ body }) => [body.model, body.max_tokens, body.temperature])).toEqual([
    ["bad", 16, 0.5],
    ["old", undefined, 0.5],
    ["new", 16, 0.5],
    ["new", undefined, 0.5],
  ]);
  const kept = { baseUrl: server.baseUrl, temperature: 0.5, topP: 0.9 };
  expect(readJson(cwd, "settings.json")).toEqual({ version: 1, model: "openai/new", modelOptions: kept, mine: true });
});

test("no glob lets agent code read the keys or write the settings", async () => {
  const cwd = folder({ "c (1)/credentials.json": "{}", "a.txt": "" });
  mkdirSync(join(cwd, "sub"));
  const reply = `return [() => fs.readFile("a.txt"), () => fs.readFile("sub/../c (1)/credentials.json"),
    () => fs.writeFile("c (1)/settings.json", "{}")].map((use) => { try { return use() } catch (e) { return e.name } })`;
  const args = ["-c", "Go", "--json", "--allow-read", "**", "--allow-write", "**"];
  const { stdout, prompts } = await run([reply], args, { cwd, env: { JAZ_CONFIG_DIR: join(cwd, "c (1)") } });
  expect(JSON.parse(stdout)).toEqual(["", "PolicyError", "PolicyError"]);
  // The prompt must not name the config folder, or a journal would replay only for the user who recorded it.
  expect(prompts[0]).toContain("Readable: **. Writable: **.");
});
