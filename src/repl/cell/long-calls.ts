// Calls such as `Math.max(...rows)`, whose arguments may be more than an engine can pass. This file also runs inside
// the sandbox.

type Method = (...args: unknown[]) => unknown;
type MethodCaller = (name: string, method: Method, self: unknown, args: unknown[]) => unknown;

/** The compiler sends a call of a method with one of these names through `methodTakingList`, if it has a spread. */
export const LONG_CALL_NAMES = /^(max|min|push|fromCharCode|fromCodePoint)$/;

/** QuickJS takes 65,534, and V8 as many as its stack has room for. */
const MAX_ARGUMENTS = 16_384;

const { max, min } = Math;
const { fromCharCode, fromCodePoint } = String;

/** How to make the whole call's result from those of calls with parts of its arguments, if that can be done. */
function combinerFor(name: string, method: unknown, self: unknown): ((results: unknown[]) => unknown) | undefined {
  if (method === max || method === min) return (results) => (method as Method)(...results);
  if (method === fromCharCode || method === fromCodePoint) return (results) => results.join("");
  return name === "push" && Array.isArray(self) ? (results) => results.at(-1) : undefined;
}

/** `self[name]` as a function of the list of its arguments. */
export const methodTakingList = (call: MethodCaller) => (self: Record<string, Method>, name: string) => {
  const method = self[name];
  return (args: unknown[]): unknown => {
    if (typeof method !== "function") throw new TypeError(`${name} is not a function`);
    const combine = args.length > MAX_ARGUMENTS && combinerFor(name, method, self);
    if (!combine) return call(name, method, self, args);
    const results: unknown[] = [];
    for (let at = 0; at < args.length; at += MAX_ARGUMENTS) {
      results.push(call(name, method, self, args.slice(at, at + MAX_ARGUMENTS)));
    }
    return combine(results);
  };
};
