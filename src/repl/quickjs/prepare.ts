// Runs at build time, so that no process has to rewrite the binary or compile the guest runtime.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, posix } from "node:path";
import { CAPTURE_BUILT_INS } from "../javascript/captured.js";
import { EVAL_MODULE, INTERRUPT_IMPORT, wasm } from "./abi.js";
import { BUILT } from "./boot.js";
import { QuickJsEngine } from "./engine.js";
import { addFuel } from "./fuel.js";
import type { HeapSnapshot } from "./heap-snapshot.js";
import { markWallClockTimes } from "./wall-clock.js";

/** Room for a few small cells, so that most engines never grow and can be used again. */
const SPARE_BYTES = 192 * 1024;

const guestModules = {
  resolve: (base: string, name: string) => posix.join(posix.dirname(base), name),
  read: (name: string) => `${CAPTURE_BUILT_INS} ${readFileSync(new URL(`../${name}`, import.meta.url), "utf8")}`,
};

function blankSnapshot(engine: QuickJsEngine): HeapSnapshot {
  const { c } = engine;
  engine.start();
  const global = c.qjs_get_global();
  for (const name of ["ask", "quick", "print", "compare"]) {
    const fn = engine.withText(name, (text, length) => c.qjs_new_host_function(text, length, 2));
    engine.withText(name, (text) => c.qjs_set_prop_string(global, text, fn));
  }
  engine.modules = guestModules;
  c.qjs_set_module_loader(1);
  engine.run('import "./javascript/guest/main.js";', "boot", EVAL_MODULE);
  while (engine.hasJobs) engine.runJob();
  c.qjs_set_module_loader(0);
  engine.modules = undefined;

  const member = (object: number, name: string) => engine.withText(name, (text) => c.qjs_get_prop_string(object, text));
  const exported = member(global, "entries");
  const entry = (name: string) => member(exported, name);
  engine.entries = {
    notify: entry("notify"),
    receive: entry("receive"),
    evaluated: entry("evaluated"),
    rejected: entry("rejected"),
  };
  engine.evaluate("delete globalThis.entries", "boot");
  c.qjs_set_promise_rejection_handler(1);
  c.wasm_free(c.wasm_malloc(SPARE_BYTES));
  return engine.save();
}

export async function prepareEngine(): Promise<void> {
  const original = createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm");
  const binary = addFuel(markWallClockTimes(readFileSync(original)), INTERRUPT_IMPORT);
  const { heap, entries } = blankSnapshot(new QuickJsEngine(await wasm.compile(binary)));
  writeFileSync(BUILT.binary, binary);
  writeFileSync(BUILT.heap, heap);
  writeFileSync(BUILT.entries, JSON.stringify(entries));
  copyFileSync(join(dirname(original), "LICENSE"), new URL("quickjs.LICENSE", BUILT.binary));
}
