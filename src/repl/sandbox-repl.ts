import type { Repl } from "../core/repl.js";
import { lazyImport } from "../values/lazy-import.js";
import { checkNumber } from "../values/options.js";
import { javaScriptRepl } from "./cell/javascript.js";
import { lazySession } from "./lazy-session.js";
import { type ReplOptions, replSettings } from "./settings.js";

export interface SandboxOptions extends ReplOptions {
  /** The most memory that one invoke's code may hold. Default: 256. */
  memoryMb?: number;
}

const VALUES =
  "Objects that you were given are live: your changes to them are real. Data that you make is copied when you " +
  "return it, pass it or store it in one of them; your functions stay callable, closures included.";

const engine = lazyImport(async () => {
  const [{ openSession }, pool] = await Promise.all([
    import("./sandbox/session.js"),
    import("./quickjs/boot.js").then((boot) => boot.makePool()),
  ]);
  return { openSession, pool };
});

/** Runs agent code in QuickJS, compiled to WebAssembly. It reaches what it was handed and nothing else. */
export function sandboxRepl(options: SandboxOptions = {}): Repl {
  const settings = replSettings("sandboxRepl", options, ["memoryMb"]);
  const { memoryMb = 256 } = options;
  checkNumber("memoryMb", memoryMb, { min: 4, max: 2000 });
  const memoryBytes = Math.round(memoryMb * 2 ** 20);
  return {
    ...javaScriptRepl(settings, VALUES, true),
    open(start) {
      // It loads while the model writes. A failure is reported by the first cell.
      engine().catch(() => {});
      return lazySession(async () => {
        const { openSession, pool } = await engine();
        return openSession({ pool, settings, memoryBytes }, start);
      });
    },
  };
}
