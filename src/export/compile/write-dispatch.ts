import { type DispatchRule, hasSequence, type InputConstraints, literalOf } from "./dispatch-rules.js";
import { block, type NameAllocator, namesOf, oneLine, quoted } from "./text.js";
import type { WorkflowFacts } from "./write-header.js";

/** The features that the generated `invoke` and input check need. Unneeded ones are left out of the module. */
interface RuntimeNeeds {
  /** Whether to keep state for each run: to pass a scope down, count calls, or end the run past a `catch`. */
  readonly context: boolean;
  /** A turn that failed may have left sub-invokes to cancel. */
  readonly cancels: boolean;
  readonly copies: boolean;
  /** Whether `invoke` leaves the copying to its callers. */
  readonly shares: boolean;
  readonly schemas: boolean;
  readonly rules: readonly DispatchRule[];
  /** The constraints on the root's inputs. */
  readonly constraints: InputConstraints;
}

const list = (items: readonly string[]) => `[${items.join(", ")}]`;
const namesText = (names: readonly string[]): string => list(names.map(quoted));

/** An object literal, on one line if it fits. */
function objectText(fields: readonly string[]): string {
  const line = fields.length > 0 ? `{ ${fields.join(", ")} }` : "{}";
  return line.length <= 100 && !line.includes("\n") ? line : block("", [`${fields.join(",\n")},`]).trimStart();
}

function constraintsText(constraints: InputConstraints): string {
  const fields = [...constraints].map(([name, expected]) => {
    if ("start" in expected) return `${name}: { start: ${quoted(expected.start)}, end: ${quoted(expected.end)} }`;
    const { digest = "", preview } = expected.input;
    const byDigest = `{ digest: ${quoted(digest)}, was: ${quoted(oneLine(preview, 60))} }`;
    return `${name}: ${literalOf(expected.input) ?? byDigest}`;
  });
  return objectText(fields);
}

/** Writes the default export, which checks the inputs and calls the root's function. */
export function writeEntry(facts: WorkflowFacts, needs: RuntimeNeeds, names: NameAllocator): string {
  const { root, needed, transformed } = facts;
  const { inputs } = root.invoke;
  const unused = namesOf(inputs).filter((name) => !needed.includes(name) && !needs.constraints.has(name));
  const fields = [
    needed.length > 0 ? `needed: ${namesText(needed)}` : "",
    needs.constraints.size > 0 ? `same: ${constraintsText(needs.constraints)}` : "",
    unused.length > 0 ? `unused: ${namesText(unused)}` : "",
  ];
  const scope = inputs.filter((input) => input.scope).map(({ name }) => `${name}: inputs.${name}`);
  const call = `${root.fn.name}(${needs.copies ? `${names.of("markGiven")}(inputs)` : "inputs"})`;
  const run = needs.context ? `${names.of("startRun")}(${objectText(scope)}, () => ${call})` : call;
  const noSchema = () =>
    `throw new ${names.of("WorkflowError")}("Pass the run's schema too: workflow(inputs, { returns }).");`;
  const parameters = `inputs = {}${transformed ? ", { returns } = {}" : ""}`;
  return block(`export default async function ${names.fresh("workflow")}(${parameters})`, [
    `${names.of("checkInputs")}(inputs, ${objectText(fields.filter(Boolean))});`,
    transformed ? `if (!returns) ${noSchema()}` : "",
    transformed ? `return ${names.of("applySchema")}(returns, await ${run});` : `return ${run};`,
  ]);
}

/** The table from which `invoke` picks a function. */
export function writeSubtasks({ rules, schemas }: RuntimeNeeds, names: NameAllocator): string {
  const rows = rules.map(({ inputs, constraints, targets }) => {
    const run = targets.length > 1 ? `inTurn: ${list(targets.map(({ name }) => name))}` : `run: ${targets[0]?.name}`;
    const checked = targets.some(({ program }) => program.recordedEnd);
    const fields = [run, `inputs: ${namesText(inputs)}`, `same: ${constraintsText(constraints)}`];
    return `  ${objectText(schemas && checked ? [...fields, "asIs: true"] : fields).replaceAll("\n", "\n  ")},\n`;
  });
  const about = "/** What `invoke` can be asked: the names of the inputs, and the values that must be as recorded. */";
  return `${about}\nconst ${names.of("subtaskTable")} = [\n${rows.join("")}];`;
}

function isSame({ rules, constraints }: RuntimeNeeds): string {
  const all = [constraints, ...rules.map((rule) => rule.constraints)].flatMap((map) => [...map.values()]);
  const digests = all.some((expected) => "input" in expected && literalOf(expected.input) === undefined);
  const affixes = all.some((expected) => "start" in expected);
  return block(`function isSame(expected, value${digests ? ", digests = new Map()" : ""})`, [
    digests ? "if (expected?.digest && !digests.has(value)) digests.set(value, digestOf(value));" : "",
    digests ? "if (expected?.digest) return digests.get(value) === expected.digest;" : "",
    affixes
      ? block("if (expected?.start !== undefined)", [
          'return typeof value === "string" && value.startsWith(expected.start) && value.endsWith(expected.end);',
        ])
      : "",
    "return value === expected || Object.is(value, expected);",
  ]);
}

