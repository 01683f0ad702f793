import type { Repl } from "../../core/repl.js";
import { checkNotBundled } from "../../values/bundling.js";
import { UsageError } from "../../values/errors.js";
import { lazyImport } from "../../values/lazy-import.js";
import { once } from "../../values/once.js";
import { checkNumber } from "../../values/options.js";
import { lazySession } from "../lazy-session.js";
import { grantsFiles } from "../policy/files.js";
import { hiddenBy } from "../policy/hidden.js";
import { type ReplOptions, replSettings } from "../settings.js";
import { Tenant } from "../tenant.js";
import type { PythonEngine } from "./interpreter.js";
import { findInstallation, type PythonInstallation } from "./process/installation.js";
import type { PythonMemoryLimits } from "./process/memory.js";
import { describePython } from "./prompt.js";
import { locatePyodide } from "./pyodide/locate.js";

export interface PythonOptions extends ReplOptions {
  /**
   * A CPython of 3.11 or later, such as ".venv/bin/python" or "python3". Agent code then runs in a process of it, and
   * may import what is installed there. Default: Pyodide.
   */
  python?: string;
  /** With `python`: the most memory that the process of one root invoke may hold. Default: 2,048. */
  memoryMb?: number;
  /** With `python`: the most that it and the root's other REPLs may hold together. Default: 2,048, or `memoryMb`. */
  totalMemoryMb?: number;
  /** With `python`: more environment variables than the few that it inherits. `undefined` removes one. */
  env?: Readonly<Record<string, string | undefined>>;
}

const PROCESS_OPTIONS = ["memoryMb", "totalMemoryMb", "env"] as const;
const DEFAULT_MEMORY_MB = 2048;
const MEMORY_RANGE = { min: 64, max: 2 ** 24 };

const KEYWORDS = `False None True and as assert async await break class continue def del elif else except finally for
  from global if import in is lambda nonlocal not or pass raise return try while with yield`;
const OURS = "_ print __builtins__ __debug__ __jaz__ __name__ __step__";

/** An input may shadow a built-in such as `input` or `id`, as any variable may, but it cannot hold a `$`. */
class ReservedNames extends Set<string> {
  override has(name: string): boolean {
    return super.has(name) || name.includes("$");
  }
}

const loadSession = lazyImport(() => import("./session.js"));
const loadReview = lazyImport(() => import("../review/python.js"));
const loadPyodide = lazyImport(async () => (await import("./pyodide/interpreter.js")).pyodideEngine);
const loadProcesses = lazyImport(() => import("./process/engine.js"));

function pyodideLoader(options: PythonOptions): () => Promise<PythonEngine> {
  const misplaced = PROCESS_OPTIONS.find((name) => options[name] !== undefined);
  if (misplaced) throw new UsageError(`${misplaced} needs the option python, since it does not apply to Pyodide.`);
  locatePyodide();
  return loadPyodide;
}

function processLoader(installation: PythonInstallation, limits: PythonMemoryLimits): () => Promise<PythonEngine> {
  return once(async () => (await loadProcesses()).processEngine(installation, limits));
}

function memoryLimits({ memoryMb = DEFAULT_MEMORY_MB, totalMemoryMb }: PythonOptions): PythonMemoryLimits {
  checkNumber("memoryMb", memoryMb, MEMORY_RANGE);
  checkNumber("totalMemoryMb", totalMemoryMb, MEMORY_RANGE);
  const totalMb = totalMemoryMb ?? Math.max(DEFAULT_MEMORY_MB, memoryMb);
  return { memoryBytes: Math.round(memoryMb * 2 ** 20), totalBytes: Math.round(totalMb * 2 ** 20) };
}

/**
 * Runs agent code in Python: in your own installation if `python` names one, and otherwise on the optional package
 * `pyodide`. Only for code that you would run yourself.
 */
export function pythonRepl(options: PythonOptions = {}): Repl {
  checkNotBundled();
  const settings = replSettings("pythonRepl", options, ["python", ...PROCESS_OPTIONS]);
  const limits = memoryLimits(options);
  const installation = options.python === undefined ? undefined : findInstallation(options.python, options.env);
  const loadEngine = installation ? processLoader(installation, limits) : pyodideLoader(options);
  return {
    language: "Python",
    fences: ["python", "py", "python3", "ipython"],
    reserved: new ReservedNames(`${KEYWORDS} ${OURS}${grantsFiles(settings) ? " fs open" : ""}`.split(/\s+/)),
    hides: hiddenBy(settings.properties),
    describe: (features) => describePython(settings, features, installation),
    check: async (text) => (await loadSession()).checkCell(await loadEngine(), text),
    review: async (code, context) => (await loadReview()).reviewPython(await loadEngine(), code, context, settings),
    open(start) {
      const root = start.root ?? start;
      // Python starts while the model writes. `check` or the first cell reports a failure.
      const leasing = loadEngine().then((engine) => engine.lease(root));
      leasing.catch(() => {});
      const session = lazySession(async () => (await loadSession()).openSession(await leasing, settings, start));
      let isOpen = true;
      return {
        ...session,
        whenSuspended: () => Tenant.of(root).whenSuspended(),
        close() {
          session.close();
          if (isOpen) leasing.then((lease) => lease.release()).catch(() => {});
          isOpen = false;
        },
      };
    },
  };
}
