import fc from "fast-check";
import { tool } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { compileWorkflow } from "jaz-ts/trace";
import { expect, test } from "vitest";
import { load, outcomeOf, traced, tree } from "../trace/compile-support.js";

const RUNS = 40;
const SEED = 6;

const filled = (template, ...holes) => fc.tuple(...holes).map((parts) => template(...parts));
const name = fc.constantFrom("a", "b", "c");

const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom(
      "1",
      "2",
      "n",
      "rows.length",
      "a",
      "b",
      "c",
      "list.length",
      "twice(n)",
      "(typeof _ === 'number' ? _ : 0)",
    ),
    filled((x, y) => `(${x} + ${y})`, tie("value"), tie("value")),
    filled((x) => `(await note(${x}))`, tie("value")),
    filled((x) => `(await invoke({ task: "Triple x", x: ${x} }))`, tie("value")),
    fc.constant('(await invoke({ task: "Drain the list", list }))'),
    fc.constant('(await Promise.all(rows.map((x) => invoke({ task: "Triple x", x })))).reduce((s, x) => s + x, 0)'),
  ),
}));

const simple = fc.oneof(
  filled((x, v) => `${x} = ${v}`, name, value),
  filled((x, v) => `${x} += ${v}`, name, value),
  filled((v) => `list.push(${v})`, value),
  filled((v) => `console.log(${v})`, value),
  filled((v) => `seen.push(${v})`, value),
  fc.constantFrom("keep(list)", "rows.pop()", "note(7)"),
);

const statement = fc.oneof(
  { weight: 4, arbitrary: simple },
  {
    weight: 4,
    arbitrary: filled((kind, x, v) => `${kind} ${x} = ${v}`, fc.constantFrom("const", "let", "var"), name, value),
  },
  filled((x, v) => `const { p: ${x}, q: d } = { p: ${v}, q: 0 }`, name, value),
  filled((x) => `function twice(x) { return x + x + (typeof ${x} === "number" ? ${x} : 0) }`, name),
  filled((v) => `const list = [${v}]`, value),
  filled((s) => `for (const row of [...rows]) { if (row > 6) row.x.y; ${s} }`, simple),
  filled((v, s) => `if (${v} > 3) ${s}`, value, simple),
  filled((s) => `try { ${s}; null.x } catch { seen.push(0) }`, simple),
  filled((v) => `if (${v} > 9) return [-1]`, value),
  filled((v) => `return String(${v})`, value),
  filled((v) => `void 0, ${v}`, value),
  fc.constantFrom("rows.x.y", "missing()", "await fail()", "// a comment", "const = 1"),
);

const START = "let a = 0, b = n; const list = []; const twice = (x) => 2 * x";
const END = "return [a, b, typeof c === 'number' ? c : 0, list.length, twice(1)]";
const turn = filled(
  (lines, end) => lines.join(end),
  fc.array(statement, { minLength: 1, maxLength: 4 }),
  fc.constantFrom("\n", ";\n"),
);
const data = fc.record({ n: fc.nat(5), rows: fc.array(fc.nat(8), { maxLength: 3 }) });

function inputsFor({ n, rows }) {
  const seen = [];
  const note = tool({ description: "Notes", run: (x) => seen.push(x) && x });
  const fail = () => Promise.reject(new Error("down"));
  return { n, rows: [...rows], seen, note, fail, keep: (list) => void seen.push(list) };
}

const child = (prompt) =>
  prompt.includes("Triple") ? ["const y = x * 3; y.x.y", "return y"] : "return list.splice(0).length";
const repls = fc.constantFrom(sandboxRepl(), sandboxRepl(), nativeRepl());
// A tool that is not awaited runs a little later under hooks, so only what was done is compared, not its order.
const effectsOn = ({ seen, rows }) => [seen.map((entry) => JSON.stringify(entry)).sort(), rows];

test("a workflow does what its run did, and on new inputs what the same replies would, or throws", async () => {
  const counts = { compiled: 0, computedAnew: 0 };
  const property = async (turns, repl, first, second) => {
    const run = async (given) => {
      const inputs = inputsFor(given);
      return { inputs, ...(await traced(tree([START, ...turns, END], child), inputs, { repl, returns: "number[]" })) };
    };
    const recorded = await run(first);
    fc.pre("value" in recorded.live);
    const { value: source, error } = await outcomeOf(compileWorkflow(recorded.trace));
    if (error) return void expect(error).toMatch(/^CompileError/);
    counts.compiled++;
    const workflow = load(source);
    const again = inputsFor(first);
    expect([await outcomeOf(workflow(again)), effectsOn(again)], source).toEqual([
      recorded.live,
      effectsOn(recorded.inputs),
    ]);

    const fresh = inputsFor(second);
    const result = await outcomeOf(workflow(fresh));
    // A return that the run never reached may have the wrong type, which nothing checks.
    if (!Array.isArray(result.value)) return;
    counts.computedAnew++;
    const live = await run(second);
    expect([result, effectsOn(fresh)], source).toEqual([live.live, effectsOn(live.inputs)]);
  };
  await fc.assert(fc.asyncProperty(fc.array(turn, { maxLength: 4 }), repls, data, data, property), {
    seed: SEED,
    numRuns: RUNS,
  });
  expect(counts.compiled).toBeGreaterThan(0.9 * RUNS);
  expect(counts.computedAnew).toBeGreaterThan(0.3 * RUNS);
}, 240_000);
