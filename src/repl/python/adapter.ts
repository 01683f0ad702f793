import { inspect } from "node:util";
import { functionText, registerFunctionProxy } from "../../values/agent-code.js";
import { describeLike } from "../../values/describe.js";
import { isError } from "../../values/realm.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import type { AccessErrors, GuestLanguage, HostFunction } from "../membrane/language.js";
import { isCopiedKey } from "./encoding.js";
import { createProxy, type PythonGuest } from "./proxies.js";

const readOnly = (key: string) => new TypeError(`${JSON.stringify(key)} cannot be changed.`);

const ERRORS: AccessErrors = {
  unknownId: () => new TypeError("This object was given to another invoke."),
  opaqueRead: () => undefined,
  protectedWrite: (_, key) => readOnly(key),
  readOnly,
  copyExample: "list(rows) or dict(row)",
};

const WHOLE = { depth: null, maxArrayLength: null, maxStringLength: null, customInspect: false };

/** Invokes share the interpreter, so ids are never reused: a proxy that ends up in another invoke finds nothing. */
let lastExportId = 0;

function encodePrimitive(value: unknown): Wire {
  // Python's JSON parser would read a large whole number as an int.
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) return ["number", String(value)];
  return value === undefined ? null : (encodeLeaf(value) as Wire);
}

/** A method that does not use `this` is left as it is, and so keeps its identity. */
function bindMethod(method: HostFunction, self: unknown): HostFunction {
  const text = functionText(method);
  if (/^class\b/.test(text) || !/\b(this|super)\b|\[native code\]/.test(text)) return method;
  const bound = new Proxy(method, { apply: (_, __, args) => Reflect.apply(method, self, args) });
  registerFunctionProxy(
    bound,
    () => text,
    () => true,
  );
  return describeLike(bound, method);
}

/** Adapts the membrane to the Python package in `guest/`. The prefetch is a number of levels of nesting. */
export const pythonLanguage = (guest: PythonGuest): GuestLanguage<number> => ({
  isTrusted: true,
  errors: ERRORS,
  isExempt: (object) => guest.encoder.isRuntimeObject(object),
  nextExportId: () => ++lastExportId,

  defaultPrefetch: 3,
  encodePrimitive,
  encodeCopy: (value, depth) => guest.encoder.encodeCopy(value, depth),
  encodeReference: (value, id, depth) => guest.encoder.encodeReference(value, id, depth),
  isError,

  createProxy: (details) => createProxy(guest, details),
  releaseImport: (id) => guest.releaseImport(id),
  importsErrors: true,
  convertsValues: true,
  keyText: (key) => (isCopiedKey(key) ? inspect(key, WHOLE) : undefined),
  bindMethod,
});
