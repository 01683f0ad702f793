// The workloads on Ax, by its shortest path: one stage writes the code, and a second call words the answer at once.
import { strict as assert } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { AxJSRuntime, AxMockAIService, agent, ai } from "@ax-llm/ax";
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

const runtime = new AxJSRuntime();
const respond = (value) => `await respond("Give the value", { value: ${value} })`;

function scripted(cells, delayMs) {
  let turn = 0;
  async function chatResponse({ chatPrompt }) {
    const cell = cells[turn++];
    if (cell && delayMs) await sleep(delayMs);
    const content = cell
      ? JSON.stringify({ javascriptCode: cell })
      : `answerValue: ${/"value": "?([\d,]*\d)/.exec(chatPrompt.at(-1).content)[1]}`;
    return { results: [{ index: 0, content, finishReason: "stop" }] };
  }
  return new AxMockAIService({ features: { functions: false, streaming: false }, chatResponse });
}

async function run(model, givenData, { type = "number", abortSignal, ...extra } = {}) {
  const options = { contextFields: ["givenData"], runtime, maxTurns: 2000, ...extra };
  const program = agent(`taskText:string, givenData:json -> answerValue:${type}`, options);
  return (await program.forward(model, { taskText: "Compute", givenData }, { stream: false, abortSignal })).answerValue;
}

const answer = async (n, delayMs) => assert.equal(await run(scripted([respond(`${n} + 1`)], delayMs), { n }), n + 1);

async function perTurn(turns) {
  const middle = range(turns - 2).map((n) => `total += ${n + 1}; console.log(total)`);
  const model = scripted(["var total = 0; console.log(total)", ...middle, respond("total")]);
  return (await timed(async () => assert.equal(await run(model, { n: 0 }), ((turns - 2) * (turns - 1)) / 2))) / turns;
}

function groupBy(count) {
  const data = { rows: table(count) };
  const sum = `Object.values(((rows) => { ${GROUP_BY} })(inputs.givenData.rows)).reduce((a, b) => a + b)`;
  return timed(async () => assert.equal(await run(scripted([respond(sum)]), data), count * 49.5));
}

const GET_ROWS = "const rows = inputs.givenData.rows;";

function analyse(rows) {
  const cells = ANALYSIS.with(0, `${GET_ROWS}\n${ANALYSIS[0]}`).with(
    -1,
    `${ANALYSIS.at(-1)}\n${respond("answer.join()")}`,
  );
  return run(scripted(cells), { rows }, { type: "string" });
}

/** Only the second stage may call functions, so the first hands over to it at once. */
function runWithFunction(rows, name, func, code, value) {
  const cells = ['await final("Compute")', `${GET_ROWS}\n${code}\nawait final("Give the value", { value: ${value} })`];
  const functions = [{ name, description: name, parameters: { type: "object", properties: {} }, func }];
  return run(scripted(cells), { rows }, { functions });
}

function callPerRow(rows) {
  const code = "let sum = 0;\nfor (const row of rows) sum += (await utils.rate({ region: row.region })) * row.amount;";
  return runWithFunction(rows, "rate", ({ region }) => rate(region), code, "sum");
}

/** The code changes a copy, and sends it back in one call. */
async function writePerRow(rows) {
  let saved;
  const save = (argument) => {
    saved = argument.rows;
  };
  await runWithFunction(rows, "save", save, `${WRITE_PER_ROW}\nawait utils.save({ rows });`, "rows.length");
  return saved;
}

async function loop(steps, total) {
  assert.equal(await run(scripted([`${loopCode(steps)}\n${respond("total")}`]), { n: 0 }), total);
}

async function busyRun(limited, abortSignal) {
  // Ax refuses a turn that neither prints nor finishes.
  assert.equal(
    await run(scripted([`${BUSY_LOOP}\nconsole.log("Done")`, respond(1)]), { n: 0 }, { runtime: limited, abortSignal }),
    1,
  );
}

await serve(() => answer(0), {
  start: async (apiURL) => assert.equal(await run(ai({ name: "openai", apiKey: "none", apiURL }), { n: 0 }), 42),
  "one-turn": () => medianOf(100, answer),
  "turns-100": () => perTurn(100),
  concurrent: () => timed(() => Promise.all(range(1000).map((n) => answer(n, MODEL_MS)))),
  "group-by": () => groupBy(1000).then(() => groupBy(100_000)),
  analysis: () => timeAnalysis(100_000, analyse),
  "call-per-row": () => timeCallPerRow(callPerRow),
  "write-per-row": () => timeWritePerRow(writePerRow),
  loop: () => timeLoops(1, loop),
  "two-loops": () => timeLoops(2, loop),
  "event-loop-delay"() {
    const limited = new AxJSRuntime({ timeout: BUSY_MS });
    return worstDelay(() => busyRun(limited));
  },
  abort: () => timeAbort((signal) => busyRun(new AxJSRuntime({ timeout: ABORTED_BUSY_MS }), signal)),
});
