// The workloads on LangChain's QuickJS interpreter. A last model call, which takes no time, repeats the result.
import { strict as assert } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { createCodeInterpreterMiddleware } from "@langchain/quickjs";
import { AIMessage, createAgent, tool } from "langchain";
import {
  ABORTED_BUSY_MS,
  BUSY_LOOP,
  BUSY_MS,
  GROUP_BY,
  loopCode,
  MODEL_MS,
  medianOf,
  range,
  serve,
  table,
  timeAbort,
  timed,
  timeLoops,
  worstDelay,
} from "./harness.mjs";
import { ANALYSIS, rate, timeAnalysis, timeCallPerRow, timeWritePerRow, WRITE_PER_ROW } from "./orders.mjs";

class Scripted extends BaseChatModel {
  constructor(cells, delayMs) {
    super({});
    Object.assign(this, { cells, delayMs, turn: 0 });
  }
  _llmType() {
    return "scripted";
  }
  bindTools() {
    return this;
  }
  async _generate(messages) {
    const code = this.cells[this.turn++];
    if (code && this.delayMs) await sleep(this.delayMs);
    const call = { id: `call-${this.turn}`, name: "eval", args: { code } };
    const message = new AIMessage(code ? { content: "", tool_calls: [call] } : messages.at(-1).text);
    return { generations: [{ text: "", message }] };
  }
}

let threads = 0;
async function runForText(model, options, signal) {
  const program = createAgent({ model, middleware: [createCodeInterpreterMiddleware(options)] });
  const config = { signal, recursionLimit: 10_000, configurable: { thread_id: `thread-${threads++}` } };
  const { messages } = await program.invoke({ messages: [{ role: "user", content: "Compute" }] }, config);
  return messages.at(-1).text.trim();
}

const run = async (model, options) => Number(/\d+$/.exec(await runForText(model, options))?.[0]);

const answer = async (n, delayMs) => assert.equal(await run(new Scripted([`${n} + 1`], delayMs)), n + 1);

async function perTurn(turns) {
  const middle = range(turns - 2).map((n) => `total += ${n + 1}; console.log(total)`);
  const model = new Scripted(["var total = 0", ...middle, "total"]);
  return (await timed(async () => assert.equal(await run(model), ((turns - 2) * (turns - 1)) / 2))) / turns;
}

/** Its default limits are too low for these workloads. */
const HIGH_LIMITS = { memoryLimitBytes: 2 ** 28, executionTimeoutMs: 100_000, maxPtcCalls: null };
const GET_ROWS = "JSON.parse(await tools.getRows({}))";

/** Data can reach this interpreter only as a tool's result. */
function withRows(rows, functions = {}) {
  const ptc = Object.entries({ getRows: () => JSON.stringify(rows), ...functions }).map(([name, call]) =>
    tool(call, { name, description: name, schema: { type: "object" } }),
  );
  return { ptc, ...HIGH_LIMITS };
}

function groupBy(count) {
  const code = `Object.values(((rows) => { ${GROUP_BY} })(${GET_ROWS})).reduce((a, b) => a + b)`;
  const options = withRows(table(count));
  return timed(async () => assert.equal(await run(new Scripted([code]), options), count * 49.5));
}

async function analyse(rows) {
  const cells = ANALYSIS.with(0, `const rows = ${GET_ROWS};\n${ANALYSIS[0]}`).with(
    -1,
    `${ANALYSIS.at(-1)}\nanswer.join()`,
  );
  return /[\d,]+$/.exec(await runForText(new Scripted(cells), withRows(rows)))?.[0];
}

function callPerRow(rows) {
  const code = `let sum = 0;
for (const row of ${GET_ROWS}) sum += (await tools.rate({ region: row.region })) * row.amount;
sum`;
  return run(new Scripted([code]), withRows(rows, { rate: ({ region }) => rate(region) }));
}

/** The code changes a copy, and sends it back in one call. */
async function writePerRow(rows) {
  let saved;
  const save = ({ json }) => {
    saved = JSON.parse(json);
    return "Saved.";
  };
  const code = `const rows = ${GET_ROWS};\n${WRITE_PER_ROW}\nawait tools.save({ json: JSON.stringify(rows) })`;
  await run(new Scripted([code]), withRows(rows, { save }));
  return saved;
}

async function loop(steps, total) {
  assert.equal(await run(new Scripted([`${loopCode(steps)}\ntotal`]), HIGH_LIMITS), total);
}

async function busyRun(executionTimeoutMs, signal) {
  assert.match(await runForText(new Scripted([BUSY_LOOP]), { executionTimeoutMs }, signal), /interrupted|timed out/i);
}

await serve(() => answer(0), {
  async start(baseURL) {
    const { ChatOpenAI } = await import("@langchain/openai");
    assert.equal(await run(new ChatOpenAI({ model: "bench", apiKey: "none", configuration: { baseURL } })), 42);
  },
  "one-turn": () => medianOf(300, answer),
  "turns-100": () => perTurn(100),
  "turns-1000": () => perTurn(1000),
  concurrent: () => timed(() => Promise.all(range(1000).map((n) => answer(n, MODEL_MS)))),
  "group-by": () => groupBy(1000).then(() => groupBy(100_000)),
  analysis: () => timeAnalysis(100_000, analyse),
  "call-per-row": () => timeCallPerRow(callPerRow),
  "write-per-row": () => timeWritePerRow(writePerRow),
  loop: () => timeLoops(1, loop),
  "two-loops": () => timeLoops(2, loop),
  "event-loop-delay": () => worstDelay(() => busyRun(BUSY_MS)),
  abort: () => timeAbort((signal) => busyRun(ABORTED_BUSY_MS, signal)),
});
