// What the model is told, beside an error whose own words do not say what to write instead.
import { type Caller, type CellResult, usesLanguageV1 } from "../../core/repl.js";
import { lazyImport } from "../../values/lazy-import.js";
import { printNote } from "../outcome.js";

/** The code of a cell, and the engine's own stack trace for its error. */
interface FailedCell {
  readonly text: string;
  readonly stack: unknown;
}

const NO_NETWORK = "There is no network here: use the inputs and functions that you were given.";

/** Globals of Node, of browsers and of Python, each list with its hint. */
const MISSING_NAMES: readonly (readonly [names: string, hint: string])[] = [
  ["fetch XMLHttpRequest WebSocket EventSource axios http https", NO_NETWORK],
  ["Headers Request Response FormData", "Give a function that takes a request plain objects and strings instead."],
  ["require", "Use `import`, which works only for the modules that the instructions list."],
  ["module exports", "Nothing is exported here: deliver the result with a top-level `return`."],
  ["process Deno Bun os", "There is no process or environment here. Print with console.log, and finish with `return`."],
  ["fs path __dirname __filename", "Files can be used only if the instructions say so, and a path is a plain string."],
  ["global self", "Use globalThis."],
  ["window document navigator location DOMParser alert", "This is no browser: work on the inputs as data or text."],
  ["localStorage sessionStorage", "Use a top-level variable, which lasts between replies."],
  ["File FileReader", "Use a Blob, and its text() or bytes()."],
  ["ReadableStream WritableStream TransformStream", "Use an array, or an async generator with `for await`."],
  ["EventTarget EventEmitter Event CustomEvent", "Keep your callbacks in an array, and call them."],
  ["Worker WebAssembly Atomics MessageChannel", "Code runs in one thread here, as plain JavaScript."],
  ["util", "Use console.log or JSON.stringify to show a value."],
  ["assert", "Write `if (!condition) console.log(…)`."],
  ["sleep delay", "Write `await new Promise((resolve) => setTimeout(resolve, ms))`."],
  ["moment dayjs", "Use Temporal, Date or Intl."],
  ["True False None len range str int", "This REPL runs TypeScript, not Python."],
];

const loadCallees = lazyImport(() => import("./callees.js"));

const NOT_DEFINED = /^'?([\w$]+)'? is not defined$/;
const TOO_MANY_ARGUMENTS =
  "A call cannot take a very long array as its arguments. Use a loop, concat, or reduce as in " +
  "`list.reduce((a, b) => Math.max(a, b))`.";

/** V8 reports too many arguments as it does endless recursion, so the line that failed has to tell them apart. */
const failedAtSpread = (trace = "") => /^.*(\.\.\.|\.apply\()/.test(trace);

function hintFor({ name, message }: Error, trace: string | undefined): string | undefined {
  if (name === "ReferenceError") {
    const missing = NOT_DEFINED.exec(message)?.[1] ?? "";
    return MISSING_NAMES.find(([names]) => names.split(" ").includes(missing))?.[1];
  }
  if (name !== "RangeError") return undefined;
  if (/^too many (function )?arguments/i.test(message)) return TOO_MANY_ARGUMENTS;
  const mayBeArguments = /^Maximum call stack/.test(message) && failedAtSpread(trace);
  return mayBeArguments ? `Unless this is endless recursion: ${TOO_MANY_ARGUMENTS.replace("A", "a")}` : undefined;
}

/** QuickJS says only "not a function". Its stack begins in a built-in if the fault is in an argument instead. */
async function calleeHint(trace: string | undefined, { text, stack }: FailedCell): Promise<string | undefined> {
  const line = /^ {2}at line (\d+):/.exec(trace ?? "")?.[1];
  if (!line || !/^.*\bturn-/.test(String(stack))) return undefined;
  const callees = await (await loadCallees()).calleesAt(text, Number(line));
  const names = callees.map((source) => `\`${source}\``).join(" or ");
  return names && `${names} is not a function. Print the value that you use there, to see what it is.`;
}

/** Prints the hint for a cell's error, if there is one. `cell` is needed only for the errors of QuickJS. */
export async function printHint(caller: Caller, result: CellResult, cell?: FailedCell): Promise<void> {
  if (result.kind !== "continue" || !result.error || usesLanguageV1(caller.chance)) return;
  const { error, trace } = result;
  const hint = cell && error.message === "not a function" ? await calleeHint(trace, cell) : hintFor(error, trace);
  if (hint) printNote(caller, `[${hint}]\n`);
}
