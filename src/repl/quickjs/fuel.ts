/**
 * QuickJS asks whether to stop only between JavaScript operations, so one built-in call can run for hours.
 * This rewrites its WebAssembly binary to burn fuel in every loop and bulk memory operation, and to call
 * the imported interrupt handler each time the fuel runs out. The fuel is then refilled and the handler's answer is
 * ignored. To stop such a call, the handler throws (see runner.ts), which breaks the engine and forces a rollback.
 */
import { EXTENDED, editFunctions, editSections, leb, OP, SECTION, withInsertions } from "./wasm-binary.js";

const FUEL = 100_000;
const BYTES_PER_UNIT_LOG2 = 5;
const I32 = { type: 0x7f, lessThan: 0x48, subtract: 0x6b, shiftRight: 0x76 };
const NO_RESULT = 0x40;

function fuelChecks(fuelIndex: number, interruptIndex: number) {
  const [fuel, length] = [leb(fuelIndex), leb(fuelIndex + 1)];
  const burn = (...amount: number[]) => [
    ...[OP.get, ...fuel, ...amount, I32.subtract, OP.set, ...fuel],
    ...[OP.get, ...fuel, OP.const, 0, I32.lessThan, OP.if, NO_RESULT],
    ...[OP.const, ...leb(FUEL), OP.set, ...fuel, OP.call, ...leb(interruptIndex), OP.drop, OP.end],
  ];
  const byLength = burn(OP.get, ...length, OP.const, BYTES_PER_UNIT_LOG2, I32.shiftRight);
  return {
    loop: Uint8Array.from(burn(OP.const, 1)),
    // The length is on top of the stack, and a second global holds it while it is read.
    bulk: Uint8Array.from([OP.set, ...length, ...byLength, OP.get, ...length]),
  };
}

const meterFunction = (body: Uint8Array, burn: ReturnType<typeof fuelChecks>) =>
  withInsertions(body, ([op, kind = 0]) => {
    if (op === OP.loop) return { after: burn.loop };
    return op === EXTENDED.prefix && kind > EXTENDED.lastConversion ? { before: burn.bulk } : undefined;
  });

/** `interruptIndex` is the handler's position among the imported functions. The module must import no globals. */
export function addFuel(binary: Uint8Array, interruptIndex: number): Uint8Array<ArrayBuffer> {
  let globals = 0;
  return editSections(binary, (id, section) => {
    if (id === SECTION.global) {
      globals = section.number();
      const counter = Uint8Array.of(I32.type, 1, OP.const, ...leb(FUEL), OP.end);
      return [Uint8Array.from(leb(globals + 2)), section.bytes.subarray(section.at), counter, counter];
    }
    if (id !== SECTION.code) return undefined;
    const burn = fuelChecks(globals, interruptIndex);
    return editFunctions(section, (bodies) => {
      // The largest function is the bytecode interpreter, which polls for interrupts by itself.
      const interpreter = bodies.reduce((largest, body) => (body.length > largest.length ? body : largest));
      return bodies.map((body) => (body === interpreter ? body : meterFunction(body, burn)));
    });
  });
}
