import { invoke } from "jaz-ts";
import { iterationLimit, recursionLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { compiled, faithful, load, refusalOf, tree } from "./compile-support.js";
import { gate, never } from "./support.js";

const SUM = "return rows.reduce((a, b) => a + b, 0)";
const lists = () => ({ lists: { north: [1, 2], south: [3], west: [4, 5] } });
const fanOut = (inputs) => `return Promise.all(Object.entries(lists).map(([region, rows]) => invoke(${inputs})))`;
const functionsIn = (source) => source.match(/^\/\/ .*sub-invokes? ran this/gm).length;

test("children that ran the same code become one function, which serves any number of them", async () => {
  const child = (prompt) => (prompt.includes("[3]") ? ["print(rows)", `// Add them\n${SUM};`] : SUM);
  const { source, workflow } = await faithful(tree(fanOut("{ task: 'Add up the rows', rows }"), child), lists);
  expect(functionsIn(source)).toBe(1);
  expect(source).toContain("async function addUpRows({ rows })");
  expect(await workflow({ lists: { a: [7], b: [], c: [1, 1], d: [2] } })).toEqual([7, 0, 2, 2]);
});

test.each(["{ task: `Add up the rows of ${region}, please`, rows }", "{ task: 'Add up', region, rows }"])(
  "a label that made no difference to the code may be new: %s",
  async (inputs) => {
    const { workflow, header } = await faithful(tree(fanOut(inputs), SUM), lists);
    expect(await workflow({ lists: { east: [7, 1] } })).toEqual([8]);
    expect(header).toContain("was written alike for different values");
  },
);

test("an instruction that was the same for all is not stretched to another", async () => {
  const model = tree("return Promise.all(xs.map((x) => invoke({ task: `Multiply x by ${k}`, x })))", "return x * 3");
  const { workflow } = await faithful(model, () => ({ xs: [1, 2], k: 3 }));
  expect(await workflow({ xs: [5], k: 3 })).toEqual([15]);
  await expect(workflow({ xs: [5], k: 4 })).rejects.toThrow(
    'No recorded sub-invoke answers { task: "Multiply x by 4", x }',
  );
});

test.each([
  ["a bare answer", (label) => `return "${label}"`],
  ["an answer with an id", (label) => `return { id, label: "${label}" }`],
  ["an answer after a look", (label) => ["const t = text.trim(); print(t)", `const label = "${label}"; return label`]],
])("a judgement is given for its own text, in any order, and for no other: %s", async (_, reply) => {
  const root = "return Promise.all(items.map(({ id, text }) => invoke({ task: 'Label it', id, text })))";
  const items = ["good one", "bad one", "good too"].map((text, id) => ({ id, text }));
  const model = tree(root, (prompt) => reply(prompt.includes("bad one") ? "negative" : "positive"));
  const { workflow, header, live } = await faithful(model, () => ({ items }));
  expect(await workflow({ items: items.toReversed() })).toEqual(live.value.toReversed());
  await expect(workflow({ items: [{ id: 0, text: "good grief" }] })).rejects.toThrow("No recorded sub-invoke");
  expect(header).toMatch(/Hard-coded.*"positive".*"negative"/);
});

test("different code for one question serves only the inputs that it was written for", async () => {
  const child = (prompt) => (prompt.includes("[3]") ? "return rows[0]" : SUM);
  const { workflow, header } = await faithful(tree(fanOut("{ task: 'Add up', rows }"), child), lists);
  expect(await workflow({ lists: { a: [4, 5], b: [3] } })).toEqual([9, 3]);
  await expect(workflow({ lists: { a: [8, 9] } })).rejects.toThrow("No recorded sub-invoke");
  expect(header).toContain("serves only its recorded inputs");
});

test("a function serves any data once that is removed from its entry in subtaskTable", async () => {
  const child = (prompt) => (prompt.includes("[3]") ? "return rows[0]" : SUM);
  const { source } = await faithful(tree(fanOut("{ task: 'Add up', rows }"), child), lists);
  const edited = load(source.replace(/, rows: \{ digest: [^}]*"\[1, 2\]" \}/, ""));
  expect(await edited({ lists: { a: [8, 9] } })).toEqual([17]);
});

