import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scripted } from "jaz-ts/testing";
import { describe, expect, test } from "vitest";
import { jazTs } from "../../evals/runtimes/jaz-ts.ts";
import { score } from "../../evals/score.ts";
import { selectTasks } from "../../evals/select.ts";
import { folder } from "../cli/support.js";
import { startEval } from "../support/eval-command.js";
import { modelServer } from "../support/model-server.js";

const select = (suite, flags) => selectTasks({ suite, python: "python3", set: "all", seed: 0, ...flags });
const playing = (replies, limits) =>
  jazTs({ name: "scripted", model: scripted(replies), limits: { turns: 9, calls: 9, ...limits } });

async function suiteOf(tasks, start = "() => ({})", flags = {}) {
  const source = `export default { tasks: () => ${tasks}, start: ${start} };`;
  return select(join(folder({ "suite.mjs": source }), "suite.mjs"), flags);
}

describe("a user's suite", () => {
  const PYTHON = `
from checks.rule import is_right

def tasks(folder):
    return [{"id": "one", "n": 4}]

def start(spec):
    def double(n: int) -> int:
        """Doubles a number."""
        return 2 * n

    return {"task": "Double n", "data": {"n": spec["n"]}, "tools": [double], "returns": int, "check": is_right}

`;

  test("in Python is scored again when its checker changes, without asking the model again", async () => {
    const [home, server] = [
      folder({ "doubles.py": PYTHON, "checks/rule.py": "is_right = lambda value: value == 8" }),
      await modelServer(["return await double({ n })"]),
    ];
    const flags = ["--model", "openai/scripted", "--base-url", server.baseUrl, "--out", join(home, "out")];
    const run = () => startEval(...flags, "--suite", join(home, "doubles.py"), "--set", "all").ended;
    expect((await run()).stdout).toMatch(/\| all +\| 1\/1 /);
    expect(server.requests[0].body.messages[1].content).toContain(
      "double(argument: { n: number /* integer */ }): Promise<number /* integer */>\n  Doubles a number.",
    );

    writeFileSync(join(home, "checks/rule.py"), "is_right = lambda value: value == 9");
    expect((await run()).stdout).toMatch(/\| all +\| 0\/1 .*Failures: wrong answer 1/s);
    expect(server.requests).toHaveLength(1);
  });

  test("in JavaScript is keyed on a checker that it imports, but not on comments", async () => {
    const fingerprint = async (checker) => {
      const suite = `import { check } from "./checker.mjs";
        export default { tasks: () => [{ id: "one" }], start: () => ({ task: "Go", check }) };`;
      const { tasks } = await select(join(folder({ "suite.mjs": suite, "checker.mjs": checker }), "suite.mjs"));
      return tasks[0].fingerprint();
    };
    const first = await fingerprint("export const check = (value) => value === 1;");
    expect(await fingerprint("// One.\nexport const check = (value) => value === 1;")).toEqual(first);
    expect(await fingerprint("export const check = (value) => value === 2;")).not.toEqual(first);
  });

  test.each(["undefined", "0.5", "[]", "({ passed: false })"])(
    "whose check gives %s passes nothing",
    async (verdict) => {
      const { tasks } = await suiteOf("[{ id: 'one' }]", `() => ({ task: "Go", check: () => ${verdict} })`);
      await expect(score(playing(['return "a"']), tasks[0])).rejects.toThrow("A check must give true, false or");
    },
  );

  test.each([
    ["tools: { add() {} }", "tools.add"],
    ["data: { task: 1 }", "two are task"],
    ["return: Number", '"return"'],
    ["messages: [{ text: 'Hi' }], answered() { throw new Error('A bug') }", "A bug"],
  ])("whose attempt has %s is not scored", async (field, reason) => {
    const { tasks } = await suiteOf("[{ id: 'one' }]", `() => ({ task: "Go", check: () => true, ${field} })`);
    await expect(score(playing(['return "a"']), tasks[0])).rejects.toThrow(reason);
  });

  test.each([
    ["[{ id: 'a' }], limits: { turn: 3 }", '"turn"'],
    ["[{ id: 'a' }, { id: 'a' }]", "two tasks with the id a"],
    ["[{ name: 'a' }]", "each with an id"],
    ["[]", "No task"],
  ])("with the tasks %s is refused", async (tasks, reason) => {
    await expect(suiteOf(tasks)).rejects.toThrow(reason);
  });
});

