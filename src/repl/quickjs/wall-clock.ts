// Patches QuickJS's binary so that the host can tell the two questions that it asks about time zones apart.
import { WALL_CLOCK_MARK_MS } from "../sandbox/time-zone.js";
import { IMPORT_COUNT, TIME_ZONE_IMPORT } from "./abi.js";
import {
  editFunctions,
  editSections,
  instructionsOf,
  leb,
  OP,
  SECTION,
  WasmReader,
  withInsertions,
} from "./wasm-binary.js";

const I64 = { const: 0x42, add: 0x7c };
const F64_CONST = 0x44;
const MS_PER_DAY = 86_400_000;

const isCallOf = (callee: number) => (instruction: Uint8Array) =>
  instruction[0] === OP.call && new WasmReader(instruction.subarray(1)).number() === callee;

const isDayAsFloat = (instruction: Uint8Array) =>
  instruction[0] === F64_CONST && Buffer.from(instruction).readDoubleLE(1) === MS_PER_DAY;

/** The binary has no names, so a function is known by the instructions in it. */
function findOnly(name: string, bodies: Uint8Array[], ...tests: ((instruction: Uint8Array) => boolean)[]): number {
  const has = (body: Uint8Array, test: (typeof tests)[number]) => Array.from(instructionsOf(body)).some(test);
  const [found, ...others] = [...bodies.keys()].filter((at) =>
    tests.every((test) => has(bodies[at] as Uint8Array, test)),
  );
  if (found === undefined || others.length > 0) throw new Error(`cannot tell which function of QuickJS is ${name}`);
  return found;
}

/** Adds the mark to the time that `set_date_fields`, which turns local fields into an instant, asks about. */
export function markWallClockTimes(binary: Uint8Array): Uint8Array {
  const addMark = { before: Uint8Array.of(I64.const, ...leb(WALL_CLOCK_MARK_MS), I64.add) };
  const patch = (bodies: Uint8Array[]) => {
    const asksOffset = isCallOf(IMPORT_COUNT + findOnly("getTimezoneOffset", bodies, isCallOf(TIME_ZONE_IMPORT)));
    const at = findOnly("set_date_fields", bodies, asksOffset, isDayAsFloat);
    const around = (instruction: Uint8Array) => (asksOffset(instruction) ? addMark : undefined);
    return bodies.with(at, withInsertions(bodies[at] as Uint8Array, around));
  };
  return editSections(binary, (id, section) => (id === SECTION.code ? editFunctions(section, patch) : undefined));
}
