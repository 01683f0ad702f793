// One process's copy of a record of programs, with the counts that it has yet to store.
import { type RecordAddress, StoreError } from "../../store/store.js";
import { cached } from "../../values/once.js";
import { clearTimeout, performance, type RealTimer, setTimeout } from "../../values/real-time.js";
import { type DataShape, mergeShapes } from "../data/shape.js";
import { endsWithin } from "../ends-within.js";
import { afterCalls, afterServing, mayLearn, NO_BACKOFF } from "./backoff.js";
import { type ProgramsRecord, readPrograms, updatePrograms } from "./format.js";
import { isLive, type StoredProgram, withEvidence } from "./program.js";
import { type Decision, decide } from "./review.js";

/** The copy is read again after this long, so a program that another process retires stops serving within this time. */
const MAX_AGE_MS = 1_000;
/** The longest that a call waits for the store before it goes to the model. */
const MAX_READ_MS = 1_000;
/** After such a timeout, calls skip the store for this long. */
const SLOW_STORE_MS = 10_000;
const FLUSH_MS = 1_000;

interface UnstoredCounts {
  served: number;
  fallbacks: number;
  /** The merged shape of the served calls. With more calls, it tells categories from other strings more reliably. */
  shape: DataShape;
}

/** The timers for flushing do not keep a process alive, so what is left is flushed at its end. */
const unflushed = new Set<ProgramCache>();
const flushAll = () => void Promise.all(Array.from(unflushed, (cache) => cache.flush()));

export class ProgramCache {
  /** Programs that are being retired. They serve no more, even if the store cannot be written. */
  readonly retiringIds = new Set<string>();
  #record: ProgramsRecord | undefined;
  #readAt = -Infinity;
  #reading: Promise<void> | undefined;
  #slowUntil = -Infinity;
  #counts = new Map<string, UnstoredCounts>();
  /** The calls that the model answered and that left no sample. */
  #unsampled = 0;
  #timer: RealTimer | undefined;
  #flushing: Promise<unknown> | undefined;

  constructor(
    readonly address: RecordAddress,
    private readonly owner: Omit<ProgramsRecord, "backoff" | "programs">,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  get hasUnstoredCounts(): boolean {
    return this.#timer !== undefined;
  }

  #orEmpty(record: ProgramsRecord | undefined): ProgramsRecord {
    return { backoff: NO_BACKOFF, programs: [], ...record, ...this.owner };
  }

  /** A read that began before a write must not take its place. */
  #keep(record: ProgramsRecord | undefined, at = performance.now()): void {
    if (at >= this.#readAt) [this.#record, this.#readAt] = [this.#orEmpty(record), at];
  }

  async read(): Promise<readonly StoredProgram[]> {
    const at = performance.now();
    this.#keep(await readPrograms(this.address), at);
    return this.#record?.programs ?? [];
  }

  async #readInTime(): Promise<void> {
    if (await endsWithin(MAX_READ_MS, this.read().catch(this.onFailure))) return;
    this.#slowUntil = performance.now() + SLOW_STORE_MS;
    this.onFailure(new StoreError(`The store ${this.address.store.name} took over a second to answer.`));
  }

  /**
   * The record for a call to use. Undefined if the store fails or is slow, since an older copy may have a retired
   * program.
   */
  async recent(): Promise<ProgramsRecord | undefined> {
    const asked = performance.now();
    if (asked - this.#readAt > MAX_AGE_MS && asked > this.#slowUntil) {
      this.#reading ??= this.#readInTime().finally(() => (this.#reading = undefined));
      await this.#reading;
    }
    const record = asked - this.#readAt > MAX_AGE_MS ? undefined : this.#record;
    return record && { ...record, programs: record.programs.filter(({ id }) => !this.retiringIds.has(id)) };
  }

  /** Whether the next call that the model answers could be tried on or learnt from. */
  wantsSample({ programs, backoff }: ProgramsRecord): boolean {
    return programs.some(isLive) || mayLearn(afterCalls(backoff, this.#unsampled + 1));
  }

  async update(change: (record: ProgramsRecord) => ProgramsRecord): Promise<ProgramsRecord> {
    const record = await updatePrograms(this.address, (stored) => change(this.#orEmpty(stored)));
    this.#keep(record);
    return record;
  }

  async decide(id: string, decision: Decision): Promise<void> {
    this.#keep(await decide(this.address, id, decision));
  }

  countServed(id: string, shape: DataShape): void {
    const counts = this.#countsOf(id);
    counts.served++;
    counts.shape = mergeShapes(counts.shape, shape);
  }

  countFallback(id: string): void {
    this.#countsOf(id).fallbacks++;
  }

  countUnsampled(): void {
    this.#unsampled++;
    this.#flushSoon();
  }

  #countsOf(id: string): UnstoredCounts {
    this.#flushSoon();
    return cached(this.#counts, id, () => ({ served: 0, fallbacks: 0, shape: {} }));
  }

  #flushSoon(): void {
    if (this.#timer) return;
    this.#timer = setTimeout(() => void this.flush(), FLUSH_MS);
    this.#timer.unref?.();
    if (unflushed.size === 0) process.on("beforeExit", flushAll);
    unflushed.add(this);
  }

  /** The program's shape, with that of the calls whose counts are not stored yet. */
  shapeOf({ id, shape }: StoredProgram): DataShape {
    const counts = this.#counts.get(id);
    return counts ? mergeShapes(shape, counts.shape) : shape;
  }

  /** Stores the counts. It never rejects. */
  async flush(): Promise<void> {
    const [counts, unsampled, isDue] = [this.#counts, this.#unsampled, this.hasUnstoredCounts];
    clearTimeout(this.#timer);
    [this.#counts, this.#unsampled, this.#timer] = [new Map(), 0, undefined];
    if (unflushed.delete(this) && unflushed.size === 0) process.off("beforeExit", flushAll);
    if (isDue) this.#flushing = this.update((record) => withCounts(record, counts, unsampled)).catch(this.onFailure);
    await this.#flushing;
  }
}

function withCounts(record: ProgramsRecord, counts: ReadonlyMap<string, UnstoredCounts>, unsampled: number) {
  let backoff = afterCalls(record.backoff, unsampled);
  const programs = record.programs.map((program) => {
    const added = counts.get(program.id);
    if (!added) return program;
    const [served, fallbacks] = [program.served + added.served, program.fallbacks + added.fallbacks];
    backoff = afterServing(backoff, program.served, served);
    const counted = { ...program, served, fallbacks, shape: mergeShapes(program.shape, added.shape) };
    return added.served > 0 ? withEvidence(counted, { misses: 0 }) : counted;
  });
  return { ...record, backoff, programs };
}
