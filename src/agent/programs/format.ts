// The record of one agent's programs for one tenant, and the index of all such records in a store.

import { z } from "zod";
import { hashOfId } from "../../store/id-hash.js";
import { enqueue, openWhenFree } from "../../store/queue.js";
import {
  checkRecordVersion,
  type RecordAddress,
  readLines,
  recordName,
  type Store,
  StoreError,
  type StoreWriter,
  storeFailure,
} from "../../store/store.js";
import type { StoredProgram } from "./program.js";

const TYPE = "jaz-ts programs";
const VERSION = 1;
const INDEX_ID = "programs/index";
const MAX_RETIRED = 10;

/** Whose programs a record holds. */
interface ProgramOwner {
  readonly name: string;
  readonly tenant?: string;
  readonly task: string;
}

export interface ProgramsRecord extends ProgramOwner {
  /** The `confirmations` of the agent that wrote last, so that `jaz programs` can approve without loading the agent. */
  readonly confirmations: number;
  /** The types of the inputs and the result, for a reviewer to read. */
  readonly types?: string;
  readonly backoff: {
    /** Rises with each attempt at learning, and falls as programs serve. */
    readonly level: number;
    /** The calls that the model has answered since the last attempt. */
    readonly waited: number;
    /** Why the last attempt gave no program. */
    readonly reason?: string;
  };
  /** Oldest first. */
  readonly programs: readonly StoredProgram[];
}

const count = z.number().nonnegative();
const strings = z.array(z.string());

const summarySchema = z.object({
  name: z.string(),
  tenant: z.string().optional(),
  task: z.string(),
  confirmations: count,
  types: z.string().optional(),
  backoff: z.object({ level: count, waited: count, reason: z.string().optional() }),
});

const programSchema = z.object({
  id: z.string(),
  state: z.enum(["candidate", "review", "serving", "retired"]),
  source: z.string(),
  reason: z.string().optional(),
  createdAt: count,
  trials: count,
  served: count,
  fallbacks: count,
  shape: z.record(
    z.string(),
    z.object({
      kinds: strings,
      required: strings.optional(),
      formats: strings.optional(),
      values: strings.optional(),
      count,
    }),
  ),
  branches: strings,
  vocabulary: z.object({ literals: strings, tableKeys: strings }),
  evidence: z.object({
    inputs: strings,
    answers: z.record(z.string(), z.string().nullable()),
    phrases: z.array(
      z.object({
        text: z.string(),
        isInTask: z.boolean(),
        isInExample: z.boolean(),
        inText: count,
        inCode: count,
        searchedFor: count,
        hasMattered: z.boolean(),
      }),
    ),
    runs: count,
    misses: count,
    extraChars: z.number(),
  }),
  isShapeFixed: z.boolean().optional(),
  isApproved: z.boolean().optional(),
});

/** Stored programs are found by this id, so it must never change. It ignores the layout of the types. */
export function recordIdOf({ name, tenant, task }: ProgramOwner, types: readonly string[]): string {
  const words = types.map((type) => type.match(/[\p{L}\p{N}_$]+|\[\]|[?<>=-]/gu)?.join(" "));
  return `programs/${hashOfId(JSON.stringify([name, tenant ?? null, task, words]))}`;
}

function parseRecord(address: RecordAddress, lines: readonly string[]): ProgramsRecord {
  try {
    const [header, summary, ...programs] = lines.map((line) => JSON.parse(line));
    const { version } = z.object({ type: z.literal(TYPE), version: z.number().min(1) }).parse(header);
    checkRecordVersion(address, version, VERSION);
    return { ...summarySchema.parse(summary), programs: programs.map((program) => programSchema.parse(program)) };
  } catch (cause) {
    if (cause instanceof StoreError) throw cause;
    const fix = "It was left as it is; restore it, or remove it to learn afresh.";
    throw new StoreError(`${recordName(address)} is damaged, so its programs cannot be used. ${fix}`, { cause });
  }
}

function linesOf({ programs, ...summary }: ProgramsRecord): string[] {
  const dropped = programs.filter(({ state }) => state === "retired").slice(0, -MAX_RETIRED);
  const kept = programs.filter((program) => !dropped.includes(program));
  return [{ type: TYPE, version: VERSION }, summary, ...kept].map((line) => JSON.stringify(line));
}

/** Undefined if nothing is stored. Rejects only with a `StoreError`. */
export async function readPrograms(address: RecordAddress): Promise<ProgramsRecord | undefined> {
  const lines = await readLines(address.store, address.id);
  return lines.length === 0 ? undefined : parseRecord(address, lines);
}

function withWriteLock<T>(address: RecordAddress, work: (writer: StoreWriter) => Promise<T>): Promise<T> {
  return enqueue(address.store, address.id, async () => {
    const writer = await openWhenFree(address).catch((cause) => Promise.reject(storeFailure(address.store, cause)));
    return work(writer as StoreWriter).finally(() => writer?.close());
  });
}

/** Changes a record while no other process can, and gives what is now stored. */
export function updatePrograms(
  address: RecordAddress,
  change: (record: ProgramsRecord | undefined) => ProgramsRecord,
): Promise<ProgramsRecord> {
  const { store, id } = address;
  const addToIndex = async (writer: StoreWriter) => {
    writer.append(JSON.stringify({ id }));
    await writer.flush();
  };
  return withWriteLock(address, async (writer) => {
    const before = await readPrograms(address);
    const record = change(before);
    try {
      if (!before) await withWriteLock({ store, id: INDEX_ID }, addToIndex);
      await writer.replace(linesOf(record));
    } catch (cause) {
      throw storeFailure(store, cause);
    }
    return record;
  });
}

/** The addresses of all the records in a store, oldest first. A record may have been removed since. */
export async function listRecords(store: Store): Promise<RecordAddress[]> {
  const lines = await readLines(store, INDEX_ID);
  try {
    const ids = lines.map((line) => z.object({ id: z.string() }).parse(JSON.parse(line)).id);
    return [...new Set(ids)].map((id) => ({ store, id }));
  } catch (cause) {
    throw new StoreError(`The record "${INDEX_ID}" of the store ${store.name} is damaged; restore it.`, { cause });
  }
}
