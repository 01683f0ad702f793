import { isDeepStrictEqual } from "node:util";
import type { CodeReview, ReviewContext } from "../../core/repl.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { isContainer } from "../../values/plain-data.js";
import { dataOf } from "../../values/readonly-view.js";
import type { ReplSettings } from "../settings.js";
import { changesData, filledVariables } from "./data-changes.js";
import type { CellSummary, InputWrite, StatementSummary, UncalledFunction, ValueKind } from "./summary.js";

const ENTRY_POINT = /^(?:main|run|solve|solution|handler|execute)$/;
/** A longer string is data, and not a setting. */
const MAX_SETTING_CHARS = 40;
/** Stands for inputs, the variables of earlier turns, and all else that the cell did not write out itself. */
const REAL_DATA = "";

/** Groups the variables that appear in one statement, since any of them may then hold or change the others' data. */
class DataGroups {
  readonly #parents = new Map<string, string>([[REAL_DATA, REAL_DATA]]);

  constructor(private readonly inputs: ReviewContext["inputs"]) {}

  #rootOf(name: string): string {
    const path: string[] = [];
    let at = name;
    for (; this.#parents.get(at) !== at; at = this.#parents.get(at) ?? REAL_DATA) path.push(at);
    for (const step of path) this.#parents.set(step, at);
    return at;
  }

  isReal(name: string): boolean {
    return this.#rootOf(name) === REAL_DATA;
  }

  add({ reads, writes }: StatementSummary): void {
    const read = reads.map((name) => this.#rootOf(name));
    for (const name of writes) if (!this.#parents.has(name) && !this.inputs.has(name)) this.#parents.set(name, name);
    const roots = [...read, ...writes.map((name) => this.#rootOf(name))];
    const joined = roots.includes(REAL_DATA) ? REAL_DATA : (roots[0] as string);
    for (const root of roots) this.#parents.set(root, joined);
  }
}

function isOfKind(input: unknown, kind: ValueKind): boolean {
  return kind === "list" ? Array.isArray(input) : typeof input === kind;
}

/** How the code uses an input's name. */
interface NameUsage {
  /** Whether this cell reads the real input anywhere. */
  readonly inCell: boolean;
  /** Whether an earlier statement or turn did. */
  readonly before: boolean;
  /** Whether this cell fills a variable of that name. */
  readonly isFilled: boolean;
}

/** Whether a value that owes nothing to real data is still a reasonable thing to give an input's name. */
function isReasonable(write: InputWrite, input: unknown, use: NameUsage): boolean {
  const { name, form, kind, isEmpty, literal } = write;
  // The task is an instruction, and its name is the usual one for a sub-invoke's.
  if (input === undefined || input === null || (name === "task" && typeof input === "string")) return true;
  const isSetting = "literal" in write && !isObject(literal) && String(literal).length <= MAX_SETTING_CHARS;
  // As in `page = 2` or `queue = []`, by code that knows what the input held.
  if (form !== "declaration" && (isSetting || isEmpty) && use.before) return true;
  const isPlaceholder = kind === "list" && !use.isFilled;
  // As in `let text = "low"` or `const result = { count: 0 }`, which the code goes on to change.
  const isStartValue = use.isFilled && (isSetting || (isPlainObject(literal) && !Object.values(literal).some(Boolean)));
  return form === "nested" && ((isEmpty && !isPlaceholder) || isStartValue || use.inCell || !isOfKind(input, kind));
}

/** Small models often retype a short input faithfully. */
function isFaithfulCopy(write: InputWrite, input: unknown, code: string, { properties }: ReplSettings): boolean {
  if (!("literal" in write)) return false;
  if (!isObject(input)) return write.literal === input;
  // Under a `properties` policy, the answer would tell the agent whether it had guessed a hidden value.
  if (properties || write.isEmpty || !isContainer(input) || changesData(code)) return false;
  try {
    return isDeepStrictEqual(write.literal, input);
  } catch {
    // A getter threw.
    return false;
  }
}

function refusal(name: string, input: unknown): string {
  const what = typeof input === "function" ? "a function of your own" : "a value that you made up";
  return (
    `Nothing was run: \`${name}\` is an input, which is already defined, and your code replaces it with ${what}. ` +
    `Leave that out and use the real \`${name}\`. If you meant a new variable, give it another name.`
  );
}

const copyNote = (name: string) =>
  `[You declared the input \`${name}\` again. It is now a copy, and changes to it do not reach the caller.]`;

/** A helper for later turns has parameters of its own. A function that wraps the whole program has none. */
function isWrapper({ name, parameters, isLast }: UncalledFunction, { inputs }: ReviewContext): boolean {
  const needed = parameters.join().match(/[^{},\s]+/g) ?? [];
  return name === undefined || ENTRY_POINT.test(name) || (isLast && needed.every((one) => inputs.has(one)));
}

function uncalledNote({ name, parameters, isAsync }: UncalledFunction): string {
  const advice = "write its statements at top level, without the function";
  if (name === undefined) return `[Your code ends with a function that nothing calls. To run it, ${advice}.]`;
  const call = `return ${isAsync ? "await " : ""}${name}(${parameters.join(", ")})`;
  const verb = isAsync ? "call and await" : "call";
  return `[Your code defines \`${name}\` but does not ${verb} it. To run it, write \`${call}\`.]`;
}

/** Refuses code that puts made-up data in place of an input, and notes a function that wraps code and is not called. */
export function reviewSummary(
  code: string,
  { statements, uncalled }: CellSummary,
  context: ReviewContext,
  settings: ReplSettings,
): CodeReview {
  const groups = new DataGroups(context.inputs);
  const readInCell = new Set(statements.flatMap(({ reads }) => reads));
  const readSoFar = new Set(context.mentioned);
  const filled = filledVariables(statements.length > 0 ? code : "");
  const notes = new Set<string>();
  for (const statement of statements) {
    for (const write of statement.inputWrites) {
      const { name } = write;
      const input = dataOf(context.inputs.get(name));
      if (write.reads.some((read) => groups.isReal(read))) continue;
      const use = { inCell: readInCell.has(name), before: readSoFar.has(name), isFilled: filled.has(name) };
      if (isReasonable(write, input, use)) continue;
      if (!isFaithfulCopy(write, input, code, settings)) return { problem: refusal(name, input) };
      if (isObject(input) && write.form !== "nested") notes.add(copyNote(name));
    }
    groups.add(statement);
    for (const name of statement.reads) readSoFar.add(name);
  }
  const wrapper = uncalled.findLast((fn) => isWrapper(fn, context));
  if (wrapper) notes.add(uncalledNote(wrapper));
  return { note: [...notes].join("\n") };
}
