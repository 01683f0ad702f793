// What agent code learns of its children and tells them, in every REPL.
import { fileURLToPath } from "node:url";
import { codeOnly, invoke, ServerError } from "jaz-ts";
import { iterationLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { byDepth } from "../support/agent.js";
import { inputs } from "../trace/fixtures/delegation/programs.js";
import { cutBefore, recorded, replayed, resumed } from "../trace/support.js";
import { recorder } from "./support.js";

export const JAVASCRIPT = {
  child: (options = "") => `invoke({ task: "Try" }, { ${options} })`,
  typed: 'returns: "number"',
  keyed: 'key: "first try"',
  catching: (call, then) => `try { await ${call} } catch (e) { ${then} }`,
  summary: "return [e.name, e.history.map((t) => [t.code, t.output, t.error?.name ?? null]), e.usage.turns]",
  giveUp: 'throw new TypeError("no way")',
  tailCalls: ["return invoke({})", "return await invoke({})", "if (true) { return false ? 0 : await invoke({}) }"],
  otherCalls: [
    "return (await invoke({})).length",
    "return [await invoke({})].length",
    "async function ask() { return invoke({}) }\nreturn (await ask()).length",
    "const ask = invoke; { const invoke = async () => (await ask({})).length; return invoke() }",
  ],
  nested: "return invoke({ text: await invoke({}) })",
};

export const PYTHON = {
  child: (options = "") => `invoke(task="Try", ${options})`,
  typed: "returns=int",
  keyed: 'key="first try"',
  catching: (call, then) => `try:\n    await ${call}\nexcept Exception as e:\n    ${then}`,
  summary:
    'return [e.name, [[t["code"], t["output"], t["error"] and t["error"].name] for t in e.history], e.usage["turns"]]',
  giveUp: 'raise TypeError("no way")',
  tailCalls: ["return invoke()", "return await invoke()", "if True:\n    return 0 if False else await invoke()"],
  otherCalls: [
    "return len(await invoke())",
    "return len([await invoke()])",
    "async def ask():\n    return await invoke()\nreturn len(await ask())",
    "ask = invoke\nasync def invoke():\n    return len(await ask())\nreturn await invoke()",
  ],
  nested: "return invoke(text=await invoke())",
};

const typeShown = ({ messages }) => /<returns>\n(.*)\n/.exec(messages[1].content)?.[1];
const typesAt = (model, depth) => model.requests.filter((one) => one.depth === depth && !one.turn).map(typeShown);

export function testFirstJournal(name, makeRepl) {
  test(`a ${name} journal whose delegate was told no type replays, and resumes under today's rules`, async () => {
    const path = fileURLToPath(new URL(`../trace/fixtures/delegation/${name}.jsonl`, import.meta.url));
    const options = { repl: makeRepl(), returns: Number };
    expect(await replayed(path, inputs(), options)).toBe(2);

    // The first delegate has yet to reply.
    const cut = cutBefore(path, "query", -2);
    const model = scripted(['return "two"', "return await invoke({})", "return 3"]);
    expect(await resumed(cut, inputs(), { ...options, model })).toBe(3);
    expect(typesAt(model, 2)).toEqual([undefined, "number"]);
    expect(await replayed(cut, inputs(), options)).toBe(3);
  });
}

export function childrenSuite(makeRepl, code) {
  const repl = makeRepl();
  const STEP = 'print("step")';
  const step = [STEP, "step\n", null];
  const noCode = (name) => ["", "", name];
  const failures = {
    TypeError: { replies: [STEP, code.giveUp], history: [step, [code.giveUp, "", "TypeError"]] },
    IterationLimitError: { replies: [STEP], history: [step], hooks: [iterationLimit({ max: 1, minDepth: 2 })] },
    NoProgressError: {
      replies: [STEP, "", ""],
      history: [step, noCode("SyntaxError"), noCode("NoProgressError")],
      protocol: codeOnly({ maxEmptyReplies: 2 }),
    },
    ReturnTypeError: {
      replies: [STEP, `${STEP}\nreturn "x"`],
      history: [step, [`${STEP}\nreturn "x"`, "", "ReturnTypeError"]],
      maxReturnFailures: 0,
    },
    ServerError: { replies: [STEP, new ServerError("down")], history: [step], retry: { retries: 1, waitMs: 0 } },
  };

  test.each(Object.keys(failures))("a child's %s has its turns and usage, in a replay too", async (name) => {
    const { replies, history, ...options } = failures[name];
    const model = byDepth(code.catching(code.child(code.typed), code.summary), replies);
    const { path, value } = await recorded(model, {}, { repl, ...options });
    expect(value).toEqual([name, history, history.length]);
    expect(await replayed(path, {}, { repl, ...options })).toEqual(value);
  });

  test("a list of allowed properties does not hide the history", async () => {
    const model = byDepth(code.catching(code.child(), code.summary), code.giveUp);
    const value = await invoke({}, { model, repl: makeRepl({ properties: ["name"] }) });
    expect(value).toEqual(["TypeError", [[code.giveUp, "", "TypeError"]], 1]);
  });

  test("printing the error does not print the history", async () => {
    const model = byDepth([code.catching(code.child(), "print(e, [e])"), "return 0"], ['print("LONG")', code.giveUp]);
    await invoke({}, { model, repl });
    const shown = model.requests.at(-1).messages.at(-1).content;
    expect(shown).toContain("no way");
    expect(shown).not.toMatch(/LONG|history|usage/);
  });

  test("a child's key reaches hooks and is no input", async () => {
    const { hook, of } = recorder();
    await invoke({}, { model: byDepth(`return await ${code.child(code.keyed)}`, "return 1"), repl, hooks: [hook] });
    expect(of("invokeEnter")[1]).toMatchObject({ key: "first try", isAgentKey: true });
    expect(of("invokeEnter")[1].inputs).toEqual({ task: "Try" });
  });

  test.each(code.tailCalls)("delegates in a chain get the type and the mismatch: %s", async (tailCall) => {
    let transforms = 0;
    const returns = z.number().transform((n) => n * 10 + ++transforms);
    const model = byDepth(tailCall, tailCall, ['return "four"', "return 4"]);
    expect(await invoke({}, { model, repl, returns })).toBe(41);
    expect(model.requests.map(({ depth }) => depth)).toEqual([1, 2, 3, 3]);
    expect(typesAt(model, 3)).toEqual(["number"]);
  });

  test.each(code.otherCalls)("a child whose result is worked on is told no type: %s", async (call) => {
    const model = byDepth(call, 'return "x"');
    expect(await invoke({}, { model, repl, returns: Number })).toBe(1);
    expect(typesAt(model, 2)).toEqual([undefined]);
  });

  test("a child in the arguments of a tail call is told no type", async () => {
    const model = scripted([code.nested, 'return "x"', "return 1"]);
    await invoke({}, { model, repl, returns: Number });
    expect(typesAt(model, 2)).toEqual([undefined, "number"]);
  });

  test("a tail call works under a list of allowed properties", async () => {
    const model = byDepth(code.tailCalls[0], "return 1");
    await invoke({}, { model, repl: makeRepl({ properties: ["name"] }), returns: Number });
    expect(typesAt(model, 2)).toEqual(["number"]);
  });
}
