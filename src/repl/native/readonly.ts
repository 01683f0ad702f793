// Read-only data in the native REPL. Agent code holds views, and the host gets its own objects back for them.

import { types } from "node:util";
import { isAgentInvoke } from "../../core/agent-invoke.js";
import type { ReadonlyData } from "../../core/repl.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject } from "../../values/kinds.js";
import { holdsAny, replaceDeep } from "../../values/plain-data.js";
import { dataOf, isHolder, isView, viewOf, viewsExist } from "../../values/readonly-view.js";
import type { CallConverter } from "../policy/property-guard.js";

interface ViewBoundary extends CallConverter {
  /** A value of the host's as agent code gets it: a view, if it is part of the read-only data. */
  toAgent(value: unknown): unknown;
  /** A value of the agent's with the host's own objects in place of all views. */
  toHost(value: unknown): unknown;
}

export function viewBoundary(data: ReadonlyData | undefined): ViewBoundary {
  /** The host's containers, which go back to it as they are even if it put a view in them. */
  const fromHost = new WeakSet<object>();
  const isFromHost = (object: object) => fromHost.has(object);
  const protect = (object: object) => (isView(object) || data?.has(object) ? viewOf(object) : undefined);

  function toAgent(value: unknown): unknown {
    if (!isObject(value) || !viewsExist()) return value;
    if (isView(value)) data?.add(dataOf(value));
    const view = protect(value);
    if (view) return view;
    if (isHolder(value)) return replaceDeep(value, protect);
    // A selection of rows. To search every result in depth would make each call as slow as its result is large.
    const first = Array.isArray(value) && !types.isProxy(value) ? ownValue(value, 0) : undefined;
    if (isObject(first) && data?.has(first))
      return (value as unknown[]).map((row) => (isObject(row) && protect(row)) || row);
    // A list of views was made by the agent that started this invoke.
    if (!isView(first)) fromHost.add(value);
    return value;
  }

  function toHost(value: unknown): unknown {
    if (!viewsExist()) return value;
    const replace = (object: object) => (isView(object) || isFromHost(object) ? dataOf(object) : undefined);
    return replaceDeep(value, replace);
  }

  const argument = (value: unknown) => (holdsAny(value, isView, isFromHost) ? toHost(value) : value);

  return {
    toAgent,
    toHost,
    argumentsFor: (fn, args) => (!viewsExist() || isAgentInvoke(fn) ? args : args.map(argument)),
    resultOf(fn, result) {
      if (!types.isPromise(result)) return toAgent(result);
      // A promise with members of its own would lose them.
      const isBare = Object.getPrototypeOf(result) === Promise.prototype && Object.keys(result).length === 0;
      if (!data || data.isEmpty || !isBare) return result;
      return result.then(isAgentInvoke(fn) ? (value) => replaceDeep(value, protect) : toAgent);
    },
  };
}

/** The standard function refuses a proxy, and so the very data that the agent is told to copy. */
export const cloneWithViews: typeof structuredClone = (value, options) => {
  const plain = viewsExist() ? replaceDeep(value, (object) => (isView(object) ? dataOf(object) : undefined)) : value;
  return structuredClone(plain as typeof value, options);
};
