// How much of what the guest has cached is still valid. The prototype of a proxy's handler says so: it is, or inherits
// from, one of three sets of traps. A change of one shared prototype therefore invalidates many proxies at once.
import { BLOCK_IDS, MAX_BLOCKS_PER_CHECK } from "../../channel/messages.js";
import { type HostObjectHandler, imported, restoreImports } from "./import-table.js";

const { create, setPrototypeOf } = Object;
const trapsFor = (cached: HostObjectHandler["cached"], parent: object | null): object =>
  Object.assign(create(parent), { cached });

// `traps.ts` fills these in.
/** The target holds all of the contents, so only writes are trapped and the engine reads it at full speed. */
export const CACHED_TRAPS = trapsFor("all", null);
/** The target is a long list with the pages read so far. A miss reaches the loader on its prototype, in pages.ts. */
export const PAGED_TRAPS = trapsFor("pages", CACHED_TRAPS);
/** The target is empty or out of date, so every read is trapped. */
export const UNCACHED_TRAPS = trapsFor("none", PAGED_TRAPS);

/** A period in which no user code ran. Handlers inherit from these two, which get their read traps back at its end. */
export interface CacheEpoch {
  readonly cached: object;
  readonly paged: object;
}

/** The rows with `BLOCK_IDS` consecutive ids. One request tells whether any of them has changed. */
interface RowBlock {
  /** The prototype of the handlers of those rows that the host has a shadow of. */
  readonly traps: { cached?: HostObjectHandler["cached"] };
  /** Whether no row has ever had these traps. */
  isEmpty: boolean;
  /** What the latest check cost, as a number of requests for one field. */
  cost: number;
  /** How many stale rows were read in the epoch `countedIn`. */
  staleReads: number;
  countedIn: number;
}

/** The cost of a check that finds nothing changed, and how many rows can be sent for each further unit. */
const CHECK_COST = { min: 16, rowsPerUnit: 4 };

/** Read-only data stays valid for good. */
const ENDLESS: CacheEpoch = { cached: CACHED_TRAPS, paged: PAGED_TRAPS };

const blocks: RowBlock[] = [];
const freshBlocks: RowBlock[] = [];
let epoch: CacheEpoch | undefined;
let checksInEpoch = 0;
export let epochNumber = 0;

/** The version of the latest rows that arrived completely. The host needs it to trust its shadows. */
export const shadowVersion = { applied: 0 };

function currentEpoch(): CacheEpoch {
  epoch ??= { cached: create(CACHED_TRAPS), paged: create(PAGED_TRAPS) };
  return epoch;
}

export const epochFor = (handler: HostObjectHandler): CacheEpoch => (handler.readonly ? ENDLESS : currentEpoch());

/** Safe to repeat if the engine was stopped in the middle of it. */
export function invalidate(): void {
  restoreImports();
  epochNumber++;
  checksInEpoch = 0;
  if (freshBlocks.length > 0) {
    for (let at = 0; at < freshBlocks.length; at++) setPrototypeOf((freshBlocks[at] as RowBlock).traps, UNCACHED_TRAPS);
    freshBlocks.length = 0;
  }
  if (!epoch) return;
  setPrototypeOf(epoch.cached, UNCACHED_TRAPS);
  setPrototypeOf(epoch.paged, UNCACHED_TRAPS);
  epoch = undefined;
}

function blockAt(index: number): RowBlock {
  blocks[index] ??= {
    traps: create(UNCACHED_TRAPS),
    isEmpty: true,
    cost: CHECK_COST.min,
    staleReads: 0,
    countedIn: -1,
  };
  return blocks[index];
}

function markFresh(block: RowBlock): void {
  if (block.traps.cached === "all") return;
  freshBlocks[freshBlocks.length] = block;
  setPrototypeOf(block.traps, CACHED_TRAPS);
}

/** The prototype for the handler of a row that has just arrived. A block that had no rows has no stale ones. */
export function trapsOfBlock(index: number): object {
  const block = blockAt(index);
  if (block.isEmpty) markFresh(block);
  block.isEmpty = false;
  return block.traps;
}

/** Called once the host's answer about a block has been taken in. */
export function blockChecked(index: number, rowsSent: number): void {
  const block = blockAt(index);
  block.cost = CHECK_COST.min + rowsSent / CHECK_COST.rowsPerUnit;
  block.staleReads = 0;
  checksInEpoch++;
  markFresh(block);
}

/**
 * Counts the first read of a stale row in this epoch, and returns whether its block is now worth a check: when single
 * reads have cost as much. Each check in an epoch halves that, since the code is evidently working through a table.
 */
export function isCheckDue(id: number): boolean {
  const block = blockAt(Math.floor(id / BLOCK_IDS));
  block.staleReads = block.countedIn === epochNumber ? block.staleReads + 1 : 1;
  block.countedIn = epochNumber;
  return block.staleReads > block.cost / 2 ** checksInEpoch;
}

/** The block of an id. Once the code has needed several checks in this epoch, its stale neighbours come along. */
export function blocksToCheck(id: number): number[] {
  const own = Math.floor(id / BLOCK_IDS);
  const chosen = [own];
  if (checksInEpoch < MAX_BLOCKS_PER_CHECK) return chosen;
  const first = own - (own % MAX_BLOCKS_PER_CHECK);
  for (let index = first; index < first + MAX_BLOCKS_PER_CHECK && index * BLOCK_IDS < imported.length; index++) {
    if (index !== own && blockAt(index).traps.cached !== "all") chosen[chosen.length] = index;
  }
  return chosen;
}

/** A check did nothing for the row that asked for it, so the block gets no other in this epoch. */
export function suspendChecks(id: number): void {
  blockAt(Math.floor(id / BLOCK_IDS)).staleReads = -Infinity;
}
