// One process's view of a record of programs. Calls read it without waiting for the store, and add their counts to it.
import { cached } from "../../values/once.js";
import { clearTimeout, performance, type RealTimer, setTimeout } from "../../values/real-time.js";
import { type DataShape, mergeShapes } from "../shape.js";
import { afterServing, NO_BACKOFF } from "./backoff.js";
import {
  type ProgramOwner,
  type ProgramsAddress,
  type ProgramsRecord,
  readPrograms,
  updatePrograms,
} from "./format.js";
import type { StoredProgram } from "./program.js";
import { type Decision, decide } from "./review.js";

/** How old the view may be. So a program that another process has retired stops serving within this time. */
const MAX_AGE_MS = 1_000;
/** A call waits no longer for the store, and then goes to the model. */
const MAX_READ_MS = 1_000;
const FLUSH_MS = 1_000;

interface UnstoredCounts {
  served: number;
  fallbacks: number;
  /** Of the served calls. It tells which strings are categories, since it holds nothing else that is new. */
  shape: DataShape;
}

/** The timers for flushing do not keep a process alive, so what is left is flushed at its end. */
const unflushed = new Set<ProgramCache>();
const flushAll = () => void Promise.all(Array.from(unflushed, (cache) => cache.flush()));

export class ProgramCache {
  #record: ProgramsRecord | undefined;
  #readAt = -Infinity;
  #reading: Promise<void> | undefined;
  #counts = new Map<string, UnstoredCounts>();
  #timer: RealTimer | undefined;
  /** Programs that have disagreed with the model, until the store has that. */
  readonly distrusted = new Set<string>();
  #flushing: Promise<unknown> | undefined;

  constructor(
    readonly address: ProgramsAddress,
    private readonly owner: ProgramOwner & Pick<ProgramsRecord, "confirmations">,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  /** A read that began before a write must not take its place. */
  #keep(record: ProgramsRecord | undefined, at = performance.now()): void {
    if (at >= this.#readAt) [this.#record, this.#readAt] = [record, at];
  }

  async read(): Promise<readonly StoredProgram[]> {
    const at = performance.now();
    this.#keep(await readPrograms(this.address), at);
    return this.#record?.programs ?? [];
  }

  /** For a call. Gives undefined if the store fails or is slow, since a program may have been retired meanwhile. */
  async recent(): Promise<readonly StoredProgram[] | undefined> {
    const asked = performance.now();
    if (asked - this.#readAt > MAX_AGE_MS) {
      this.#reading ??= this.read()
        .then(() => {}, this.onFailure)
        .finally(() => (this.#reading = undefined));
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, MAX_READ_MS);
        this.#reading?.then(() => resolve(clearTimeout(timer)));
      });
    }
    if (asked - this.#readAt > MAX_AGE_MS) return undefined;
    return this.#record?.programs.filter(({ id }) => !this.distrusted.has(id)) ?? [];
  }

  async update(change: (record: ProgramsRecord) => ProgramsRecord): Promise<ProgramsRecord> {
    const record = await updatePrograms(this.address, (stored) =>
      change({ backoff: NO_BACKOFF, programs: [], ...stored, ...this.owner }),
    );
    this.#keep(record);
    return record;
  }

  async decide(id: string, decision: Decision): Promise<void> {
    this.#keep(await decide(this.address, id, decision));
  }

  /** Counts a call that a program served, which had this shape, or else one in which it fell back. */
  count(id: string, servedShape: DataShape | undefined): void {
    const counts = cached(this.#counts, id, () => ({ served: 0, fallbacks: 0, shape: {} }));
    counts[servedShape ? "served" : "fallbacks"]++;
    if (servedShape) counts.shape = mergeShapes(counts.shape, servedShape);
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
    const counts = this.#counts;
    clearTimeout(this.#timer);
    [this.#counts, this.#timer] = [new Map(), undefined];
    if (unflushed.delete(this) && unflushed.size === 0) process.off("beforeExit", flushAll);
    if (counts.size > 0) this.#flushing = this.update((record) => withCounts(record, counts)).catch(this.onFailure);
    await this.#flushing;
  }
}

function withCounts(record: ProgramsRecord, counts: ReadonlyMap<string, UnstoredCounts>): ProgramsRecord {
  let { backoff } = record;
  const programs = record.programs.map((program) => {
    const added = counts.get(program.id);
    if (!added) return program;
    const [served, fallbacks] = [program.served + added.served, program.fallbacks + added.fallbacks];
    backoff = afterServing(backoff, program.served, served);
    return { ...program, served, fallbacks, shape: mergeShapes(program.shape, added.shape) };
  });
  return { ...record, backoff, programs };
}
