import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { SpanStatusCode } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { invoke } from "jaz-ts";
import { logger, otel, progress } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { readTrace, record, replay, toAtif, toMarkdown } from "jaz-ts/trace";
import { describe, expect, onTestFinished, test } from "vitest";
import { callWith, learnServeAndFallBack, trainedAgent } from "./saved-programs-support.js";

function newPath(name) {
  const directory = mkdtempSync(join(tmpdir(), "jaz-programs-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  return join(directory, name);
}

function traced() {
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const named = (start) => exporter.getFinishedSpans().filter(({ name }) => name.startsWith(start));
  return { hook: otel({ tracerProvider }), named };
}

const programsIn = (spans) =>
  spans.flatMap(({ attributes: { "jaz.program.id": id, "jaz.program.outcome": outcome } }) =>
    id ? [`${outcome} ${id}`] : [],
  );

/** A hook that gives a root's first reply, as `agent()` does. */
const supplying = (text, program) => ({
  name: "supplier",
  querySend: ({ depth, turn }) => (depth === 1 && turn === 0 ? { supply: { text, program } } : undefined),
});

describe("otel, with scripted replies", () => {
  test("says what came of each program, and has no more chat spans than the model had calls", async () => {
    const { hook, named } = traced();
    const { total, id } = await learnServeAndFallBack([hook]);
    expect(programsIn(named("invoke_agent"))).toEqual([
      expect.stringMatching(new RegExp(`^trial (?!${id})`)),
      ...["trial", "trial", "trial", "trial", "served", "served", "fell_back", "trial"].map((word) => `${word} ${id}`),
    ]);
    expect(named("chat")).toHaveLength(total.stats.modelCalls);

    const inTrial = named("").filter(({ attributes }) => attributes["jaz.trial"]);
    expect(inTrial.filter(({ attributes }) => attributes["error.type"])).not.toEqual([]);
    expect(inTrial.filter(({ status }) => status.code === SpanStatusCode.ERROR)).toEqual([]);
    const realCalls = named("execute_tool").filter(({ attributes }) => !attributes["jaz.trial"]);
    expect(realCalls).toHaveLength(total.stats.calls + total.stats.fallbacks);
    expect(realCalls.filter(({ status }) => status.code === SpanStatusCode.ERROR)).toHaveLength(1);
  });

  test("does not count a call as served if it was cancelled while the program ran", async () => {
    const { hook, named } = traced();
    const { total, id, rates } = await trainedAgent([hook]);
    const controller = new AbortController();
    rates.next = () => controller.abort();
    await expect(callWith(total, [5], { signal: controller.signal })).rejects.toThrow();
    expect(programsIn(named("invoke_agent")).at(-1)).toBe(`stopped ${id}`);
  });

  test("still counts the model call of a trial's sub-invoke, as part of the trial", async () => {
    const { hook, named } = traced();
    const trial = supplying('return await invoke({ task: "Judge" })', { id: "p1", isTrial: true });
    await invoke({}, { model: scripted(["return 1"]), hooks: [trial, hook] });
    expect(named("chat")).toMatchObject([{ attributes: { "jaz.depth": 2, "jaz.trial": true } }]);
    expect(programsIn(named(""))).toEqual(["trial p1"]);
  });

  test("knows a program's reply when a journal supplies it", async () => {
    const [{ hook, named }, path, model] = [traced(), newPath("run.jsonl"), scripted([])];
    await invoke({}, { model, hooks: [supplying("return 1", { id: "p1" }), record(path)] });
    await invoke({}, { model, hooks: [hook, replay(path)] });
    expect(programsIn(named(""))).toEqual(["served p1"]);
    expect(named("chat")).toEqual([]);
  });

  test("sends Langfuse no generation for a program, and metadata to filter on", async () => {
    const spans = [];
    const server = createServer(async (request, response) => {
      const { resourceSpans } = await json(request.pipe(createGunzip()));
      spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)));
      response.writeHead(200, { "content-type": "application/json" }).end("{}");
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
    const baseUrl = `http://127.0.0.1:${server.address().port}`;
    const { total, id } = await trainedAgent([otel({ preset: "langfuse", publicKey: "pk", secretKey: "sk", baseUrl })]);
    spans.length = 0;
    await callWith(total, [5]);
    const valuesOf = (name) =>
      spans.flatMap(({ attributes }) =>
        attributes.flatMap(({ key, value }) => (key === `langfuse.observation.${name}` ? [value.stringValue] : [])),
      );
    expect(valuesOf("type")).toEqual(["tool", "span", "agent"]);
    expect([...valuesOf("metadata.program_outcome"), ...valuesOf("metadata.program_id")]).toEqual(["served", id]);
  });
});

test("logs and exports of scripted replies name the program, and not the model, as a turn's author", async () => {
  const [path, logged, shown] = [newPath("run.jsonl"), [], []];
  const into = (lines) => ({ stream: { write: (line) => lines.push(line) } });
  const { id } = await learnServeAndFallBack([record(path), logger(into(logged)), progress(into(shown))]);
  for (const text of [logged.join(""), shown.join("")]) {
    expect(text.match(new RegExp(`turn 0:? \\(?saved program ${id}`, "g"))).toHaveLength(3);
    expect(text).toContain(`trial of program ${id}`);
  }

  const trace = await readTrace(path);
  const markdown = toMarkdown(trace);
  expect(markdown).toContain(`was served by program \`${id}\`, and returned \`39\``);
  expect(markdown).toContain(`fell back from program \`${id}\`, and returned \`49\``);
  expect(markdown).toMatch(/was a trial of program `\w+`, and failed with/);
  expect(markdown).toContain(`This turn is saved program \`${id}\`. No model was asked.`);

  const atif = toAtif(trace);
  const authorsOf = ({ agent, steps }) => [
    agent.model_name,
    ...steps.filter(({ extra }) => extra?.jaz_ts).map((step) => [step.model_name, step.llm_call_count]),
  ];
  expect(atif.subagent_trajectories.slice(-3, -1).map(authorsOf)).toEqual([
    [undefined, [undefined, 0]],
    ["scripted", [undefined, 0], ["scripted", 1]],
  ]);
  const atifPath = newPath("run.json");
  writeFileSync(atifPath, JSON.stringify(atif));
  expect((await readTrace(atifPath)).roots).toEqual(trace.roots);
});