describe("a draw", () => {
  const TASKS =
    "Array.from({ length: 300 }, (_, n) => ({ id: 't' + n, kind: n < 20 ? 'rare' : 'usual', group: 'g' + (n % 100) }))";
  const idsOf = async (flags) => (await suiteOf(TASKS, undefined, flags)).tasks.map(({ id }) => Number(id.slice(1)));

  test("is fixed by its seed, takes each kind alike, and is part of a larger one", async () => {
    const ten = await idsOf({ tasks: 10 });
    expect(ten.filter((id) => id < 20)).toHaveLength(5);
    expect(await idsOf({ tasks: 30 })).toEqual(expect.arrayContaining(ten));
    expect(await idsOf({ tasks: 10, seed: 1 })).not.toEqual(ten);
  });

  test("can be repeated by its ids, and an id that the set lacks is named", async () => {
    expect(await idsOf({ id: ["t21", "t2"] })).toEqual([2, 21]);
    await expect(idsOf({ id: ["t2", "t300"] })).rejects.toThrow("has no task t300.");
  });

  test("never has a group in both sets", async () => {
    const [dev, heldOut] = [await idsOf({ set: "dev" }), await idsOf({ set: "held-out" })];
    expect(dev.length + heldOut.length).toBe(300);
    expect(heldOut.filter((id) => dev.includes(id % 100))).toEqual([]);
  });
});

describe("BFCL", () => {
  test("multi-turn passes the right calls by its own checker, and ends early at wrong ones if asked", async () => {
    const { tasks } = await select("bfcl-multi-turn");
    expect(tasks).toHaveLength(800);
    const task = tasks.find(({ id }) => id === "multi_turn_base_100");
    const idle = await score(
      playing(() => 'return "Done"', { failFast: true }),
      task,
    );
    expect(idle).toMatchObject({ fault: "empty turn model response", turns: { length: 1 } });

    const asCode = (call) => `await ${call.replace(/\((.*)\)/, (_, named) => `({ ${named.replaceAll("=", ":")} })`)};`;
    const replies = idle.expected.map((calls) => `${calls.map(asCode).join("")} return "Done"`);
    expect(await score(playing(replies), task)).toMatchObject({ passed: true });
    const twice = [...replies.slice(0, -1), replies.at(-1).replace(/^await.*;/, "$&$&")];
    expect(await score(playing(twice), task)).toMatchObject({ fault: "instance state mismatch" });
  });

  test("memory is longer than its window, and is passed only by a short answer after a turn for each part", async () => {
    const { tasks, limits } = await select("bfcl-memory", { kind: ["finance"] });
    const scoreOf = (replies) => score(playing(replies, { turns: 20, calls: 20 }), tasks[0]);
    const early = await scoreOf(['return "No idea"']);
    expect(early.fault).toBe("answered before the question");

    const answer = `return ${JSON.stringify(early.expected[0])}`;
    const hear = 'let all = ""; while (!all.includes("The user\'s question")) all += await listen()';
    expect(await scoreOf([hear, answer])).toMatchObject({ fault: "too few turns" });
    expect(await scoreOf([hear, "return all"])).toMatchObject({ fault: "answer too long" });
    const { passed, turns } = await scoreOf([...Array(10).fill("print(await listen())"), answer]);
    expect(passed).toBe(true);
    expect(turns.map(({ read }) => read).join("").length).toBeGreaterThan(4 * limits.window);
  });
});
