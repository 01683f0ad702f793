import { AuthenticationError, ContextOverflowError } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test } from "vitest";
import { report } from "../../evals/report.ts";
import { evaluate } from "../../evals/run.ts";
import { jazTs } from "../../evals/runtimes/jaz-ts.ts";
import { score } from "../../evals/score.ts";
import { mcNemar, wilson } from "../../evals/statistics.ts";
import { episodeOf, faultOf } from "../../evals/task.ts";
import { instances, KINDS, MAX_SEEDS, trainingInstances } from "../../evals/tasks/index.ts";
import { VARIANTS } from "../../evals/variants.ts";
import { byDepth } from "../support/agent.js";
import { startEval } from "../support/eval-command.js";
import { scratchFolder } from "../support/loopback.js";
import { modelServer } from "../support/model-server.js";

const [dev, heldOut] = [instances("dev", 1), instances("held-out", 1)];
const all = [...dev, ...heldOut];
const named = (name) => all.find(({ id }) => id.includes(`/${name}/`));
const on = (model, options) => jazTs({ name: "scripted", model, limits: { turns: 6, calls: 24 }, ...options });
const always = (reply) => scripted(() => reply);
const inScratch = () => ({ folder: scratchFolder(), parallel: 1, log() {} });

/** Every value that differs from this one in one place. */
function nearMisses(value) {
  if (typeof value === "number") return [value + 0.01, String(value)];
  if (typeof value === "string") return [`${value}.`];
  if (typeof value !== "object" || value === null) return [!value, 0];
  const rebuilt = (entries) => (Array.isArray(value) ? entries.map(([, part]) => part) : Object.fromEntries(entries));
  const entries = Object.entries(value);
  const changed = entries.flatMap(([key, part], at) => nearMisses(part).map((miss) => entries.with(at, [key, miss])));
  const shorter = entries.length > 0 ? [entries.slice(1)] : [];
  const longer = Array.isArray(value) ? [[...entries, entries[0] ?? [0, 0]]] : [];
  return [...changed, ...shorter, ...longer].map(rebuilt);
}

describe("the tasks", () => {
  test.each(all.map((instance) => [instance.id, instance]))("%s passes only with the right answer", async (_, one) => {
    const task = one.make();
    const result = await score(on(byDepth(task.solution, task.subSolution)), { ...one, start: () => episodeOf(task) });
    expect(result).toMatchObject({ passed: true, subInvokes: task.subInvokes ?? 0 });
    expect(result.turns.some(({ read }) => read.includes("<error>"))).toBe(one.kind === "recovery");
    for (const wrong of [undefined, ...nearMisses(task.expected)]) {
      expect(faultOf(task, wrong, result.subInvokes)).toBe("wrong answer");
    }
  });

  test("the right value does not pass without the work that was asked for", async () => {
    const demanding = all.filter(({ make }) => make().done || make().subInvokes);
    expect(demanding).toHaveLength(8);
    for (const one of demanding) {
      const { fault } = await score(on(always(`return ${JSON.stringify(one.make().expected)}`)), one);
      expect(fault).toBe(one.make().done ? "work not done" : "too few sub-invokes");
    }
  });

  test("each set has every kind and level, and no family is in both", () => {
    for (const set of [dev, heldOut]) {
      expect([...new Set(set.map(({ kind }) => kind))]).toEqual(KINDS);
      expect(new Set(set.map(({ level }) => level)).size).toBe(3);
    }
    expect(new Set(all.map(({ id }) => id)).size).toBe(58);
  });

  test("training draws only development families, at seeds that no evaluation takes", () => {
    expect(trainingInstances(0).map(({ id }) => id)).toEqual(dev.map(({ id }) => id.replace(/0$/, MAX_SEEDS)));
  });

  test("a seed fixes its task, and other seeds give others", () => {
    const drawn = ["dev", "held-out"].flatMap((set) => instances(set, 4));
    const text = ({ make }) => JSON.stringify(make());
    for (const one of all) {
      const texts = drawn.filter(({ id }) => id.startsWith(one.id.slice(0, -1))).map(text);
      expect(texts[0]).toBe(text(one));
      expect(new Set(texts).size).toBeGreaterThan(1);
    }
  });

  test("a function shows its parameters and doc, and refuses wrong arguments", async () => {
    const { turns } = await score(on(scripted(["shelf(1)", "shelf()", "return 0"])), named("shelf"));
    expect(turns[0].read).toContain("shelf(item)\n  Gives the number of an item's shelf.");
    expect(turns[1].read).toContain("item: Invalid input: expected string");
    expect(turns[2].read).toContain("The arguments must be: (item).");
  });
});

