// Finds out whether the listed modules work, before any model call is paid for.
import type { Repl } from "../../core/repl.js";
import { MemoryLimitError, ReplError, TimeLimitError } from "../../values/errors.js";
import { cached } from "../../values/once.js";
import { NO_CALLER } from "../task.js";
import { digestOf } from "./bundle.js";
import { IMPORTS_ADVICE, type ModuleList, moduleError } from "./list.js";
import { listedBundle } from "./serve.js";

/** The REPL lowers this to its `maxTimeoutMs`. */
const LONGEST_TIME = `// timeout: ${Number.MAX_SAFE_INTEGER}`;

/** By the code and the limits, since a server may make a REPL for each request. */
const trials = new Map<string, Promise<void>>();

function reasonOf(error: Error): string {
  if (error instanceof MemoryLimitError) return "it ran out of memory while loading; raise memoryMb.";
  if (error instanceof TimeLimitError) return "it ran out of time while loading; raise timeoutMs.";
  const [, global] = /^\$?([\w$]+) is not defined/.exec(error.message) ?? [];
  if (global) return `it needs the global ${global}, which the sandbox does not have. ${IMPORTS_ADVICE}`;
  return `loading it threw ${error.name}: ${error.message.replace(/\.?$/, ".")} ${IMPORTS_ADVICE}`;
}

/** Only running a module tells whether it needs Node's own, since many ask for those and do without. */
async function loadInSandbox(repl: Pick<Repl, "open">, names: readonly string[]): Promise<void> {
  const session = repl.open({ variables: {}, currentCaller: () => NO_CALLER });
  try {
    for (const [turn, name] of names.entries()) {
      const code = `${LONGEST_TIME}\nimport ${JSON.stringify(name)};\nreturn;`;
      const result = await session.exec(code, turn, NO_CALLER);
      const error = result.kind === "return" ? undefined : result.error;
      if (error) throw error instanceof ReplError ? error : moduleError(name, reasonOf(error), error);
    }
  } finally {
    session.close();
  }
}

/** Bundles the modules, and loads them into a sandbox that is then discarded. `limits` is all that could matter. */
export async function checkModules(repl: Pick<Repl, "open">, list: ModuleList, limits: object): Promise<void> {
  const bundles = await Promise.all(list.names.map((name) => listedBundle(list, name)));
  const key = digestOf(JSON.stringify([limits, list, bundles.map(({ stamp, script }) => stamp || script)]));
  try {
    await cached(trials, key, () => loadInSandbox(repl, list.names));
  } catch (error) {
    trials.delete(key);
    throw error;
  }
}
