import { heapBytesOf, SHORT_MESSAGE_BYTES } from "../channel/message-size.js";
import type { HostLink } from "../sandbox/host-link.js";
import { CONTEXT, PAGE_BYTES, type QuickJs, wasm } from "./abi.js";
import { applyPatch, type GuestEntryPoints, type HeapSnapshot, wordsOf } from "./heap-snapshot.js";

/** What the engine calls on the host. */
export interface EngineHost extends Omit<HostLink, "askNumber"> {
  now(): number;
  /** See `timeZoneOffset` in `sandbox/time-zone.ts`. */
  timeZoneOffset(time: number): number;
  /** A promise was rejected with no handler, or got one after all. */
  rejection(): void;
  /** Called every so often: whether to interrupt. Throwing from here unwinds the engine and breaks it. */
  shouldStop(): boolean;
}

/** An exception escaped the guest's code: an interrupt, or else a lack of memory. The engine is still usable. */
export class GuestAborted extends Error {}

/** The engine ran out of memory in the middle of a call to the host, which breaks it. */
export class EngineOutOfMemory extends Error {}

/** More would overflow the host's own stack in recursion through built-ins. */
export const STACK_BYTES = 256 * 1024;
const MIN_RESERVING_BYTES = 16 * 2 ** 20;
const NOT_SUPPORTED = 52;

/** One instance of QuickJS. */
export class QuickJsEngine {
  readonly c: QuickJs;
  host: EngineHost | undefined;
  entries: GuestEntryPoints = { notify: 0, receive: 0, evaluated: 0, rejected: 0 };
  readonly #heapStart: number;
  #view: Buffer = Buffer.alloc(0);

