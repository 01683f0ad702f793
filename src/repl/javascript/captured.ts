/** The guest runtime's code starts with this, since agent code may declare its own global named `Map`. */
export const CAPTURE_BUILT_INS =
  "const { Array, ArrayBuffer, Date, Error, Function, JSON, Map, Math, Number, Object, Promise, Proxy, Reflect, " +
  "RegExp, Set, String, Symbol, TypeError, Uint8Array, WeakMap, WeakRef, WeakSet } = globalThis;";
