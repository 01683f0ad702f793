import type { Repl } from "../core/repl.js";
import { yieldIfBusy } from "../core/yield-if-busy.js";
import { bundledError, checkNotBundled, IS_BUNDLED, warnOfBundle } from "../values/bundling.js";
import { UsageError } from "../values/errors.js";
import { lazyImport } from "../values/lazy-import.js";
import { once } from "../values/once.js";
import { checkNumber } from "../values/options.js";
import { RUNTIME } from "../values/runtime.js";
import { javaScriptRepl } from "./cell/javascript.js";
import { lazySession } from "./lazy-session.js";
import { moduleList } from "./modules/list.js";
import { ENGINES } from "./sandbox/engines.js";
import { type ReplOptions, replSettings } from "./settings.js";
import { Tenant } from "./tenant.js";

export interface SandboxOptions extends ReplOptions {
  /** Packages and files that agent code may import. Each sandbox loads its own copy, which has only its rights. */
  modules?: readonly string[];
  /** The most memory that one invoke's code may hold. Default: 256. */
  memoryMb?: number;
  /** The most memory that the code of a root invoke and all its sub-invokes may hold together. Default: 2,048. */
  totalMemoryMb?: number;
  /** QuickJS in WebAssembly is the stronger boundary. V8, in a child process, is much faster. Default: "quickjs". */
  engine?: "quickjs" | "v8";
  /** Where QuickJS runs. On the caller's thread, its code blocks the event loop. Default: "worker". */
  thread?: "worker" | "caller";
}

const VALUES =
  "Objects that you were given are live: your changes to them are real, and what you store in them stays shared. " +
  "Other data of yours is copied when you pass or return it; your functions stay callable, closures included.";

const loadSession = lazyImport(() => import("./sandbox/session.js"));
const loadModuleCheck = lazyImport(() => import("./modules/check.js"));
const OWN_OPTIONS = ["modules", "memoryMb", "totalMemoryMb", "engine", "thread"];
const MEGABYTE = 2 ** 20;
let hasSuggestedV8 = false;

function suggestV8(error: Error): void {
  if (hasSuggestedV8) return;
  hasSuggestedV8 = true;
  process.emitWarning(`Agent code met a limit while it worked on a large input. ${error.message}`, {
    detail:
      'For large inputs, sandboxRepl({ engine: "v8" }) or --engine v8 is several times faster, though less strongly ' +
      "isolated, and readonly(data) saves time and memory. Otherwise raise timeoutMs or memoryMb.",
  });
}

function checkChoice(name: string, value: unknown, choices: readonly string[]): void {
  if (choices.includes(value as string)) return;
  throw new UsageError(`${name} must be ${choices.map((choice) => `"${choice}"`).join(" or ")}.`);
}

/** Runs agent code in a sandbox, off the caller's thread. It reaches what it was handed and nothing else. */
export function sandboxRepl(options: SandboxOptions = {}): Repl {
  const settings = { ...replSettings("sandboxRepl", options, OWN_OPTIONS), modules: moduleList(options.modules) };
  const { memoryMb = 256, totalMemoryMb = 2048, engine = "quickjs", thread = "worker" } = options;
  checkNumber("memoryMb", memoryMb, { min: 4, max: 2000 });
  checkNumber("totalMemoryMb", totalMemoryMb, { min: 4, max: 2 ** 20 });
  checkChoice("engine", engine, ["quickjs", "v8"]);
  checkChoice("thread", thread, ["worker", "caller"]);
  if (engine === "v8") checkV8Options(thread);
  const limits = { memoryBytes: Math.round(memoryMb * MEGABYTE), totalBytes: Math.round(totalMemoryMb * MEGABYTE) };
  const onTooLarge = engine === "v8" ? undefined : suggestV8;
  const repl: Repl = {
    ...javaScriptRepl(settings, VALUES, true),
    reportsHostAccess: true,
    open(start) {
      const tenant = Tenant.of(start.root ?? start);
      const loadEngines = ENGINES[engine === "v8" ? engine : IS_BUNDLED ? "caller" : thread];
      // The engine starts while the model writes. A failure is reported by the first cell.
      const reserving = loadEngines().then(async ({ reserve }) => {
        // Starting a process blocks the host for milliseconds, and many roots may open at once.
        if (reserve) await yieldIfBusy();
        return reserve?.(tenant, limits.totalBytes);
      });
      for (const loading of [reserving, loadSession()]) loading.catch(() => {});
      const session = lazySession(async () => {
        const [engines, { openSession }] = await Promise.all([loadEngines(), loadSession(), reserving.catch(() => {})]);
        return openSession({ ...limits, engines, tenant, settings, onTooLarge }, start);
      });
      return {
        ...session,
        whenSuspended: () => tenant.whenSuspended(),
        close() {
          session.close();
          reserving.then((release) => release?.()).catch(() => {});
        },
      };
    },
  };
  const { modules, maxTimeoutMs } = settings;
  if (!modules) return IS_BUNDLED ? { ...repl, prepare: () => prepareInBundle(thread) } : repl;
  const prepare = async () => {
    checkNotBundled();
    await (await loadModuleCheck()).checkModules(repl, modules, { ...limits, engine, maxTimeoutMs });
  };
  return { ...repl, prepare: once(prepare) };
}

/** A bundle has no worker. Some have the engine's files, and one that does not must fail before a model is paid. */
async function prepareInBundle(thread: string): Promise<void> {
  await ENGINES.caller().catch((cause: unknown) => Promise.reject(bundledError(cause)));
  if (thread !== "caller") warnOfBundle();
}

function checkV8Options(thread: string): void {
  checkNotBundled();
  if (thread === "caller")
    throw new UsageError('The V8 engine runs in a process of its own; leave out thread: "caller".');
  if (process.platform === "win32" || RUNTIME !== "node" || process.versions.electron) {
    throw new UsageError("The V8 engine needs Node on Linux, macOS or WSL; use the default engine here.");
  }
  if (process.permission?.has("child") === false)
    throw new UsageError("The V8 engine runs in a child process; start Node with --allow-child-process.");
}
