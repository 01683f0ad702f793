import { type JsonLimits, type JsonMember, jsonWalker } from "../json-walker.js";
import { formatCount } from "../text.js";
import { describeMismatches, expected, SchemaMismatch, tooDeep, tooManyValues } from "./mismatch.js";
import { isRecord } from "./type-match.js";

const lengthOf = (value: unknown) => (typeof value === "string" ? value.length : 0);

/**
 * Copies JSON data without its undefined properties, and throws `SchemaMismatch` for anything else. The validator is
 * given only such copies, because it mutates schemas, throws on `undefined` and accepts NaN and Dates as data.
 */
export function jsonCopy(root: unknown, limits: JsonLimits): { copy: unknown; values: number } {
  const { path, used, count, descend } = jsonWalker(limits, (fault) => {
    if (fault === "cycle") refuse("expected JSON data, found a value that contains itself");
    if (fault === "chars") throw new SchemaMismatch(`it is over ${formatCount(limits.chars)} characters`);
    throw new SchemaMismatch(fault === "depth" ? tooDeep(limits.depth) : tooManyValues(limits.values));
  });

  function refuse(message: string): never {
    throw new SchemaMismatch(describeMismatches([{ path, message }]));
  }

  function* definedEntries(record: object): Iterable<JsonMember> {
    const entries = Object.entries(record);
    const defined = entries.filter(([, value]) => value !== undefined);
    used.values += entries.length - defined.length;
    yield* defined;
  }

  function copy(value: unknown, key?: string | number): unknown {
    count("values", 1);
    count("chars", lengthOf(key) + lengthOf(value));
    if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value))
      return value;
    if (Array.isArray(value)) {
      const items: unknown[] = [];
      descend(value, Array.prototype.entries.call(value), (_, item) => items.push(copy(item)));
      return items;
    }
    if (!isRecord(value)) refuse(expected("JSON data", value));
    const fields: JsonMember[] = [];
    descend(value, definedEntries(value), (name, field) => fields.push([name, copy(field, name)]));
    return Object.fromEntries(fields);
  }

  return { copy: copy(root), values: used.values };
}