test("one question that was answered in several ways is answered so again, in each call of the workflow", async () => {
  let asked = 0;
  const root = "const all = []; while (all.length < n) all.push(await invoke({ task: 'Pick one' })); return all";
  const { workflow } = await faithful(
    tree(root, () => `return ${[1, 2, 1][asked++]}`),
    () => ({ n: 3 }),
  );
  expect(await Promise.all([workflow({ n: 2 }), workflow({ n: 3 })])).toEqual([
    [1, 2],
    [1, 2, 1],
  ]);
  await expect(workflow({ n: 4 })).rejects.toThrow("No recorded sub-invoke");
});

test("a recursion goes as deep as the new inputs need", async () => {
  const halves = "[rows.slice(0, rows.length >> 1), rows.slice(rows.length >> 1)]";
  const code = `if (rows.length === 1) return rows[0]\nconst [a, b] = await Promise.all(${halves}.map((rows) => invoke({ task, rows })))\nreturn a + b`;
  const { workflow } = await faithful(tree(code, code), () => ({ task: "Add up", rows: [1, 2, 3] }));
  expect(await workflow({ task: "Add up", rows: Array.from({ length: 100 }, (_, n) => n) })).toBe(4950);
});

test("the scope reaches every depth, and the agent's functions go along", async () => {
  const root =
    "const ask = (n) => invoke({ task: 'Scale', n })\nreturn invoke({ task: 'Go on', ask }, { scope: { extra: x } })";
  const model = tree(root, (_, depth) => (depth === 2 ? "return await ask(2)" : "return n * rate + extra"));
  const { workflow } = await faithful(model, () => ({ x: 1 }), { scope: { rate: 10 } });
  expect(await workflow({ x: 5, rate: 100 })).toBe(205);
  await expect(workflow({ x: 5 })).rejects.toThrow('The input "rate" is missing');
});

test("a child changes its own copy of the agent's data, and the real thing of the host's", async () => {
  const root =
    "const mine = [{ n: 1 }, rows[0]]\nconst got = await invoke({ task: 'Bump', list: mine })\nreturn [mine, got, got[1] === rows[0]]";
  const child = "for (const row of list) row.n++\nlist.push(0)\nreturn list";
  await faithful(tree(root, child), () => ({ rows: [{ n: 5 }] }));
});

test("a child's own throw can be caught, but no catch hides a question that has no answer, nor a fault", async () => {
  const root = "try { return await invoke({ task, x }) } catch (error) { return error.message }";
  const child = "if (x.n < 0) throw new Error('negative')\nreturn x.n";
  const { workflow } = await faithful(tree(root, child), () => ({ task: "Read", x: { n: -1 } }));
  expect(await workflow({ task: "Read", x: { n: 1 } })).toBe(1);
  await expect(workflow({ task: "Write", x: { n: 1 } })).rejects.toThrow("No recorded sub-invoke");
  await expect(workflow({ task: "Read", x: null })).rejects.toThrow(TypeError);
});

test("a child that a limit ended fails again, and its second try succeeds again", async () => {
  let tries = 0;
  const model = scripted(({ depth, turn }) => {
    if (depth === 1)
      return ["const a = await invoke({ task: 'Add', rows })", "return invoke({ task: 'Add', rows })"][turn];
    return tries++ === 0 ? "print(rows)" : SUM;
  });
  const { workflow } = await faithful(model, () => ({ rows: [1, 2] }), {
    hooks: [iterationLimit({ max: 1, minDepth: 2 })],
  });
  await expect(workflow({ rows: [5] })).rejects.toThrow("turn 0 did not fail");
});

