// Jest runs this package in a `vm` context that has its own `Error`, `Date` and so on. What Node makes, such as an
// error of `fs`, a `structuredClone` or a response's JSON, is no instance of those. This file also runs inside the
// sandbox, so it imports nothing.

type NodeVm = { runInThisContext(code: string): typeof globalThis };

const { process } = globalThis as { process?: { getBuiltinModule?(id: "node:vm"): NodeVm } };

/** The global object of Node's own modules. Outside Jest and the like, it is `globalThis`. */
export const nodeGlobal: typeof globalThis =
  process?.getBuiltinModule?.("node:vm").runInThisContext("globalThis") ?? globalThis;

const node = nodeGlobal === globalThis ? undefined : nodeGlobal;

export const isError = (value: unknown): value is Error =>
  value instanceof Error || (!!node && value instanceof node.Error);
export const isDate = (value: unknown): value is Date =>
  value instanceof Date || (!!node && value instanceof node.Date);
export const isRegExp = (value: unknown): value is RegExp =>
  value instanceof RegExp || (!!node && value instanceof node.RegExp);
export const isPromise = (value: unknown): value is Promise<unknown> =>
  value instanceof Promise || (!!node && value instanceof node.Promise);
export const isMap = (value: unknown): value is Map<unknown, unknown> =>
  value instanceof Map || (!!node && value instanceof node.Map);
export const isSet = (value: unknown): value is Set<unknown> =>
  value instanceof Set || (!!node && value instanceof node.Set);
