import { types } from "node:util";
import { JazError } from "../values/errors.js";
import { keyText } from "../values/inspect-short.js";
import { clip } from "../values/text.js";

const MAX_DEPTH = 1_000;
const MAX_CHARS = 200_000_000;
const MAX_VALUES = 10_000_000;

/** Says which part of a value has no JSON form. */
export class NotJson extends JazError {}

/**
 * A value as JSON. `JSON.stringify` would turn a Map into `{}` and NaN into `null` without a word, so this writes
 * maps, sets, typed arrays and big integers as what they hold, and refuses what has no JSON form.
 */
export function jsonText(root: unknown): string {
  const path: string[] = [];
  const holders = new Set<object>();
  const pieces: string[] = [];
  let chars = 0;
  let values = 0;

  function refuse(what: string): never {
    throw new NotJson(`${clip(`result${path.join("")}`, 200)} ${what}`);
  }

  function put(text: string): void {
    chars += text.length;
    if (chars > MAX_CHARS) throw new NotJson("it is over 200 million characters long");
    pieces.push(text);
  }

  function write(given: unknown): void {
    if (++values > MAX_VALUES) throw new NotJson("it holds over ten million values");
    if (types.isDate(given) && Number.isNaN(given.getTime())) refuse("is an invalid Date");
    const { toJSON } = Object(given);
    const value: unknown = typeof toJSON === "function" && !ArrayBuffer.isView(given) ? toJSON.call(given) : given;
    if (typeof value === "function" || typeof value === "symbol") refuse(`is a ${typeof value}`);
    if (typeof value === "number" && !Number.isFinite(value)) refuse(`is ${value}`);
    if (typeof value === "bigint") put(String(value));
    else if (typeof value !== "object" || value === null) put(JSON.stringify(value ?? null));
    else writeObject(value);
  }

  function writeObject(object: object): void {
    if (holders.has(object)) refuse("contains itself");
    if (holders.size >= MAX_DEPTH) refuse(`is nested more than ${MAX_DEPTH} deep`);
    holders.add(object);
    const listed = Array.isArray(object) || object instanceof Set || types.isTypedArray(object);
    let count = 0;
    put(listed ? "[" : "{");
    for (const member of listed ? object : fieldsOf(object)) {
      const [key, value] = listed ? [undefined, member] : member;
      path.push(key === undefined ? `[${count}]` : keyText(key) === key ? `.${key}` : `[${keyText(key)}]`);
      put(`${count++ > 0 ? "," : ""}${key === undefined ? "" : `${JSON.stringify(key)}:`}`);
      write(value);
      path.pop();
    }
    put(listed ? "]" : "}");
    holders.delete(object);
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
