import { types } from "node:util";
import type { Chance } from "../../core/repl.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { formatCount } from "../../values/text.js";
import { drawBytes } from "../chance.js";
import { isBinary } from "../channel/patches.js";
import { wireSize } from "./encoding.js";

// Services: globals that the guest borrows from the host, through proxies. Like all host functions, they are read-only.

const MAX_REQUEST_CHARS = 100_000;
const MAX_RANDOM_BYTES = 65_536;

const intl = () => Object.fromEntries(Object.getOwnPropertyNames(Intl).map((name) => [name, Reflect.get(Intl, name)]));

export function service(name: unknown): unknown {
  if (name === "Intl") return intl();
  return [URL, URLSearchParams, TextEncoder, TextDecoder].find((type) => type.name === name);
}

const LINEAR_TIME: ReadonlySet<unknown> = new Set([TextEncoder.prototype.encode, TextDecoder.prototype.decode]);

const charsOf = (value: unknown) =>
  Array.isArray(value) ? value.length + 1 : typeof value === "bigint" ? value.toString(16).length : wireSize(value);

/** An object that occurs in several places counts in each, as it would once converted to text. */
function fitsRequestLimit(args: readonly unknown[]): boolean {
  const pending = [...args];
  let chars = 0;
  while (pending.length > 0 && chars <= MAX_REQUEST_CHARS) {
    const value = pending.pop();
    chars += charsOf(value);
    if (chars > MAX_REQUEST_CHARS || !isObject(value) || isBinary(value) || types.isProxy(value)) continue;
    const collection = types.isMap(value) || types.isSet(value);
    for (const member of collection ? value : Object.keys(value).map((key) => ownValue(value, key)))
      pending.push(member);
  }
  return chars <= MAX_REQUEST_CHARS;
}

/** The host cannot be interrupted, so it refuses long input for work that might take more than linear time. */
export function checkServiceRequest(args: readonly unknown[], callee?: unknown): void {
  if (
    fitsRequestLimit(LINEAR_TIME.has(callee) ? args.filter((arg) => typeof arg !== "string" && !isBinary(arg)) : args)
  )
    return;
  throw new RangeError(
    `Intl, URL and the locale methods take at most ${formatCount(MAX_REQUEST_CHARS)} characters a call.`,
  );
}

const LOCALE_METHOD = /^(localeCompare|toLocale(String|DateString|TimeString|UpperCase|LowerCase))$/;

export function callLocaleMethod(name: string, self: unknown, ...args: unknown[]): unknown {
  const hasLocaleMethods = self instanceof Date || ["number", "bigint", "string"].includes(typeof self);
  if (!hasLocaleMethods || typeof name !== "string" || !LOCALE_METHOD.test(name))
    throw new TypeError("This has no locale method.");
  return Reflect.apply(Reflect.get(Object(self), name), self, args);
}

export function randomValues(count: number, chance: Chance | undefined): Uint8Array {
  if (count <= MAX_RANDOM_BYTES) return drawBytes(count, chance);
  throw new RangeError(`getRandomValues fills at most ${formatCount(MAX_RANDOM_BYTES)} bytes a call.`);
}
