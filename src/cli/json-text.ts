import { types } from "node:util";
import { JazError } from "../values/errors.js";
import { accessorText } from "../values/inspect-short.js";
import { type JsonMember, jsonWalker } from "../values/json-walker.js";
import { clip } from "../values/text.js";

const LIMITS = { depth: 1_000, chars: 200_000_000, values: 10_000_000 };

/** Says which part of a value has no JSON form. */
export class NotJsonError extends JazError {}

/**
 * Serializes a value as JSON. `JSON.stringify` would silently turn a Map into `{}` and NaN into `null`, so this writes
 * the contents of maps, sets, typed arrays and bigints, and throws `NotJsonError` for a value that has no JSON form.
 */
export function jsonText(root: unknown): string {
  const pieces: string[] = [];
  const { path, count, descend } = jsonWalker(LIMITS, (fault) => {
    if (fault === "chars") throw new NotJsonError("it is over 200 million characters long");
    if (fault === "values") throw new NotJsonError("it holds over ten million values");
    refuse(fault === "cycle" ? "contains itself" : `is nested more than ${LIMITS.depth} deep`);
  });

  function refuse(what: string): never {
    throw new NotJsonError(`${clip(`result${path.map((key) => accessorText(key, 80)).join("")}`, 200)} ${what}`);
  }

  function put(text: string): void {
    count("chars", text.length);
    pieces.push(text);
  }

  function write(given: unknown): void {
    count("values", 1);
    if (types.isDate(given) && Number.isNaN(given.getTime())) refuse("is an invalid Date");
    const { toJSON } = Object(given);
    const value: unknown = typeof toJSON === "function" && !ArrayBuffer.isView(given) ? toJSON.call(given) : given;
    if (typeof value === "function" || typeof value === "symbol") refuse(`is a ${typeof value}`);
    if (typeof value === "number" && !Number.isFinite(value)) refuse(`is ${value}`);
    if (typeof value === "bigint") put(String(value));
    else if (typeof value !== "object" || value === null) put(JSON.stringify(value ?? null));
    else descend(value, punctuatedMembers(value), (_, member) => write(member));
  }

  /** Yields each member to be written, and writes the brackets, commas and keys around them. */
  function* punctuatedMembers(object: object): Iterable<JsonMember> {
    const isList = Array.isArray(object) || object instanceof Set || types.isTypedArray(object);
    let index = 0;
    put(isList ? "[" : "{");
    for (const member of isList ? object : fieldsOf(object)) {
      put(`${index > 0 ? "," : ""}${isList ? "" : `${JSON.stringify(member[0])}:`}`);
      yield isList ? [index, member] : member;
      index++;
    }
    put(isList ? "]" : "}");
  }

  function fieldsOf(object: object): [string, unknown][] {
    if (!(object instanceof Map)) {
      const kind = Object.prototype.toString.call(object).slice(8, -1);
      if (kind !== "Object") refuse(`is of the type ${kind}`);
      return Object.entries(object).filter(([, value]) => value !== undefined);
    }
    const fields = new Map<string, unknown>();
    for (const [key, value] of object) {
      if (Object(key) === key || fields.has(String(key))) refuse("is a Map whose keys cannot be told apart as text");
      fields.set(String(key), value);
    }
    return [...fields];
  }

  write(root);
  return pieces.join("");
}
