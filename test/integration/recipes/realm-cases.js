// Runs in the recipes' project, both in plain Node and inside Jest, where what Node makes is of another realm.
import { mkdtempSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { inspect } from "node:util";
import { runInThisContext } from "node:vm";
import { invoke, readonly, tool } from "jaz-ts";
import { model } from "jaz-ts/models";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { mcp } from "jaz-ts/tools";
import { record, replay } from "jaz-ts/trace";
import { z } from "zod";

const cloned = () => structuredClone({ at: new Date(0), seen: new Map([[1, new Set([2])]]), like: /a/g, rows: [{}] });
const nodeError = () => readFile("missing").catch((error) => error);
const giving = (run) => ({ get: tool({ description: "Gets it", run }) });
const CAUGHT = "try { await get({}) } catch (error) { print(error.code, error.cause?.code) }";

/** Each gives the inputs, the code of the first turn and options. */
const CASES = {
  "a cloned input": () => [{ data: cloned() }, "data.at.setTime(5); print(data, data.at instanceof Date)"],
  "a cloned read-only input": () => [{ data: readonly(cloned()) }, "print(data); data.at.setTime(5)"],
  "a clone on V8": () => [{ data: cloned() }, "print(data)", { repl: sandboxRepl({ engine: "v8" }) }],
  "a clone in the native REPL": () => [{ data: cloned() }, "print(data)", { repl: nativeRepl() }],
  "a tool's cloned result": () => [giving(cloned), "print(await get({}))"],
  "a tool's fetched JSON": () => [giving(() => Response.json({ rows: [{ id: 1 }] }).json()), "print(await get({}))"],
  "a tool's dates": () => [{ since: new Date(1), ...giving(() => [new Date(2)]) }, "print(since, await get({}))"],
  "Node's error from a tool": () => [giving(() => readFile("missing")), CAUGHT],
  "Node's DOMException from a tool": () => [giving(() => AbortSignal.abort().throwIfAborted()), "await get({})"],
  "Node's error as a cause": () => [
    giving(async () => Promise.reject(new Error("Failed", { cause: await nodeError() }))),
    CAUGHT,
  ],
  "Node's error from a hook": () => [
    giving(() => 1),
    "await get({})",
    { hooks: [{ name: "stop", callSend: async () => ({ abort: await nodeError() }) }] },
  ],
  "Node's reason for cancelling": () => [{}, "", { signal: AbortSignal.abort() }],
  "Node's global object": () => [{ get: () => runInThisContext("globalThis") }, "print(typeof get().setTimeout)"],
};

const describeError = ({ name, message }) => `${name}: ${message}`;

/** Each of these loads its parts on first use, and some parts are shared. */
function firstUsesAtOnce() {
  const input = { type: "object" };
  const starts = [
    [{ get: tool({ description: "Gets it", input, run() {} }) }, { returns: "number" }],
    [{}, { repl: nativeRepl(), returns: z.number() }],
    [{}, { repl: sandboxRepl({ engine: "v8" }), returns: { type: "number" } }],
  ];
  const run = ([inputs, options]) => invoke(inputs, { ...options, model: scripted(["return 1 as number"]) });
  return Promise.all(starts.map((start) => run(start).catch(describeError)));
}

/** What the model is told in each case, how the run and its replay end, and the inputs afterwards. */
export async function runCases() {
  const folder = mkdtempSync("journals-");
  const results = { "first uses at once": await firstUsesAtOnce() };
  for (const [name, make] of Object.entries(CASES)) {
    const run = async (journal) => {
      const [inputs, code, options] = make();
      const model = scripted([code, "return 1"]);
      const hooks = [...(options?.hooks ?? []), journal(`${folder}/${name}.jsonl`)];
      const end = await invoke(inputs, { ...options, model, hooks }).catch(describeError);
      return { end, told: model.requests.at(-1)?.messages.map(({ content }) => content), data: inspect(inputs.data) };
    };
    results[name] = { ...(await run(record)), replayed: (await run(replay).catch(describeError)).end };
  }
  const served = model("openai/test", { baseUrl: process.env.JAZ_BASE_URL });
  results["a model over HTTP"] = await invoke({}, { model: served, retry: { waitMs: 0 } }).catch(describeError);
  /** Halves it. */
  const half = (n) => n / 2;
  const reader = scripted(["return 1"]);
  await invoke({ half }, { model: reader });
  results["a doc comment"] = reader.requests[0].messages[1].content.includes("Halves it.");
  const absent = { mcpServers: { absent: { command: "./absent" } } };
  results["loading the MCP client"] = await mcp(absent).catch(({ name }) => name);
  return JSON.stringify(results).replaceAll(folder, "journals");
}
