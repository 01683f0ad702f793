/**
 * QuickJS asks whether to stop only between JavaScript operations, so one built-in call can run for hours.
 * This rewrites its WebAssembly binary to burn fuel in every loop and bulk memory operation, and to call
 * the imported interrupt handler each time the fuel runs out. The fuel is then refilled and the handler's answer is
 * ignored. To stop such a call, the handler throws (see runner.ts), which breaks the engine and forces a rollback.
 */

const FUEL = 100_000;
const BYTES_PER_UNIT_LOG2 = 5;
const SECTION = { global: 6, code: 10 };
const OP = { loop: 0x03, if: 0x04, end: 0x0b, call: 0x10, drop: 0x1a, get: 0x23, set: 0x24, const: 0x41 };
const I32 = { type: 0x7f, lessThan: 0x48, subtract: 0x6b, shiftRight: 0x76 };
const NO_RESULT = 0x40;

/** Encodes a number as LEB128. */
function leb(value: number): number[] {
  const bytes: number[] = [];
  // Stopping below 64 keeps the sign bit clear, so the bytes read the same signed and unsigned.
  for (let rest = value; ; rest >>>= 7) {
    if (rest < 64) return [...bytes, rest];
    bytes.push((rest & 0x7f) | 0x80);
  }
}

class WasmReader {
  at = 0;
  constructor(readonly bytes: Uint8Array) {}

  byte(): number {
    return this.bytes[this.at++] as number;
  }

  number(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.byte();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }

  skipNumbers(count: number): void {
    for (let left = count; left > 0; left--) this.number();
  }

  /** A run of bytes that starts with its length. */
  sized(): Uint8Array {
    const size = this.number();
    this.at += size;
    return this.bytes.subarray(this.at - size, this.at);
  }
}

/** Moves past one instruction, and says whether it must burn fuel. */
function skipInstruction(reader: WasmReader): "loop" | "bulk" | undefined {
  const op = reader.byte();
  if (op >= 0x45 && op <= 0xc4) return undefined;
  if ((op >= 0x20 && op <= 0x26) || (op >= 0x3f && op <= 0x42)) reader.number();
  else if (op >= 0x28 && op <= 0x3e) reader.skipNumbers(2);
  else if ((op >= 0x02 && op <= 0x04) || op === 0x0c || op === 0x0d || op === 0x10 || op === 0x12) reader.number();
  else if (op === 0x0e) reader.skipNumbers(reader.number() + 1);
  else if (op === 0x11 || op === 0x13) reader.skipNumbers(2);
  else if (op === 0x43 || op === 0x44) reader.at += op === 0x43 ? 4 : 8;
  else if (op === 0xfc) {
    const [memoryCopy, memoryFill, lastConversion] = [10, 11, 7];
    const kind = reader.number();
    if (kind <= lastConversion) return undefined;
    if (kind !== memoryCopy && kind !== memoryFill) throw new Error(`unknown WebAssembly instruction 0xfc ${kind}`);
    reader.skipNumbers(kind === memoryCopy ? 2 : 1);
    return "bulk";
  } else if (![0x0b, 0x1a, 0x1b, 0x0f, 0x00, 0x01, 0x05].includes(op)) {
    throw new Error(`unknown WebAssembly instruction ${op}`);
  }
  return op === OP.loop ? "loop" : undefined;
}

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

function sized(parts: readonly Uint8Array[]): Uint8Array[] {
  return [Uint8Array.from(leb(parts.reduce((sum, part) => sum + part.length, 0))), ...parts];
}

function meterFunction(body: Uint8Array, burn: ReturnType<typeof fuelChecks>): Uint8Array[] {
  const reader = new WasmReader(body);
  reader.skipNumbers(2 * reader.number());
  const parts: Uint8Array[] = [];
  let copied = 0;
  while (reader.at < body.length) {
    const start = reader.at;
    const kind = skipInstruction(reader);
    if (!kind) continue;
    const cut = kind === "loop" ? reader.at : start;
    parts.push(body.subarray(copied, cut), burn[kind]);
    copied = cut;
  }
  return sized([...parts, body.subarray(copied)]);
}

/** `interruptIndex` is the handler's position among the imported functions. The module must import no globals. */
export function addFuel(binary: Uint8Array, interruptIndex: number): Uint8Array<ArrayBuffer> {
  const reader = new WasmReader(binary);
  reader.at = 8;
  const parts = [binary.subarray(0, 8)];
  let globals = 0;
  while (reader.at < binary.length) {
    const id = reader.byte();
    const section = new WasmReader(reader.sized());
    let content = [section.bytes];
    if (id === SECTION.global) {
      globals = section.number();
      const counter = Uint8Array.of(I32.type, 1, OP.const, ...leb(FUEL), OP.end);
      content = [Uint8Array.from(leb(globals + 2)), section.bytes.subarray(section.at), counter, counter];
    } else if (id === SECTION.code) {
      const burn = fuelChecks(globals, interruptIndex);
      const count = section.number();
      const originals = Array.from({ length: count }, () => section.sized());
      // The largest function is the bytecode interpreter, which polls for interrupts by itself.
      const interpreter = originals.reduce((largest, body) => (body.length > largest.length ? body : largest));
      const bodies = originals.map((body) => (body === interpreter ? sized([body]) : meterFunction(body, burn)));
      content = [Buffer.concat([Uint8Array.from(leb(count)), ...bodies.flat()])];
    }
    parts.push(Uint8Array.of(id), ...sized(content));
  }
  return Buffer.concat(parts);
}