describe("a run", () => {
  test.each([
    ["out of turns", "print(1)"],
    ["out of calls", 'while (true) await invoke({ task: "Go on" }).catch(() => {})'],
    ["threw", 'throw new Error("No")'],
    ["context overflow", new ContextOverflowError("Too long")],
  ])("counts %s as the agent's failure", async (fault, reply) => {
    const result = await score(on(byDepth(Array(6).fill(reply), "return 1")), named("sum"));
    expect(result).toMatchObject({ passed: false, fault });
  });

  test("does not blame the agent for a server's failure, even one that it caught in a sub-invoke", async () => {
    const options = inScratch();
    const broken = byDepth('return invoke({ task: "Help" }).catch(() => 0)', new AuthenticationError("No key"));
    expect(await evaluate(on(broken), dev.slice(0, 2), options)).toMatchObject({ results: [], unscored: 2 });
    expect(await evaluate(on(always("return 0")), dev.slice(0, 2), options)).toMatchObject({ unscored: 0 });
  });

  test("gives up on a server that fails three tasks in a row", async () => {
    const model = always(new AuthenticationError("No key"));
    expect(report([await evaluate(on(model), dev.slice(0, 5), inScratch())])).toContain("Incomplete: 5 not scored");
    expect(model.requests).toHaveLength(3);
  });

  test("never reuses a result from another prompt, limit or model setting", async () => {
    const [options, model] = [inScratch(), always("return 0")];
    const changes = [
      ...Object.values(VARIANTS).map((prompt) => ({ prompt })),
      { limits: { turns: 2, calls: 24 } },
      { modelSettings: { temperature: 1 } },
    ];
    for (const change of [...changes, ...changes]) await evaluate(on(model, change), [named("sum")], options);
    expect(model.requests).toHaveLength(changes.length);
  });
});

describe("the report", () => {
  test("has the intervals and chances that SciPy gives", () => {
    expect(wilson(8, 10)).toEqual([expect.closeTo(0.49016, 4), expect.closeTo(0.94332, 4)]);
    expect(wilson(0, 29)).toEqual([expect.closeTo(0, 9), expect.closeTo(0.11697, 4)]);
    expect([mcNemar(0, 0), mcNemar(9, 2), mcNemar(950, 1_050)]).toEqual([
      1,
      expect.closeTo(0.06543, 4),
      expect.closeTo(0.02682, 4),
    ]);
  });

  test("compares only the tasks that both runs scored, and never shows unknown tokens as 0", () => {
    const result = (id, passed, inputTokens) => ({ id, kind: "direct", passed, turns: [{ inputTokens }] });
    const text = report([
      { name: "A", unscored: 0, results: [result("x", true, 100), result("y", false, 300), result("z", true, 800)] },
      { name: "B", unscored: 1, results: [result("y", true, 500), result("x", true, 500)] },
    ]);
    expect(text).toMatch(/\| all +\| 2\/3 +\| 67% +\| 21% to 94% +\| 1.0 +\| 400 +\| unknown /);
    expect(text).toContain("Against A: won 1 and lost 0 of 2 (p = 1.0), with 2.50 times the input tokens.");
  });
});

describe("the command", () => {
  test("resumes after a kill without repeating a finished task, and runs the rest at once", async () => {
    const solutions = dev.filter(({ kind }) => kind === "direct").map(({ make }) => make());
    let release;
    const together = new Promise((resolve) => (release = resolve));
    const server = await modelServer(async ({ body }) => {
      const { length } = server.requests;
      if (length === 3) first.child.kill("SIGKILL");
      if (length === 6) release();
      if (length >= 3) await together;
      return solutions.find(({ task }) => body.messages[1].content.includes(task)).solution[0];
    });
    const flags = ["--model", "openai/scripted", "--base-url", server.baseUrl, "--out", scratchFolder()];
    const first = startEval(...flags, "--kind", "direct");
    expect((await first.ended).stderr).toContain("[2/5, 2 passed] direct/sum/0: passed");

    const { code, stdout, stderr } = await startEval(...flags, "--kind", "direct", "--parallel", "3").ended;
    expect([code, server.requests.length]).toEqual([0, 6]);
    expect(stderr).toContain("3 to run, 2 saved");
    expect(stdout).toMatch(/\| all +\| 5\/5 +\| 100% +\| 57% to 100% +\| 1.0 +\| 100 +\| 10 /);
    expect(server.requests[0].body).toMatchObject({ temperature: 0, max_tokens: 2_048 });
  }, 120_000);

  test("refuses to try a variant on the held-out set", async () => {
    const { code, stderr } = await startEval("--model", "none/none", "--set", "held-out", "--variant", "example").ended;
    expect([code, stderr]).toEqual([2, expect.stringContaining("variants are for --set dev")]);
  }, 120_000);
});