  constructor(module: object) {
    this.c = new wasm.Instance(module, this.#imports()).exports;
    this.#heapStart = this.c.__stack_pointer.value;
  }

  /** Growing the memory empties every earlier view of it. */
  get #memory(): Buffer {
    if (this.#view.length === 0) this.#view = Buffer.from(this.c.memory.buffer);
    return this.#view;
  }

  start(): void {
    this.c._initialize();
    this.c.qjs_init();
    this.c.qjs_set_max_stack_size(STACK_BYTES);
    this.c.qjs_set_interrupt_handler(1);
  }

  get heapBytes(): number {
    return this.#memory.length - this.#heapStart;
  }

  get allocatedBytes(): number {
    return this.c.qjs_get_allocated_size() >>> 0;
  }

  get heap(): Uint8Array {
    return this.#memory.subarray(this.#heapStart);
  }

  /** Copies the heap, into `spare` if that has the right size. */
  save(spare?: Uint8Array): HeapSnapshot {
    const heap = spare?.length === this.heapBytes ? spare : Buffer.allocUnsafeSlow(this.heapBytes);
    heap.set(this.heap);
    return { heap, bytes: heap.length, entries: this.entries };
  }

  /** The engine must be undamaged, and its memory must never have grown. */
  load({ heap, bytes, patch, entries }: HeapSnapshot): this {
    if (bytes > this.heapBytes) this.c.memory.grow((bytes - this.heapBytes) / PAGE_BYTES);
    this.#memory.set(heap, this.#heapStart);
    if (patch) applyPatch(wordsOf(this.heap), patch);
    this.entries = entries;
    return this;
  }

  seed([low, high]: readonly [number, number]): void {
    const state = this.c.qjs_get_context_ptr() + CONTEXT.randomState;
    this.#memory.writeUInt32LE(high, this.#memory.writeUInt32LE(low, state));
  }

  /** Raises the garbage collector's threshold. While pages load, it would rescan all rows so far and free nothing. */
  postponeCollection(bytes: number, maxThreshold: number): void {
    const threshold = Math.min(this.allocatedBytes + bytes, maxThreshold);
    if (threshold > this.c.qjs_get_gc_threshold()) this.c.qjs_set_gc_threshold(threshold);
  }

  /**
   * Makes sure that `bytes` are free, and grows a large memory by a quarter if not. The allocator would grow it 64 KB
   * at a time, and V8 answers each growth of a large memory with a full garbage collection.
   */
  reserve(bytes: number, maxHeapBytes: number): void {
    const before = this.heapBytes;
    if (before < MIN_RESERVING_BYTES || before > maxHeapBytes) return;
    this.c.wasm_free(this.c.wasm_malloc(bytes));
    if (this.heapBytes > before) this.c.wasm_free(this.c.wasm_malloc(Math.min(before / 4, maxHeapBytes - before)));
  }

  notify(notices: string): void {
    this.c.qjs_free_value(this.#checked(this.#call(this.entries.notify, this.#checked(this.#newString(notices)))));
  }

  /** Makes the very next operation ask `shouldStop`, so that code which swallows an interrupt gets another. */
  pollSoon(): void {
    this.#memory.writeInt32LE(0, this.c.qjs_get_context_ptr() + CONTEXT.interruptCounter);
  }

  /** Passes a message to `receive` in the guest runtime, and returns its answer. */
  send(message: string): string {
    const answer = this.#checked(this.#call(this.entries.receive, this.#checked(this.#newString(message))));
    const text = this.#readString(answer, true);
    this.c.qjs_free_value(answer);
    if (text === null) throw new GuestAborted();
    return text;
  }

  /** Compiles an expression under a file name, and hands its value, or its syntax error, to the guest runtime. */
  evaluate(code: string, file: string): void {
    const value = this.run(code, file, 0);
    const given = this.c.qjs_is_exception(value) ? this.#takeException(value) : value;
    this.c.qjs_free_value(this.#checked(this.#call(this.entries.evaluated, given)));
  }

  run(code: string, file: string, flags: number): number {
    return this.withText(code, (text, length) =>
      this.withText(file, (name) => this.c.qjs_eval(text, length, name, flags)),
    );
  }

  get hasJobs(): boolean {
    return this.c.qjs_is_job_pending() !== 0;
  }

  runJob(): void {
    if (this.c.qjs_execute_pending_job() < 0) this.#throwUncaught(this.c.qjs_get_exception());
  }

  /** With no memory to queue a job, QuickJS drops it and goes on, but leaves the error pending. This throws for that. */
  checkNothingDropped(): void {
    const pending = this.c.qjs_get_exception();
    // It throws null when there is no room for an error either.
    if (pending === 0 || this.c.qjs_is_error(pending) || this.c.qjs_is_null(pending)) this.#throwUncaught(pending);
    this.c.qjs_free_value(pending);
  }

  forgetPendingError(): void {
    this.c.qjs_free_value(this.c.qjs_get_exception());
  }

  /** Discards the next job by starting and interrupting it. `shouldStop` must be returning true. */
  dropJob(): void {
    this.pollSoon();
    if (this.c.qjs_execute_pending_job() < 0) this.forgetPendingError();
  }

  withText<T>(text: string, use: (pointer: number, length: number) => T): T {
    const { pointer, length } = this.#writeText(text);
    const result = use(pointer, length);
    this.c.wasm_free(pointer);
    return result;
  }

  #writeText(text: string): { pointer: number; length: number } {
    const length = Buffer.byteLength(text);
    const pointer = this.c.wasm_malloc(length + 1) >>> 0;
    if (pointer === 0) throw new EngineOutOfMemory();
    this.#memory.write(text, pointer, length);
    this.#memory[pointer + length] = 0;
    return { pointer, length };
  }

  #newString(text: string): number {
    return this.withText(text, (pointer, length) => this.c.qjs_new_string(pointer, length));
  }

  /** Anything but a string reads as empty, because converting it would run agent code. Null if not admitted. */
  #readString(value: number, isJson: boolean): string | null {
    if (!this.c.qjs_is_string(value)) return "";
    const size = this.c.wasm_malloc(4) >>> 0;
    const start = this.c.qjs_get_string_len(value, size) >>> 0;
    const length = this.#memory.readUInt32LE(size);
    this.c.wasm_free(size);
    if (start === 0) throw new EngineOutOfMemory();
    const end = start + length;
    const bytes = length < SHORT_MESSAGE_BYTES ? 4 * length : heapBytesOf(this.#memory.subarray(start, end), isJson);
    const text = this.host?.admit(bytes) === false ? null : this.#memory.toString("utf8", start, end);
    this.c.qjs_free_cstring(start);
    return text;
  }

  /** Calls a guest function, and frees the arguments. */
  #call(fn: number, ...args: number[]): number {
    const list = this.c.wasm_malloc(4 * args.length) >>> 0;
    args.forEach((value, at) => void this.#memory.writeInt32LE(value, list + 4 * at));
    const result = this.c.qjs_call(fn, fn, args.length, list);
    this.c.wasm_free(list);
    for (const value of args) this.c.qjs_free_value(value);
    return result;
  }

  #takeException(marker: number): number {
    this.c.qjs_free_value(marker);
    return this.c.qjs_get_exception();
  }

