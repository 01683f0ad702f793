import type { Repl, ReplFeatures } from "../../core/repl.js";
import { lazyImport } from "../../values/lazy-import.js";
import { formatPatterns } from "../policy/allow-list.js";
import { grantsFiles } from "../policy/files.js";
import { hiddenBy } from "../policy/hidden.js";
import { importable } from "../policy/imports.js";
import { FAILED_CHILD, policySection, timeSection } from "../prompt.js";
import type { ReplSettings } from "../settings.js";

const KEYWORDS = `await break case catch class const continue debugger default delete do else enum export extends false
  finally for function if implements import in instanceof interface let new null package private protected public return
  static super switch this throw true try typeof var void while with yield arguments eval`;

export const STANDARD_GLOBALS: readonly string[] = `AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array
  Boolean DataView Date DOMException Error EvalError FinalizationRegistry Float32Array Float64Array Function Infinity
  Int16Array Int32Array Int8Array Intl Iterator JSON Map Math NaN Number Object Promise Proxy RangeError ReferenceError
  Reflect RegExp Set SharedArrayBuffer String Symbol SyntaxError TextDecoder TextEncoder TypeError Uint16Array Uint32Array
  Uint8Array Uint8ClampedArray URIError URL URLSearchParams WeakMap WeakRef WeakSet atob btoa crypto decodeURI
  decodeURIComponent encodeURI encodeURIComponent escape isFinite isNaN parseFloat parseInt performance queueMicrotask
  structuredClone undefined unescape`.split(/\s+/);

const REPL_NAMES = `$jaz $vars $task $in _ globalThis console print setTimeout clearTimeout setInterval clearInterval setImmediate
  clearImmediate`;

const REPL_PROMPT =
  "Top-level await works, and top-level declarations last between replies, also after an error. Use console.log to see a value; long " +
  "output is cut, so print samples of big data.";

const FINISH_PROMPT = "To finish, deliver the result itself with a top-level `return value`.";
const GIVE_UP_PROMPT = ' If the task cannot be done, `throw new Error("why")` at top level.';

// The example is concrete because, shown `{ task, ...inputs }`, small models delegate their whole task. Unless the
// conditions come first, they take it for the way to call any function.
const INVOKE_PROMPT =
  "Call the functions that you are given directly. Only to hand over when your context is nearly full, for a part " +
  "that needs judgement on more than you can read, or if you are asked for sub-invokes, " +
  '`await invoke({ task: "Name the topic", text: part }, { returns: "string" })` gives the result of a fresh model ' +
  "with a REPL like yours. It sees only the data and functions that you pass. `returns` is optional: a type in a " +
  "string. Promise.all runs several at once.";

const HISTORY_PROMPT = "`__history__[turn]` is { reply, code, output, error } for each turn from 0, uncut.";

const FILES_PROMPT =
  "`fs` has readFile (text), readBytes, writeFile, appendFile, readdir, stat, exists, mkdir and unlink, like Node's but synchronous.";

const loadParser = lazyImport(() => import("./parse.js"));
const loadReview = lazyImport(() => import("../review/javascript.js"));

/** Names the globals of Node that models reach for, except those that the agent has as variables. */
function missingGlobalsSentence(variableNames: readonly string[]): string {
  const missing = ["fetch", "process", "require"].filter((name) => !variableNames.includes(name));
  return missing.length > 0 ? `There is no ${missing.join(", ").replace(/, (?=\w+$)/, " or ")}. ` : "";
}

function describe(settings: ReplSettings, features: ReplFeatures, values: string) {
  const { recursion, history, variableNames = [], markWording } = features;
  const imports = importable(settings);
  const modules = imports.patterns.length > 0 ? `You may import: ${formatPatterns(imports)}.` : "No imports.";
  const sections = {
    repl: REPL_PROMPT,
    values,
    finish: FINISH_PROMPT + (settings.allowThrow ? GIVE_UP_PROMPT : ""),
    time: timeSection(settings, "//"),
    policy: policySection(settings, missingGlobalsSentence(variableNames) + modules, FILES_PROMPT),
    invoke: recursion ? INVOKE_PROMPT + (history ? FAILED_CHILD : "") : "",
    history: history ? HISTORY_PROMPT : "",
  };
  markWording?.(sections);
  return sections;
}

/** A TypeScript REPL without its engine. `values` tells the model how objects cross to and from the host. */
export function javaScriptRepl(settings: ReplSettings, values: string, copiesData: boolean): Omit<Repl, "open"> {
  const words = `${KEYWORDS} ${REPL_NAMES}${grantsFiles(settings) ? " fs" : ""}`.split(/\s+/);
  const reserved = new Set([...words, ...STANDARD_GLOBALS]);
  return {
    language: "TypeScript",
    fences: ["ts", "typescript", "js", "javascript", "mjs", "tsx", "jsx", "node"],
    reserved,
    hides: hiddenBy(settings.properties),
    capabilities: {
      copiesData,
      hidesProperties: settings.properties !== undefined,
      imports: settings.imports.patterns,
      ...(settings.modules && { modules: settings.modules.names }),
      files: grantsFiles(settings),
    },
    describe: (features) => describe(settings, features, values),
    check: async (text) => (await loadParser()).checkCell(text),
    review: async (code, context) => (await loadReview()).reviewCell(code, context, { settings, reserved }),
  };
}
