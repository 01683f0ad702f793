// What is refused before anything is sent, and so needs neither Temporal's packages nor its server.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { prompt, tool, UsageError } from "jaz-ts";
import { askClient, named, temporalClient } from "jaz-ts/temporal";
import { scripted } from "jaz-ts/testing";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { environment, folder, jaz } from "../cli/support.js";

let connections = 0;
const server = createServer((socket) => socket.destroy(void connections++));
await once(server.listen(0, "127.0.0.1"), "listening");
const address = `127.0.0.1:${server.address().port}`;
const client = temporalClient({ address });
afterAll(() => server.close());
afterEach(() => {
  vi.unstubAllEnvs();
  expect(connections).toBe(0);
});

async function refusal(starting) {
  const error = await starting.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  return error.message;
}

class Shop {}
let deep = [];
for (let level = 0; level < 100_000; level++) deep = [deep];

test.each([
  ["inputs.rows[1].total is a function", { rows: [{}, { total() {} }] }],
  ['inputs.byName.get("a b")["c d"] is an instance of Shop', { byName: new Map([["a b", { "c d": new Shop() }]]) }],
  ["inputs.all.values()[1] is a symbol", { all: new Set([1, Symbol()]) }],
  ["inputs.later is an instance of Promise", { later: Promise.resolve() }],
  ["inputs.api.v1 is a live object", { api: { v1: new Proxy({}, {}) } }],
  [
    "inputs.clock is an object with the getter now",
    { clock: Object.defineProperty({}, "now", { get: Date.now, enumerable: true }) },
  ],
  ["inputs.cheap.complete is a function", { cheap: scripted([]) }],
  ["inputs.refund is a function", prompt`Use ${{ refund: tool({ description: "", run() {} }) }}`],
  ["inputs.deep is too large or nested too deeply", { deep }],
  ["inputs.huge takes more than 64 MB", { huge: new Uint8Array(65 * 2 ** 20) }],
])("a value that cannot travel is named: %s", async (said, inputs) => {
  expect(await refusal(client.start(inputs))).toContain(`${said}, so it cannot travel`);
});

test("one bad item, or a bad scope, stops a whole batch", async () => {
  const items = Array.from({ length: 3_000 }, (_, n) => ({ order: { n, pay: n === 2_999 ? () => {} : named("pay") } }));
  expect(await refusal(client.map(items))).toMatch(/^items\[2999\]\.order\.pay is a function/);
  expect(await refusal(client.map([{}, 7]))).toMatch(/^items\[1\] must be an object of named inputs/);
  expect(await refusal(client.map([{}], { scope: { shop: new Shop() } }))).toMatch(/^scope\.shop is an instance/);
  expect(await refusal(client.map("rows"))).toMatch(/takes an array/);
  expect(await refusal(client.map(new Array(100_001)))).toMatch(/at most 100,000 items/);
});

test("a name that no REPL takes is refused with its place", async () => {
  expect(await refusal(client.start({ "first name": 1 }))).toMatch(/^inputs: "first name" cannot name a variable/);
  expect(await refusal(client.start(prompt`Read ${{ "2nd": 1 }}`))).toMatch(/^inputs: "2nd" cannot name/);
  expect(await refusal(client.map([{ n: 1 }, { invoke: 1 }]))).toMatch(/^items\[1\]: "invoke" cannot name/);
  expect(await refusal(client.map([], { scope: { "a-b": 1 } }))).toMatch(/^scope: "a-b" cannot name/);
  expect(await refusal(client.start({ n: 1 }, { scope: { n: 2 } }))).toMatch(/^inputs: "n" cannot be both/);
});

test("what depends on a worker's REPL, keys, files or addresses is not refused", async () => {
  vi.stubEnv("OPENAI_BASE_URL", "not an address");
  const models = ["openai/any", "azure/ours", "vertex/x", "local", "local/~/a.gguf", "vllm/x", "sglang/x", "copilot/x"];
  for (const model of models) {
    // The client gets as far as the last item.
    const items = [{ lambda: 1, function: 2, $: 3, print: 4 }, 7];
    expect(await refusal(client.map(items, { model }))).toMatch(/^items\[1\] must be an object/);
  }
});

