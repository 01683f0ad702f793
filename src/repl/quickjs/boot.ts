import { readFile } from "node:fs/promises";
import { wasm } from "./abi.js";
import { EnginePool } from "./pool.js";

/** What `prepare.ts` leaves beside this file. */
export const BUILT = {
  binary: new URL("quickjs.wasm", import.meta.url),
  heap: new URL("blank.bin", import.meta.url),
  entries: new URL("blank.json", import.meta.url),
};

export async function makePool(): Promise<EnginePool> {
  if (!wasm) throw new Error("QuickJS needs WebAssembly, which this Node lacks, as it does under --jitless.");
  const [module, heap, entries] = await Promise.all([
    readFile(BUILT.binary).then((binary) => wasm.compile(binary)),
    readFile(BUILT.heap),
    readFile(BUILT.entries, "utf8").then(JSON.parse),
  ]);
  return new EnginePool(module, { heap, bytes: heap.length, entries });
}