const CHECK_INPUTS = `function checkInputs(inputs, { needed = [], same = {}, unused = [] }) {
  const missing = needed.find((name) => !(name in inputs));
  if (missing) throw new WorkflowError(\`The input "\${missing}" is missing.\`);
  for (const [name, value] of Object.entries(inputs)) {
    if (Object.hasOwn(same, name) && !isSame(same[name], value)) {
      const was = same[name]?.was ?? String(same[name]);
      const advice = needed.includes(name) ? "Record a new run" : "Record a new run, or leave it out to go on";
      throw new WorkflowError(\`This code was written for one value of "\${name}" (\${was}). \${advice}.\`);
    }
    if (![...needed, ...Object.keys(same), ...unused].includes(name)) {
      throw new WorkflowError(\`The recorded run had no input "\${name}", so this code would ignore it.\`);
    }
  }
}`;

const NO_SUBTASK = `const given = Object.entries(inputs).map(([name, value]) =>
  typeof value === "string" ? \`\${name}: \${JSON.stringify(value.slice(0, 100))}\` : name,
);
throw new WorkflowError(\`No recorded sub-invoke answers { \${given.join(", ")} }, and there is no model to ask.\`);`;

function findSubtask(needs: RuntimeNeeds): string {
  const counted = hasSequence(needs.rules);
  const digests = isSame(needs).includes("digests");
  return block(`function findSubtask(inputs, values${counted ? ", asked" : ""})`, [
    "const names = Object.keys(inputs).sort().join();",
    digests ? "const digests = new Map();" : "",
    `const fits = ([name, expected]) => isSame(expected, values[name]${digests ? ", digests" : ""});`,
    "const found = subtaskTable.find((row) => row.inputs.join() === names && Object.entries(row.same).every(fits));",
    counted ? "if (found?.inTurn) asked.set(found, (asked.get(found) ?? 0) + 1);" : "",
    counted ? "const run = found?.run ?? found?.inTurn[asked.get(found) - 1];" : "",
    counted ? "if (run) return { ...found, run };" : "if (found) return found;",
    NO_SUBTASK,
  ]);
}

const WAIT_FOR_CANCELLING = `// If the turn that asked fails right away, this never starts.
const { cancellations } = run;
await new Promise((resolve) => setImmediate(resolve));
if (run.cancellations !== cancellations) return new Promise(() => {});`;

function invoke({ context, cancels, copies, shares, schemas, rules }: RuntimeNeeds): string {
  const counted = hasSequence(rules);
  const copied = (value: string) => (copies && !shares ? `copyOut(${value})` : value);
  const parse = 'const schema = !subtask.asIs && options.returns?.["~standard"] && options.returns;';
  const returnResult = (call: string) =>
    schemas
      ? [
          `const result = ${copied(`await ${call}`)};`,
          parse,
          "return schema ? await applySchema(schema, result) : result;",
        ]
      : [`return ${copied(`await ${call}`)};`];
  const head = `/** Stands in for the REPL's own: it calls the function that the model wrote for the same question. */\nasync function invoke(inputs${context || schemas ? ", options = {}" : ""})`;
  if (!context)
    return block(head, [
      "const subtask = findSubtask(inputs, inputs);",
      ...returnResult(`subtask.run(${copied("inputs")})`),
    ]);
  const attempt = block("try", [
    `const subtask = findSubtask(inputs, values${counted ? ", run.asked" : ""});`,
    ...returnResult("currentRun.run({ ...run, scope }, subtask.run, values)"),
  ]);
  const otherwise = block("catch (error)", [
    "if (finalErrors.delete(error)) throw error;",
    "// A model would have mended this. No catch block may take it for an answer, so it ends the workflow.",
    "run.stop(error);",
    "return new Promise(() => {});",
  ]);
  return block(head, [
    "const run = currentRun.getStore();",
    'if (!run) throw new WorkflowError("The workflow has ended, so it can start no sub-invoke.");',
    `const scope = { ...run.scope, ...${copied("options.scope")} };`,
    `const values = { ...scope, ...${copied("inputs")} };`,
    cancels ? WAIT_FOR_CANCELLING : "",
    `${attempt} ${otherwise}`,
  ]);
}

/** The runtime helpers whose source depends on the recorded run. */
export function dispatchHelpers(needs: RuntimeNeeds): Record<string, string> {
  const asked = hasSequence(needs.rules) ? ", asked: new Map()" : "";
  return {
    checkInputs: CHECK_INPUTS,
    invoke: invoke(needs),
    findSubtask: findSubtask(needs),
    isSame: isSame(needs),
    startRun: block("function startRun(scope, work)", [
      `return new Promise((resolve, stop) => currentRun.run({ scope, stop${asked} }, work).then(resolve, stop));`,
    ]),
    cancelInvokes: block("function cancelInvokes()", [
      "const run = currentRun.getStore();",
      "run.cancellations = (run.cancellations ?? 0) + 1;",
    ]),
    currentRun: "const currentRun = new AsyncLocalStorage();",
    subtaskTable: "",
  };
}
