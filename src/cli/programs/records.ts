// Finds the records of programs that `jaz programs` is about.
import { listRecords, type ProgramsRecord, readPrograms } from "../../agent/programs/format.js";
import { memoryStore } from "../../store/memory.js";
import type { RecordAddress, Store } from "../../store/store.js";
import { UsageError } from "../../values/errors.js";
import { agentsIn } from "../exported-agents.js";
import { note } from "../report.js";
import { loadStoreSource } from "../store-source.js";

const PARALLEL_READS = 8;
const LABEL_CHARS = 8;

export interface RecordFilter {
  readonly agent?: string;
  readonly tenant?: string;
  readonly label?: string;
}

export interface FoundRecord extends ProgramsRecord {
  readonly address: RecordAddress;
  /** The start of the hash in its id. It tells apart records that differ only in their types. */
  readonly label: string;
}

export async function storesOf(source: string, filter: RecordFilter): Promise<Store[]> {
  const module = await loadStoreSource(source);
  const agents = agentsIn(module);
  if (!module.store && agents.length === 0)
    throw new UsageError(`${source} must export an agent, or a Store named store.`);
  // Agents with a pool each may reach one database, and their records would be found once for each pool.
  const named = agents.filter(({ name }) => name === filter.agent);
  const inMemory = memoryStore().name;
  for (const { name, store } of named.length > 0 ? named : agents) {
    if (store.name === inMemory) note(`The agent ${name} keeps its programs in memory, so none can be seen from here.`);
  }
  const owners = named.length > 0 ? named : [module, ...agents];
  return [...new Set(owners.flatMap(({ store }) => store ?? []))];
}

const labelOf = ({ id }: RecordAddress) => id.slice(id.indexOf("/") + 1).slice(0, LABEL_CHARS);
const isWanted = (wanted: string | undefined, actual: string | undefined) => wanted === undefined || wanted === actual;

/** The records that pass the filter, oldest first in each store, and an error for each that cannot be read. */
export async function findRecords(stores: readonly Store[], filter: RecordFilter) {
  const failures: unknown[] = [];
  const fail = (error: unknown) => void failures.push(error);
  const listed = await Promise.all(stores.map((store) => listRecords(store).catch(fail)));
  const addresses = listed.flatMap((list) => list ?? []).filter((address) => isWanted(filter.label, labelOf(address)));

  const found: (FoundRecord | undefined)[] = [];
  const unread = addresses.entries();
  async function readRest(): Promise<void> {
    for (const [at, address] of unread) {
      const record = await readPrograms(address).catch(fail);
      if (record && isWanted(filter.agent, record.name) && isWanted(filter.tenant, record.tenant)) {
        found[at] = { ...record, address, label: labelOf(address) };
      }
    }
  }
  await Promise.all(Array.from({ length: PARALLEL_READS }, readRest));
  return { records: found.filter((record) => record !== undefined), failures };
}
