import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { sglangModel } from "jaz-ts/models";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { hubServer } from "../support/hub-server.js";
import { tokenizerFiles } from "../support/tiny-tokenizer.js";
import { tokenServer } from "../support/token-server.js";
import { ask, failureOf } from "./support.js";

// These tests download a tokenizer, which takes the same code path as weights but needs no engine.
const NAME = "tokenizer.json";
const FILES = { "README.md": "", "weights.bin": "x", ...tokenizerFiles(), "../tokenizer.json": "x" };
FILES[NAME] = FILES[NAME] + " ".repeat(400_000 - Buffer.byteLength(FILES[NAME]));

async function setUp(serve = () => false, name = "acme/tiny") {
  const hub = await hubServer(FILES, {
    serve: (download, response) => download.path === NAME && serve(download, response),
  });
  const { baseUrl } = await tokenServer(() => "1");
  const make = (options) => sglangModel(name, { baseUrl, onProgress() {}, ...options });
  const starts = () => hub.downloads.flatMap(({ path, from }) => (path === NAME ? [from] : []));
  return { hub, make, starts, file: join(hub.cache, "models/acme/tiny@main", NAME) };
}

const arrived = (file, size) => vi.waitFor(() => expect(statSync(`${file}.partial`).size).toBe(size), 20_000);

test("only what is needed is fetched, once for all callers, and the cache then needs no hub", async () => {
  const { hub, make, file } = await setUp();
  const model = make();
  await Promise.all([ask(model), ask(model)]);
  expect(hub.downloads.map(({ path }) => path)).toEqual([NAME, "tokenizer_config.json"]);
  expect(readFileSync(file, "utf8")).toBe(FILES[NAME]);
  const asked = hub.requests.length;
  await ask(make());
  expect(hub.requests).toHaveLength(asked);
});

test("the token goes to the hub and not to its file server", async () => {
  const { hub, make } = await setUp();
  await ask(make());
  expect(new Set(hub.requests.map(({ headers }) => headers.authorization))).toEqual(new Set(["Bearer hf_made_up"]));
  expect(hub.downloads.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
});

test("a connection that keeps breaking is resumed each time", async () => {
  const { make, starts, file } = await setUp(async ({ from, bytes }, response) => {
    if (from === 300_000) return false;
    response.write(bytes.subarray(0, 100_000));
    await arrived(file, from + 100_000);
    return response.destroy();
  });
  await ask(make());
  expect(starts()).toEqual([0, 100_000, 200_000, 300_000]);
});

test.each([
  ["goes on from there", false],
  ["starts again if the server ignores the range", true],
])("a cancelled download stops, and the next %s", async (_, ignoresRange) => {
  let closed;
  const { make, starts, file } = await setUp(({ from, bytes }, response) => {
    if (from > 0) return ignoresRange && response.writeHead(200, { "content-length": 400_000 }).end(FILES[NAME]);
    closed = new Promise((resolve) => response.on("close", resolve));
    response.write(bytes.subarray(0, 1_000));
    return true;
  });
  const reports = [];
  const [model, controller] = [make({ onProgress: (report) => reports.push(report) }), new AbortController()];
  const cancelled = failureOf(ask(model, { signal: controller.signal }));
  await arrived(file, 1_000);
  controller.abort(new Error("enough"));
  expect((await cancelled).message).toBe("enough");
  await closed;
  await vi.waitFor(() => expect(reports.at(-1)).toMatchObject({ receivedBytes: 1_000, done: true }), 20_000);
  expect(existsSync(file)).toBe(false);
  await ask(model);
  expect([starts(), readFileSync(file, "utf8")]).toEqual([[0, 1_000], FILES[NAME]]);
});

test("one caller's cancelling leaves the download to the other", async () => {
  const controller = new AbortController();
  const { make, starts } = await setUp(() => controller.abort());
  const model = make();
  const results = await Promise.allSettled([ask(model, { signal: controller.signal }), ask(model)]);
  expect([results.map(({ status }) => status), starts()]).toEqual([["rejected", "fulfilled"], [0]]);
});

test("several downloads of one file at once leave it whole", async () => {
  const { make, file } = await setUp();
  await Promise.all([1, 2, 3, 4].map(() => ask(make())));
  expect(readFileSync(file, "utf8")).toBe(FILES[NAME]);
  expect(readdirSync(join(file, "..")).sort()).toEqual([".listing.json", NAME, "tokenizer_config.json"]);
});

test.each([400_000, 400_001])("%i wrong bytes are not kept", async (size) => {
  let damage = true;
  const { make, file } = await setUp(
    (_, response) => damage && response.writeHead(200, { "content-length": size }).end("?".repeat(size)),
  );
  const model = make();
  await expect(ask(model)).rejects.toThrow(/arrived damaged/);
  expect([existsSync(file), existsSync(`${file}.partial`)]).toEqual([false, false]);
  damage = false;
  expect((await ask(model)).text).toBe("1");
});

test("a gated repository downloads once access is granted", async () => {
  const { hub, make } = await setUp();
  hub.locked = true;
  await expect(ask(make())).rejects.toThrow(/ask for access on its page, with the account of HF_TOKEN/);
  hub.locked = false;
  expect((await ask(make())).text).toBe("1");
});

test("a branch may have slashes in its name", async () => {
  const { hub, make } = await setUp(undefined, "acme/tiny@refs/pr/3");
  expect((await ask(make())).text).toBe("1");
  expect(readdirSync(join(hub.cache, "models/acme"))).toEqual(["tiny@refs%2Fpr%2F3"]);
});

describe("the token that hf auth login saved", () => {
  async function loggedIn(token) {
    const { hub, make } = await setUp();
    vi.stubEnv("HF_TOKEN", "");
    mkdirSync(hub.env.HF_HOME);
    writeFileSync(join(hub.env.HF_HOME, "token"), `${token}\n`);
    return { hub, make };
  }

  test("opens a private repository, unless its use is switched off", async () => {
    const { hub, make } = await loggedIn("hf_made_up");
    hub.private = true;
    vi.stubEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
    await expect(ask(make())).rejects.toThrow(/401.*if it is private, set HF_TOKEN or run hf auth login/);
    vi.stubEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "");
    expect((await ask(make())).text).toBe("1");
  });

  test("once expired, is named for a private repository and is no obstacle to a public one", async () => {
    const { hub, make } = await loggedIn("hf_expired");
    hub.private = true;
    await expect(ask(make())).rejects.toThrow(/renew the token in .*huggingface.token/);
    hub.private = false;
    expect((await ask(make())).text).toBe("1");
  });
});

