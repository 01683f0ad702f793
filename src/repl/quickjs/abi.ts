/** The C interface of the quickjs-wasi binary. A value is a pointer to a box that its receiver must free. */
export interface QuickJs {
  readonly memory: { readonly buffer: ArrayBuffer; grow(pages: number): number };
  readonly __stack_pointer: { value: number };
  _initialize(): void;
  wasm_malloc(bytes: number): number;
  wasm_free(pointer: number): void;
  qjs_init(): number;
  qjs_get_context_ptr(): number;
  qjs_set_interrupt_handler(on: number): void;
  qjs_set_promise_rejection_handler(on: number): void;
  qjs_set_memory_limit(bytes: number): void;
  qjs_set_max_stack_size(bytes: number): void;
  qjs_get_allocated_size(): number;
  qjs_run_gc(): void;
  qjs_get_gc_threshold(): number;
  qjs_set_gc_threshold(bytes: number): void;
  qjs_eval(code: number, length: number, file: number, flags: number): number;
  qjs_compile(code: number, length: number, file: number, flags: number, writeFlags: number, size: number): number;
  qjs_eval_bytecode(bytecode: number, length: number): number;
  qjs_call(fn: number, self: number, count: number, args: number): number;
  qjs_is_job_pending(): number;
  qjs_execute_pending_job(): number;
  qjs_get_global(): number;
  qjs_get_undefined(): number;
  qjs_get_null(): number;
  qjs_get_true(): number;
  qjs_get_false(): number;
  qjs_is_undefined(value: number): number;
  qjs_get_exception(): number;
  qjs_is_exception(value: number): number;
  qjs_is_error(value: number): number;
  qjs_is_null(value: number): number;
  qjs_is_string(value: number): number;
  qjs_is_number(value: number): number;
  qjs_new_string(text: number, length: number): number;
  qjs_new_number(value: number): number;
  qjs_new_host_function(name: number, length: number, arity: number): number;
  qjs_get_float64(value: number): number;
  qjs_get_string_len(value: number, length: number): number;
  qjs_get_prop_string(object: number, name: number): number;
  qjs_set_prop_string(object: number, name: number, value: number): number;
  qjs_free_cstring(text: number): void;
  qjs_free_value(value: number): void;
}

/** Offsets of `random_state` and `interrupt_counter` in the pinned version's `JSContext`. It exports no setters. */
export const CONTEXT = { randomState: 280, interruptCounter: 292 };

/** The positions of `host_get_timezone_offset` and `host_interrupt` among the binary's imports, and their number. */
export const TIME_ZONE_IMPORT = 0;
export const INTERRUPT_IMPORT = 1;
export const IMPORT_COUNT = 12;

export const PAGE_BYTES = 65_536;

/** The part of the `WebAssembly` global that we use, which TypeScript declares only for browsers. */
export const wasm = Reflect.get(globalThis, "WebAssembly") as {
  compile(binary: Uint8Array): Promise<object>;
  Instance: new (module: object, imports: object) => { exports: QuickJs };
};
