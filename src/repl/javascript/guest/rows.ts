// Takes in the runs of values that come with a page, a batch of entries or the check of a block.
import { BLOCK_IDS, type BlockUpdate, type RowRun, type ValueRuns } from "../../channel/messages.js";
import { define, type Wire } from "../../channel/wire.js";
import { membrane, stringify } from "./channel.js";
import { blockChecked, shadowVersion, trapsOfBlock, UNCACHED_TRAPS } from "./epochs.js";
import { countRows, handlerOf, imported, lastProbe } from "./import-table.js";
import { noteFrozen } from "./readonly.js";

const { create, freeze, setPrototypeOf } = Object;
const compile = Function;
const MIN_ROWS_FOR_BUILDER = 16;

export function fillRecord(target: object, keys: readonly string[], values: readonly unknown[]): void {
  const old = Object.keys(target);
  let same = old.length === keys.length;
  for (let at = 0; same && at < keys.length; at++) same = old[at] === keys[at];
  if (!same) for (const key of old) Reflect.deleteProperty(target, key);
  for (let at = 0; at < keys.length; at++) {
    const key = keys[at] as string;
    if (same || !(key in target)) (target as Record<string, unknown>)[key] = values[at];
    else define(target, key, values[at]);
  }
}

type RowBuilder = (columns: unknown[][]) => (row: number) => object;
const builders = new Map<string, RowBuilder>();

/** An object literal is several times faster than setting each key. */
function builderFor(keys: readonly string[]): RowBuilder {
  const fields = keys.map((key, at) => `${key === "__proto__" ? '["__proto__"]' : stringify(key)}: c${at}[row]`).join();
  if (builders.size > 100) builders.clear();
  if (!builders.has(fields)) {
    builders.set(
      fields,
      compile(`[${keys.map((_, at) => `c${at}`)}]`, `return (row) => ({ ${fields} })`) as RowBuilder,
    );
  }
  return builders.get(fields) as RowBuilder;
}

/** Puts rows into a list from a position on, and returns the position after them. */
function addRows(list: unknown[], start: number, [kind, ranges, keys, wires]: RowRun): number {
  const columns = wires.map(membrane.decode) as unknown[][];
  const fill = (target: object, row: number) => {
    const values = [];
    for (let at = 0; at < columns.length; at++) values[at] = (columns[at] as unknown[])[row];
    fillRecord(target, keys, values);
    return target;
  };
  const isLong = (columns[0]?.length ?? 0) >= MIN_ROWS_FOR_BUILDER;
  const build = isLong ? builderFor(keys)(columns) : (row: number) => fill({}, row);
  const frozen = kind === "frozen";
  if (frozen) noteFrozen(ranges);
  // Local variables are quicker than imports.
  const [objects, newHandler, NewProxy] = [imported, create, Proxy];
  let [row, known] = [0, 0];
  for (let range = 0; range < ranges.length; range += 2) {
    for (let id = ranges[range] as number, rangeEnd = ranges[range + 1] as number; id < rangeEnd; ) {
      const block = (id / BLOCK_IDS) | 0;
      const traps = trapsOfBlock(block);
      for (const end = Math.min(rangeEnd, (block + 1) * BLOCK_IDS); id < end; id++, row++) {
        if (id < objects.length && objects[id] !== undefined) {
          const handler = handlerOf(objects[id] as object);
          if (handler) {
            fill(lastProbe.target as object, row);
            setPrototypeOf(handler, traps);
          }
          list[start + row] = objects[id];
          known++;
        } else if (frozen) list[start + row] = objects[id] = freeze(build(row));
        else {
          const handler = newHandler(traps);
          handler.id = id;
          list[start + row] = objects[id] = new NewProxy(build(row), handler);
        }
      }
    }
  }
  countRows(row - known, keys.length, frozen);
  // A "values" column is one that JSON cannot hold, so each of its cells may have become a proxy.
  for (const wire of wires) if ((wire as Wire[])[0] === "values") countRows((row - known) / 2, 0, false);
  return start + row;
}

function addKnown(list: unknown[], start: number, ranges: readonly number[]): number {
  const objects = imported;
  let at = start;
  for (let range = 0; range < ranges.length; range += 2) {
    for (let id = ranges[range] as number, end = ranges[range + 1] as number; id < end; id++) {
      // The row is missing only if a sweep was stopped before it could tell the host.
      list[at++] = objects[id] ?? membrane.decode(["ref", id, "record", ""]);
    }
  }
  return at;
}

/** Puts the values into a list from a position on, and returns the position after them. */
export function addRuns(list: unknown[], start: number, [version, runs]: ValueRuns): number {
  let end = start;
  for (let at = 0; at < runs.length; at++) {
    const run = runs[at] as ValueRuns[1][number];
    if (run[0] === "known") end = addKnown(list, end, run[1]);
    else if (run[0] !== "values") end = addRows(list, end, run);
    else {
      const values = membrane.decode(run[1]) as unknown[];
      for (let value = 0; value < values.length; value++) list[end++] = values[value];
      countRows(values.length / 2, 0, false);
    }
  }
  shadowVersion.applied = version;
  return end;
}

export function updateBlocks([, blocks, left, runs]: BlockUpdate): void {
  let count = 0;
  for (let range = 0; range < left.length; range += 2) {
    for (let id = left[range] as number; id < (left[range + 1] as number); id++, count++) {
      const handler = typeof imported[id] === "object" ? handlerOf(imported[id] as object) : undefined;
      if (handler && Object.getPrototypeOf(handler) === trapsOfBlock((id / BLOCK_IDS) | 0)) {
        setPrototypeOf(handler, UNCACHED_TRAPS);
      }
    }
  }
  count += addRuns([], 0, runs);
  for (const block of blocks) blockChecked(block, count / blocks.length);
}