test.each([
  [429, { ratelimit: '"api";r=0;t=55' }, { name: "RateLimitError", retryAfterMs: 55_000 }],
  [429, { ratelimit: '"api";r=400;t=55', "retry-after": "2" }, { name: "RateLimitError", retryAfterMs: 2_000 }],
  [429, { "x-error-code": "EgressLimitReached" }, { name: "QuotaError" }],
  [408, {}, { name: "ServerError" }],
  [
    403,
    { "x-error-message": "hf_made_up is disabled" },
    { message: expect.stringContaining("([hidden] is disabled)") },
  ],
])("HTTP %i with %j is read as the hub means it", async (status, headers, expected) => {
  const { hub, make } = await setUp();
  hub.refusal = [status, headers];
  expect(await failureOf(ask(make()))).toMatchObject(expected);
});

test("a cached file that was cut short is downloaded again", async () => {
  const { make, file } = await setUp();
  await ask(make());
  truncateSync(file, 100);
  expect((await ask(make())).text).toBe("1");
});

test("a password in the mirror's address is in no error", async () => {
  const { hub, make } = await setUp();
  vi.stubEnv("HF_ENDPOINT", hub.env.HF_ENDPOINT.replace("//", "//me:opensesame@"));
  const error = await failureOf(ask(make()));
  expect(inspect(error)).not.toContain("opensesame");
  expect(error.message).toMatch(/HF_ENDPOINT cannot hold a user/);
});

test("each failure says what to do", async () => {
  await expect(ask((await setUp(undefined, "acme/typo")).make())).rejects.toThrow(
    /404 for acme\/typo \(Repository not found\); check its name.*HF_TOKEN/,
  );
  await expect(ask((await setUp(undefined, "acme/tiny@typo")).make())).rejects.toThrow(
    /check the branch, tag or commit/,
  );
  const { hub, make } = await setUp((_, response) => response.destroy());
  expect(await failureOf(ask(make()))).toMatchObject({
    name: "ConnectionError",
    message: expect.stringMatching(/resumes/),
  });
  vi.stubEnv("HF_HUB_OFFLINE", "1");
  await expect(ask(make())).rejects.toThrow(/HF_HUB_OFFLINE is set/);
  vi.stubEnv("HF_HUB_OFFLINE", "");
  writeFileSync(join(hub.cache, "file"), "");
  vi.stubEnv("JAZ_CACHE_DIR", join(hub.cache, "file"));
  await expect(ask(make())).rejects.toThrow(/cannot be used.*JAZ_CACHE_DIR/);
});

test.each([
  ["a bar on a terminal", true, /\r█{24} 100% 400 kB.\[K\nDownloading tokenizer_config/],
  ["plain lines elsewhere", false, /^[\w\s%.,/()]+\n100% 400 kB\nDownloading tokenizer_config[^\r]+$/],
])("progress is %s", async (_, isTTY, pattern) => {
  const { make } = await setUp();
  let written = "";
  const write = (text) => {
    written += text;
  };
  const stderr = vi.spyOn(process, "stderr", "get").mockReturnValue({ isTTY, write });
  onTestFinished(() => stderr.mockRestore());
  vi.stubEnv("TERM", "xterm");
  await ask(make({ onProgress: undefined }));
  expect(written).toMatch(/^Downloading tokenizer.json \(400 kB\) from acme\/tiny\n/);
  expect(written).toMatch(pattern);
});

test("without JAZ_CACHE_DIR, the cache is under XDG_CACHE_HOME", async () => {
  const { hub, make } = await setUp();
  vi.stubEnv("JAZ_CACHE_DIR", "");
  vi.stubEnv("XDG_CACHE_HOME", hub.cache);
  await ask(make());
  expect(readdirSync(join(hub.cache, "jaz/models/acme"))).toEqual(["tiny@main"]);
});