test.each([
  [{ model: "gpt-6" }, /"gpt-6" must be written as "provider\/name"/],
  [{ model: "opnai/gpt-6" }, /with one of: openai/],
  [{ model: "openai/" }, /must be written as/],
  [{ model: "" }, /must be written as/],
  [{ model: "vllm" }, /name of the served model/],
  [{ model: "local/a b" }, /must be the path of a .gguf file/],
  [{ hooks: [] }, /hooks cannot travel/],
  [{ model: scripted([]) }, /model cannot travel/],
  [{ returns: Shop }, /returns is a function, so it cannot travel/],
  [{ returns: z.date() }, /cannot travel as JSON Schema/],
  [{ returns: "number[" }, /returns/],
  [{ budget: {} }, /needs usd, calls or tokens/],
  [{ budget: { dollars: 1 } }, /no option "dollars"/],
  [{ budget: { usd: Number.NaN } }, /budget\.usd must be/],
  [{ maxDepth: 0 }, /maxDepth must be/],
  [{ concurrency: 1_001 }, /from 1 to 1000/],
  [{ failoverMs: 30 }, /failoverMs must be/],
  [{ id: "two\nlines" }, /one line/],
])("the option %o is refused", async (options, message) => {
  expect(await refusal(client.map([{}], options))).toMatch(message);
});

test.each(["OPENAI_API_KEY", "PGPASSWORD"])("an input that holds %s is refused without repeating it", async (name) => {
  vi.stubEnv(name, "sk-test-0123456789abcdef");
  const message = await refusal(client.start({ config: { headers: ["Bearer sk-test-0123456789abcdef"] } }));
  expect(message).toContain(`inputs.config holds the value of ${name}`);
  expect(message).not.toContain("sk-test");
});

test("a wait with something other than a signal is refused", async () => {
  expect(await refusal(client.attach("job").result({ signal: new AbortController() }))).toMatch(/be an AbortSignal/);
});

test("askClient outside a worker says where it belongs", () => {
  expect(() => askClient({ callId: "1" })).toThrow(/jaz worker/);
});

test.each([
  ["export const model = 1", /must export its options as the default/],
  ["export default { tools: {} }", /no option "tools"/],
  [
    'import { budgetPool } from "jaz-ts/hooks"; export default { hooks: [budgetPool({ usd: 1 })] }',
    /give the job a budget/,
  ],
  ['export default { hooks: [{ name: "mine", budgetAccount: { countEarlierCall() {} } }] }', /Leave mine out.*budget/],
  [
    'import { record } from "jaz-ts/trace"; export default { hooks: [{ name: "record", onEvent() {} }, { ...record("a"), name: "log" }] }',
    /Leave log out.*saveTrace/,
  ],
  ["export default { secrets: [process.env.UNSET] }", /secrets must be a list of strings/],
  ['const n: number = 1; throw new Error("no database")', /worker\.ts cannot be loaded: Error: no database/],
])("jaz worker refuses the module %s", async (source, message) => {
  const { code, stderr } = await jaz(["worker", "worker.ts", "--address", address], {
    cwd: folder({ "worker.ts": source }),
  });
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
});

test("without Temporal's packages, the client and the worker give the install command", async () => {
  const cwd = folder({
    "worker.js": "export default {}",
    "client.js": 'import { temporalClient } from "jaz-ts/temporal"; await temporalClient().start({});',
  });
  for (const name of ["dist", "package.json"]) cpSync(name, join(cwd, name), { recursive: true });
  mkdirSync(join(cwd, "node_modules"));
  for (const name of readdirSync("node_modules").filter((name) => !/^(@temporalio$|\.)/.test(name))) {
    symlinkSync(resolve("node_modules", name), join(cwd, "node_modules", name), "junction");
  }
  const env = environment(cwd, { TEMPORAL_ADDRESS: address });
  for (const args of [["client.js"], ["dist/cli/main.js", "worker", "worker.js"]]) {
    const { stderr } = await promisify(execFile)(process.execPath, args, { cwd, env }).catch((error) => error);
    expect(stderr).toContain("run: npm install @temporalio/client @temporalio/envconfig @temporalio/worker");
  }
});

test("a job refuses descriptions, whose objects are not those that a worker has", async () => {
  const db = {};
  expect(await refusal(client.start({ db }, { descriptions: [[db, "Acme's"]] }))).toMatch(/descriptions cannot travel/);
});