  #checked(value: number): number {
    return this.c.qjs_is_exception(value) ? this.#throwUncaught(this.#takeException(value)) : value;
  }

  #throwUncaught(exception: number): never {
    this.c.qjs_free_value(exception);
    throw new GuestAborted();
  }

  #hostCall(name: number, count: number, list: number): number {
    const { host, c } = this;
    // The first letter tells the host functions apart: ask, quick, compare and print.
    const kind = host && String.fromCharCode(this.#memory[name >>> 0] as number);
    const args: (string | number | undefined)[] = [];
    for (let at = 0; at < count; at++) {
      const value = this.#memory.readInt32LE((list >>> 0) + 4 * at);
      if (c.qjs_is_number(value)) args.push(c.qjs_get_float64(value));
      else {
        const text = c.qjs_is_undefined(value) ? undefined : this.#readString(value, kind === "a");
        if (text === null) return c.qjs_get_null();
        args.push(text);
      }
    }
    const [first, second] = args;
    switch (kind) {
      case "a":
        return this.#toGuestValue(host?.ask(String(first)));
      case "q":
        return this.#toGuestValue(host?.quick(args));
      case "c":
        return this.#toGuestValue(String(first).localeCompare(String(second)));
      default:
        host?.print(String(first), Number(second));
        return c.qjs_get_undefined();
    }
  }

  #toGuestValue(value: ReturnType<EngineHost["quick"]>): number {
    const { c } = this;
    if (typeof value === "number") return c.qjs_new_number(value);
    if (typeof value === "boolean") return value ? c.qjs_get_true() : c.qjs_get_false();
    if (typeof value !== "string") return value === null ? c.qjs_get_null() : c.qjs_get_undefined();
    const text = this.#newString(value);
    // A null pointer tells QuickJS that an exception is pending: here, that the answer did not fit.
    return c.qjs_is_exception(text) ? 0 : text;
  }

  #imports(): object {
    const env = {
      host_call: (name: number, _length: number, _self: number, count: number, list: number) =>
        this.#hostCall(name, count, list),
      host_interrupt: () => {
        if (!this.host?.shouldStop()) return 0;
        this.pollSoon();
        return 1;
      },
      host_promise_rejection: (promise: number, reason: number, handled: number) => {
        this.host?.rejection();
        const result = this.#call(this.entries.rejected, promise, reason, this.c.qjs_new_number(handled));
        this.c.qjs_free_value(this.c.qjs_is_exception(result) ? this.#takeException(result) : result);
      },
      host_get_timezone_offset: (high: number, low: number) =>
        -60 * (this.host?.timeZoneOffset((high * 2 ** 32 + (low >>> 0)) * 1000) ?? 0),
      // No module can be found.
      host_module_normalize: () => 0,
      host_module_load: () => 0,
    };
    const refuse = () => NOT_SUPPORTED;
    const system = {
      clock_time_get: (_clock: number, _precision: bigint, result: number) => {
        const ms = this.host?.now() ?? Date.now();
        this.#memory.writeBigUInt64LE(BigInt(Math.floor(ms)) * 1_000_000n, result >>> 0);
        return 0;
      },
      random_get: (start: number, length: number) => {
        crypto.getRandomValues(this.#memory.subarray(start, start + length));
        return 0;
      },
      ...{ fd_close: refuse, fd_fdstat_get: refuse, fd_seek: refuse, fd_write: refuse },
    };
    return { env, wasi_snapshot_preview1: system };
  }
}
