// Parquet has no type for a duration or a 128-bit integer. pyarrow and Polars store a bare value, and its type in an
// Arrow schema. The Arrow libraries refuse a whole schema for one type that they lack, so its two tables are read here.

export type ArrowType = { kind: "duration"; digits: number } | { kind: "integer"; isSigned: boolean };

/** The positions of fields, and the numbers of types, in Arrow's Message.fbs and Schema.fbs. */
const SLOT = { header: 2, fields: 1, typeId: 2, type: 3, children: 5, isSigned: 1, unit: 0 };
const TYPE_ID = { integer: 2, duration: 18 };

/** The type of each field that has no children, depth first: the order of Parquet's columns. */
export function arrowLeafTypes(base64: string): (ArrowType | undefined)[] {
  const bytes = Buffer.from(base64, "base64");
  const follow = (at: number) => at + bytes.readUInt32LE(at);
  /** Where a field of a FlatBuffers table is, or 0 if it has its default. */
  const find = (table: number, slot: number) => {
    const vtable = table - bytes.readInt32LE(table);
    const offset = 4 + slot * 2 < bytes.readUInt16LE(vtable) ? bytes.readUInt16LE(vtable + 4 + slot * 2) : 0;
    return offset && table + offset;
  };
  const byteIn = (table: number, slot: number) => (find(table, slot) ? bytes[find(table, slot)] : undefined);
  const tablesIn = (table: number, slot: number) => {
    const vector = find(table, slot) && follow(find(table, slot));
    return Array.from({ length: vector && bytes.readUInt32LE(vector) }, (_, at) => follow(vector + 4 + at * 4));
  };
  const leavesOf = (field: number): (ArrowType | undefined)[] => {
    const children = tablesIn(field, SLOT.children);
    if (children.length > 0) return children.flatMap(leavesOf);
    const [id, type] = [byteIn(field, SLOT.typeId), follow(find(field, SLOT.type))];
    // Units go from 0 for seconds to 3 for nanoseconds.
    if (id === TYPE_ID.duration) return [{ kind: "duration", digits: (byteIn(type, SLOT.unit) ?? 1) * 3 }];
    return [id === TYPE_ID.integer ? { kind: "integer", isSigned: byteIn(type, SLOT.isSigned) === 1 } : undefined];
  };
  // The message follows its length, and since Arrow 0.15 a marker before that.
  const message = follow(bytes.readInt32LE(0) === -1 ? 8 : 4);
  return tablesIn(follow(find(message, SLOT.header)), SLOT.fields).flatMap(leavesOf);
}
