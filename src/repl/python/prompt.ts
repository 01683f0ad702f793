import type { ReplFeatures } from "../../core/repl.js";
import { FAILED_CHILD, policySection, timeSection } from "../prompt.js";
import type { ReplSettings } from "../settings.js";
import { allowsPackage, importsSentence } from "./modules.js";
import type { PythonInstallation } from "./process/installation.js";

const PYODIDE = "This is Python 3.14.";

const REPL =
  "Top-level await works, and variables last between replies. Use print to see a value; long output is cut, so " +
  "print samples of big data.";

const VALUES =
  "Inputs and types are shown in TypeScript's notation, but in your code arrays are lists, records and Maps are " +
  "dicts, null is None and a Date is a datetime. Await a function that is async or gives a Promise. Objects that " +
  "you were given are live: your changes to them are real, and a list, dict or set that you store in them stays " +
  "shared. Anything else that you store, pass or return is copied; a dict is a record only if its keys are strings.";

const NUMPY = " When they are copied, numpy's scalars and arrays become numbers and lists.";

const PANDAS =
  " `pd.DataFrame(rows)` copies a live list fast. A DataFrame becomes a list of records, with its index unless that " +
  "is only row numbers; a Series becomes a dict, or a list if its index is 0, 1, 2…; their missing values become None.";

const FINISH = "To finish, deliver the result itself with a top-level `return value`.";
const GIVE_UP = ' If the task cannot be done, `raise RuntimeError("why")` at top level.';

const INVOKE =
  '`await invoke(task="…", name=value, returns=list[int])` hands a subtask to a fresh model with a REPL like ' +
  "yours, and gives its result. It sees only the inputs that you pass, data or functions. `returns` is optional. " +
  "`await asyncio.gather(…)` runs several at once. Each costs model calls, so use it only to hand over when your " +
  "context is nearly full, and for parts that need judgement on more than you can read.";

const HISTORY = "`__history__[turn]` is a dict of reply, code, output and error for each turn from 0, uncut.";

const FILES = "Use `open` for files; `fs` has readdir, stat, exists, mkdir and unlink.";

function packagesSentence(packages: PythonInstallation["packages"] | undefined, hasFetch: boolean): string {
  if (!packages && !hasFetch) return "There is no network, and no package such as numpy or pandas.";
  const names = (packages ?? []).map((pair) => pair.join(" ").trim());
  return names.length > 0
    ? `Installed packages include ${names.join(", ")}.`
    : "There is no package such as numpy or pandas.";
}

/** `installation` is undefined for Pyodide. No path of it is shown, so that a journal replays on another machine. */
export function describePython(
  settings: ReplSettings,
  { recursion, history, variableNames = [], markWording }: ReplFeatures,
  installation?: PythonInstallation,
) {
  const packages = installation?.packages.filter(([name]) => allowsPackage(settings.imports, name));
  const ifInstalled = (name: string, text: string) => (packages?.some(([module]) => module === name) ? text : "");
  const installed = packagesSentence(packages, variableNames.includes("fetch"));
  const modules = `${installed} ${importsSentence(settings.imports, installation !== undefined)}`;
  const sections = {
    repl: `${installation ? `This is CPython ${installation.version}.` : PYODIDE} ${REPL}`,
    values: VALUES + ifInstalled("numpy", NUMPY) + ifInstalled("pandas", PANDAS),
    finish: FINISH + (settings.allowThrow ? GIVE_UP : ""),
    time: timeSection(settings, "#"),
    policy: policySection(settings, modules, FILES),
    invoke: recursion ? INVOKE + (history ? FAILED_CHILD : "") : "",
    history: history ? HISTORY : "",
  };
  markWording?.(sections);
  return sections;
}
