import { type Expected, hasSequence, literalOf, type Question } from "./questions.js";
import { block, type Namer, quoted, shown } from "./text.js";

/** What the module's `invoke` and its check of inputs must be able to do. */
export interface Needs {
  /** A scope to pass down, answers to count, or code that could catch a sub-invoke's fault. */
  readonly context: boolean;
  /** A turn that failed may have left sub-invokes to cancel. */
  readonly cancels: boolean;
  readonly copies: boolean;
  readonly schemas: boolean;
  readonly questions: readonly Question[];
  /** Of the root. */
  readonly same: Question["same"];
}

const list = (items: readonly string[]) => `[${items.join(", ")}]`;
export const namesText = (names: readonly string[]): string => list(names.map(quoted));

function expectedText(expected: Expected): string {
  if ("start" in expected) return `{ start: ${quoted(expected.start)}, end: ${quoted(expected.end)} }`;
  const { input } = expected;
  return literalOf(input) ?? `{ digest: ${quoted(input.digest ?? "")}, was: ${quoted(shown(input.preview, 60))} }`;
}

/** An object literal, on one line if it fits. */
export function objectText(fields: readonly string[]): string {
  const line = fields.length > 0 ? `{ ${fields.join(", ")} }` : "{}";
  return line.length <= 100 && !line.includes("\n") ? line : block("", [`${fields.join(",\n")},`]).trimStart();
}

export const sameText = (same: Question["same"]): string =>
  objectText([...same].map(([name, expected]) => `${name}: ${expectedText(expected)}`));

/** The table from which `invoke` picks a function. */
export function writeSubtasks({ questions, schemas }: Needs, names: Namer): string {
  const rows = questions.map(({ inputs, same, answers }) => {
    const run = answers.length > 1 ? `inTurn: ${list(answers.map(({ name }) => name))}` : `run: ${answers[0]?.name}`;
    const checked = answers.some(({ program }) => program.recordedEnd);
    const fields = [run, `inputs: ${namesText(inputs)}`, `same: ${sameText(same)}`];
    return `  ${objectText(schemas && checked ? [...fields, "asIs: true"] : fields).replaceAll("\n", "\n  ")},\n`;
  });
  const about = "/** What `invoke` can be asked: the names of the inputs, and the values that must be as recorded. */";
  return `${about}\nconst ${names.of("subtaskTable")} = [\n${rows.join("")}];`;
}

function isSame({ questions, same }: Needs): string {
  const all = [same, ...questions.map((question) => question.same)].flatMap((map) => [...map.values()]);
  const digests = all.some((expected) => "input" in expected && literalOf(expected.input) === undefined);
  const frames = all.some((expected) => "start" in expected);
  return block(`function isSame(expected, value${digests ? ", digests = new Map()" : ""})`, [
    digests ? "if (expected?.digest && !digests.has(value)) digests.set(value, digestOf(value));" : "",
    digests ? "if (expected?.digest) return digests.get(value) === expected.digest;" : "",
    frames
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

function findSubtask(needs: Needs): string {
  const counted = hasSequence(needs.questions);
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

function invoke({ context, cancels, copies, schemas, questions }: Needs): string {
  const counted = hasSequence(questions);
  const copied = (value: string) => (copies ? `copyOut(${value})` : value);
  const parse = 'const schema = !subtask.asIs && options.returns?.["~standard"] && options.returns;';
  const answer = (call: string) =>
    schemas
      ? [
          `const result = ${copied(`await ${call}`)};`,
          parse,
          "return schema ? await applySchema(schema, result) : result;",
        ]
      : [`return ${copied(`await ${call}`)};`];
  const head = `/** Stands in for the REPL's own: it calls the function that the model wrote for the same question. */\nasync function invoke(inputs${context || schemas ? ", options = {}" : ""})`;
  if (!context)
    return block(head, ["const subtask = findSubtask(inputs, inputs);", ...answer(`subtask.run(${copied("inputs")})`)]);
  const attempt = block("try", [
    `const subtask = findSubtask(inputs, values${counted ? ", run.asked" : ""});`,
    ...answer("currentRun.run({ ...run, scope }, subtask.run, values)"),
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

/** The helpers whose text depends on the run. */
export function dispatchHelpers(needs: Needs): Record<string, string> {
  const asked = hasSequence(needs.questions) ? ", asked: new Map()" : "";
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
