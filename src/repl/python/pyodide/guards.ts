// Guards for what CPython does in C, where it would crash or could not be stopped. C calls a type's functions through
// WebAssembly's table, so they can be wrapped from here.

type TypeSlot = (object: number) => number;

/** As much of Pyodide's Emscripten module as the guards use. */
export interface EmscriptenModule {
  readonly HEAPU32: Uint32Array;
  readonly wasmTable: { get(index: number): TypeSlot; set(index: number, fn: TypeSlot): void };
  addFunction(fn: (object: number) => unknown, signature: string): number;
  _emscripten_stack_get_current(): number;
  __emscripten_stack_restore(pointer: number): void;
  _PyErr_CheckSignals(): number;
  _PyThreadState_Get(): number;
  _PyUnstable_ThreadState_SetStackProtection(state: number, start: number, size: number): number;
}

/** Each byte of WebAssembly's stack may cost up to ten on the host's. The last 16 kB are CPython's own margin. */
const STACK_BYTES = (72 + 16) * 1024;
const BYTES_PER_DEALLOCATION = 128;
const ITEMS_PER_CHECK = 1024;
/** Each slot's offset in a 32-bit `PyTypeObject`, and its WebAssembly signature. */
const SLOTS = { tp_dealloc: [24, "vi"], tp_iternext: [112, "ii"] } as const;

function wrapSlot(
  wasm: EmscriptenModule,
  type: number,
  slot: keyof typeof SLOTS,
  wrap: (inner: TypeSlot) => (object: number) => unknown,
) {
  const [offset, signature] = SLOTS[slot];
  const index = wasm.HEAPU32[(type + offset) / 4] as number;
  const wrapped = wasm.addFunction(wrap(wasm.wasmTable.get(index)), signature);
  wasm.wasmTable.set(index, wasm.wasmTable.get(wrapped));
}

/**
 * CPython watches the stack that WebAssembly keeps in its own memory, but what runs out first is the host's, of 1 MB.
 * `containers` are the addresses of the types whose objects can form long chains.
 */
export function guardStack(wasm: EmscriptenModule, containers: readonly number[]): void {
  const { _emscripten_stack_get_current: pointer, __emscripten_stack_restore: move } = wasm;
  wasm._PyUnstable_ThreadState_SetStackProtection(wasm._PyThreadState_Get(), pointer() - STACK_BYTES, STACK_BYTES);
  // Freeing a linked list recurses without using the watched stack. If it is made to use some, CPython frees in parts.
  for (const type of containers) {
    wrapSlot(wasm, type, "tp_dealloc", (deallocate) => (object) => {
      const before = pointer();
      move(before - BYTES_PER_DEALLOCATION);
      deallocate(object);
      move(before);
    });
  }
}

/** `sum(range(10**12))` runs no Python code and so sees no interrupt, unless its iterator looks for one. */
export function guardIterators(wasm: EmscriptenModule, iterators: readonly number[]): void {
  let count = 0;
  for (const type of iterators) {
    wrapSlot(wasm, type, "tp_iternext", (next) => (object) => {
      count = (count + 1) % ITEMS_PER_CHECK;
      return count === 0 && wasm._PyErr_CheckSignals() < 0 ? 0 : next(object);
    });
  }
}