test("children that were cancelled by a sibling's failure fail with it", async () => {
  const root = ["await Promise.all([1, 2].map((n) => invoke({ task: 'Try', n })))", "return 'gave up'"];
  const model = scripted(({ depth, turn, messages }) => {
    if (depth === 1) return root[turn];
    return /\b2\b/.test(messages[1].content) ? "throw new RangeError('no')" : never();
  });
  await faithful(model);
});

test.each(["", "async "])("children that a failing turn had only just started do not run: %s", async (kind) => {
  const start = (task, list) =>
    `await Promise.all(${list}.map(${kind}(n) => invoke({ task: "${task}", out, n: n.toFixed() })))`;
  const root = [start("Note", "rows"), `${start("Keep", "rows.filter(Boolean)")}; return out`];
  const model = scripted(({ depth, turn, messages }) => {
    if (depth === 1) return root[turn];
    return messages[1].content.includes("Note") ? never() : "return out.push(n)";
  });
  await faithful(model, () => ({ rows: [1, null], out: [] }));
});

test("an invoke that was withheld or misused is left out", async () => {
  await faithful(["const a = await invoke({ task: 'x' })", "return 1"], undefined, {
    hooks: [recursionLimit({ maxDepth: 1 })],
  });
  await faithful(tree(["return Promise.all([1].map((n) => invoke('x')))", "return invoke({ n: 1 })"], "return n"));
});

test("a schema that was handed down transforms a child's result", async () => {
  const returns = z.string().transform(Number);
  const model = tree("return 1 + (await invoke({ x }, { returns: shape }))", "return String(x)");
  const { workflow } = await faithful(model, () => ({ x: 1, shape: returns }));
  expect(await workflow({ x: 5, shape: returns })).toBe(6);
});

test("what a host function starts is its own business, and the header says so", async () => {
  const { source, header, workflow } = await compiled(tree("return ask(1)", "return n + 1"), {
    ask: (n) => invoke({ n }),
  });
  expect(source).not.toContain("n + 1");
  expect(header).toContain("started invokes of its own");
  expect(await workflow({ ask: (n) => n * 7 })).toBe(7);
});

test("children that cannot be told apart or repeated are refused", async () => {
  // A scripted model is so quick that the first child could win before the second has begun.
  const race = tree(
    "return Promise.race([1, 2].map((n) => invoke({ n, open, opened })))",
    "if (n === 2) open(); await opened; return n",
  );
  expect(await refusalOf(race, gate())).toContain("raced sub-invokes");
  expect(await refusalOf(tree("invoke({ n: 1 }); return 0", "return n"))).toContain("did not await");
  const { opened, open } = gate();
  const cut = tree(
    ["await Promise.all([invoke({ open, never }), opened.then(() => null.x)])", "return 0"],
    "open(); await never()",
  );
  expect(await refusalOf(cut, { open, opened, never })).toContain("stopped in the middle of a turn");
  const big = tree(
    "return Promise.all(parts.map((part) => invoke({ part })))",
    (prompt) => `return ${prompt.includes("7, 7")}`,
  );
  expect(await refusalOf(big, { parts: [7, 8].map((n) => Array(30_000).fill(n)) })).toContain("too large or not plain");
  const adds = {
    name: "adds",
    invokeEnter: ({ depth, inputs }) => (depth > 1 ? { inputs: { ...inputs, k: 2 } } : undefined),
  };
  expect(await refusalOf(tree("return invoke({ n: 1 })", "return n * k"), {}, { hooks: [adds] })).toContain(
    "changed by a hook",
  );
});

test("a child's error has no history or usage in a workflow", async () => {
  const model = tree(
    "try { await invoke({ n }) } catch (error) { return [n, typeof error.history, typeof error.usage] }",
    "throw new Error('No ' + n)",
  );
  const { live, workflow } = await compiled(model, { n: 1 });
  expect(live.value).toEqual([1, "object", "object"]);
  expect(await workflow({ n: 1 })).toEqual([1, "undefined", "undefined"]);
});
