// Runs at build time, so that no process has to rewrite the binary or compile the guest runtime.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { INTERRUPT_IMPORT, PAGE_BYTES, wasm } from "./abi.js";
import { BUILT } from "./boot.js";
import { QuickJsEngine, STACK_BYTES } from "./engine.js";
import { addFuel } from "./fuel.js";
import type { HeapSnapshot } from "./heap-snapshot.js";
import { markWallClockTimes } from "./wall-clock.js";

/** Room for a few small cells, so that most engines never grow and can be used again. */
const SPARE_BYTES = 192 * 1024;
const SPARE_PIECE_BYTES = 16 * 1024;

/** In an engine of its own, since compiling grows the memory, which never shrinks. */
function compile(engine: QuickJsEngine, script: string): Uint8Array {
  const { c } = engine;
  engine.start();
  const size = c.wasm_malloc(4);
  const start = engine.withText(script, (text, length) =>
    engine.withText("runtime", (file) => c.qjs_compile(text, length, file, 0, 0, size)),
  );
  if (start === 0) throw new Error("the guest runtime does not compile");
  return new Uint8Array(c.memory.buffer, start, new DataView(c.memory.buffer).getUint32(size, true));
}

function evaluate({ c }: QuickJsEngine, bytecode: Uint8Array): void {
  // The far end of the stack, which is never reached, holds it without growing the heap.
  const start = PAGE_BYTES;
  if (start + bytecode.length > c.__stack_pointer.value - STACK_BYTES)
    throw new Error("the guest runtime is too large");
  new Uint8Array(c.memory.buffer).set(bytecode, start);
  if (c.qjs_is_exception(c.qjs_eval_bytecode(start, bytecode.length))) throw new Error("the guest runtime threw");
  c.qjs_run_gc();
}

function blankSnapshot(engine: QuickJsEngine, runtime: Uint8Array): HeapSnapshot {
  const { c } = engine;
  engine.start();
  const global = c.qjs_get_global();
  for (const name of ["ask", "quick", "print", "compare"]) {
    const fn = engine.withText(name, (text, length) => c.qjs_new_host_function(text, length, 2));
    engine.withText(name, (text) => c.qjs_set_prop_string(global, text, fn));
  }
  evaluate(engine, runtime);
  while (engine.hasJobs) engine.runJob();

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
  // In pieces, so that the gaps which loading left count too.
  const pieces = Array.from({ length: SPARE_BYTES / SPARE_PIECE_BYTES }, () => c.wasm_malloc(SPARE_PIECE_BYTES));
  for (const piece of pieces) c.wasm_free(piece);
  return engine.save();
}

/** `runtime` is the guest runtime as one script. */
export async function prepareEngine(runtime: string): Promise<void> {
  const original = createRequire(import.meta.url).resolve("quickjs-wasi/quickjs.wasm");
  const binary = addFuel(markWallClockTimes(readFileSync(original)), INTERRUPT_IMPORT);
  const module = await wasm.compile(binary);
  const { heap, entries } = blankSnapshot(new QuickJsEngine(module), compile(new QuickJsEngine(module), runtime));
  writeFileSync(BUILT.binary, binary);
  writeFileSync(BUILT.heap, heap);
  writeFileSync(BUILT.entries, JSON.stringify(entries));
  copyFileSync(join(dirname(original), "LICENSE"), new URL("quickjs.LICENSE", BUILT.binary));
}
