// Loads the engine that a sandbox's options ask for.
import { lazyImport } from "../../values/lazy-import.js";
import type { EngineProvider } from "./engine.js";

const caller = lazyImport(async () => (await import("../quickjs/caller-engine.js")).callerEngines());

const worker = lazyImport(async (): Promise<EngineProvider> => {
  const { startThreads } = await import("../quickjs/thread-pool.js");
  const [failure, { ThreadEngine }] = await Promise.all([startThreads(), import("../quickjs/thread-engine.js")]);
  if (failure === undefined) return { create: (setup) => new ThreadEngine(setup) };
  const engines = await caller();
  process.emitWarning(
    `Agent code will block the caller's thread, because no worker thread could be started: ${failure}`,
    { detail: 'Pass thread: "caller" to sandboxRepl to accept that without a warning.' },
  );
  return engines;
});

const v8 = lazyImport(async () => (await import("../v8/engine.js")).v8Engines);

export const ENGINES = { caller, worker, v8 };
