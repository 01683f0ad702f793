// As much of the WebAssembly binary format as it takes to insert instructions into QuickJS's functions.

export const SECTION = { global: 6, code: 10 };
export const OP = { loop: 0x03, if: 0x04, end: 0x0b, call: 0x10, drop: 0x1a, get: 0x23, set: 0x24, const: 0x41 };
export const EXTENDED = { prefix: 0xfc, lastConversion: 7, memoryCopy: 10, memoryFill: 11 };

/** Encodes a number as LEB128. */
export function leb(value: number): number[] {
  const bytes: number[] = [];
  // Stopping below 64 keeps the sign bit clear, so the bytes read the same signed and unsigned.
  for (let rest = value; ; rest = Math.floor(rest / 128)) {
    if (rest < 64) return [...bytes, rest];
    bytes.push((rest % 128) | 0x80);
  }
}

export class WasmReader {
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

/** Moves past one instruction. */
function skipInstruction(reader: WasmReader): void {
  const op = reader.byte();
  if (op >= 0x45 && op <= 0xc4) return;
  if ((op >= 0x20 && op <= 0x26) || (op >= 0x3f && op <= 0x42)) reader.number();
  else if (op >= 0x28 && op <= 0x3e) reader.skipNumbers(2);
  else if ((op >= 0x02 && op <= 0x04) || op === 0x0c || op === 0x0d || op === 0x10 || op === 0x12) reader.number();
  else if (op === 0x0e) reader.skipNumbers(reader.number() + 1);
  else if (op === 0x11 || op === 0x13) reader.skipNumbers(2);
  else if (op === 0x43 || op === 0x44) reader.at += op === 0x43 ? 4 : 8;
  else if (op === EXTENDED.prefix) {
    const kind = reader.number();
    if (kind <= EXTENDED.lastConversion) return;
    if (kind !== EXTENDED.memoryCopy && kind !== EXTENDED.memoryFill)
      throw new Error(`unknown WebAssembly instruction 0xfc ${kind}`);
    reader.skipNumbers(kind === EXTENDED.memoryCopy ? 2 : 1);
  } else if (![0x0b, 0x1a, 0x1b, 0x0f, 0x00, 0x01, 0x05].includes(op)) {
    throw new Error(`unknown WebAssembly instruction ${op}`);
  }
}

function sized(parts: readonly Uint8Array[]): Uint8Array[] {
  return [Uint8Array.from(leb(parts.reduce((sum, part) => sum + part.length, 0))), ...parts];
}

/** The bytes of each instruction in a function's body. */
export function* instructionsOf(body: Uint8Array): Generator<Uint8Array> {
  const reader = new WasmReader(body);
  reader.skipNumbers(2 * reader.number());
  while (reader.at < body.length) {
    const start = reader.at;
    skipInstruction(reader);
    yield body.subarray(start, reader.at);
  }
}

interface Insertion {
  readonly before?: Uint8Array;
  readonly after?: Uint8Array;
}

/** A function's body with code added around some of its instructions. */
export function withInsertions(body: Uint8Array, around: (instruction: Uint8Array) => Insertion | undefined) {
  const parts: Uint8Array[] = [];
  let copied = 0;
  for (const instruction of instructionsOf(body)) {
    const insertion = around(instruction);
    if (!insertion) continue;
    const { before = new Uint8Array(), after = new Uint8Array() } = insertion;
    const start = instruction.byteOffset - body.byteOffset;
    parts.push(body.subarray(copied, start), before, instruction, after);
    copied = start + instruction.length;
  }
  return Buffer.concat([...parts, body.subarray(copied)]);
}

/** `edit` gives the new content of each section, or undefined to keep it. */
export function editSections(
  binary: Uint8Array,
  edit: (id: number, section: WasmReader) => Uint8Array[] | undefined,
): Uint8Array<ArrayBuffer> {
  const reader = new WasmReader(binary);
  reader.at = 8;
  const parts = [binary.subarray(0, 8)];
  while (reader.at < binary.length) {
    const id = reader.byte();
    const section = new WasmReader(reader.sized());
    parts.push(Uint8Array.of(id), ...sized(edit(id, section) ?? [section.bytes]));
  }
  return Buffer.concat(parts);
}

/** The new content of the code section, from a change to the list of its functions' bodies. */
export function editFunctions(section: WasmReader, edit: (bodies: Uint8Array[]) => Uint8Array[]): Uint8Array[] {
  const bodies = edit(Array.from({ length: section.number() }, () => section.sized()));
  return [Buffer.concat([Uint8Array.from(leb(bodies.length)), ...bodies.flatMap((body) => sized([body]))])];
}
