import type { Repl } from "../../core/repl.js";
import { lazyImport } from "../../values/lazy-import.js";
import { lazySession } from "../lazy-session.js";
import { grantsFiles } from "../policy/files.js";
import { type ReplOptions, replSettings } from "../settings.js";
import { locatePyodide } from "./locate.js";
import { describePython } from "./prompt.js";

const KEYWORDS = `False None True and as assert async await break class continue def del elif else except finally for from
  global if import in is lambda nonlocal not or pass raise return try while with yield`;
const OURS = "_ print __builtins__ __debug__ __jaz__ __name__ __step__";

/** An input may shadow a built-in such as `input` or `id`, as any Python variable may, but it cannot hold a `$`. */
class ReservedNames extends Set<string> {
  override has(name: string): boolean {
    return super.has(name) || name.includes("$");
  }
}

const engine = lazyImport(() => import("./session.js"));

/** Runs agent code in CPython, on the optional package `pyodide`. Only for code that you would run yourself. */
export function pythonRepl(options: ReplOptions = {}): Repl {
  const settings = replSettings("pythonRepl", options);
  locatePyodide();
  return {
    language: "Python",
    fences: ["python", "py", "python3", "ipython"],
    reserved: new ReservedNames(`${KEYWORDS} ${OURS}${grantsFiles(settings) ? " fs open" : ""}`.split(/\s+/)),
    hides: settings.properties && ((property) => !settings.properties?.allows(property)),
    describe: (features) => describePython(settings, features),
    check: async (text) => (await engine()).checkCell(text),
    open(start) {
      // Python takes seconds to start, which it can do while the model writes. `check` reports a failure.
      engine()
        .then(({ warmUp }) => warmUp())
        .catch(() => {});
      return lazySession(async () => (await engine()).openSession(settings, start));
    },
  };
}
