import { types } from "node:util";
import { isAgentMade } from "../../values/agent-code.js";
import { isObject } from "../../values/kinds.js";

/** What some values hold, at any depth. */
export interface Reach {
  readonly objects: ReadonlySet<object>;
  /** Whether a function, instance or generator of an agent's is among them, which may hold anything. */
  readonly hasAgentCode: boolean;
}

function* membersOf(object: object): Generator<unknown> {
  if (Array.isArray(object)) yield* Array.prototype.values.call(object);
  else if (types.isMap(object)) for (const entry of Map.prototype.entries.call(object)) yield* entry;
  else if (types.isSet(object)) yield* Set.prototype.values.call(object);
  else if (!ArrayBuffer.isView(object)) {
    for (const key of Reflect.ownKeys(object)) {
      const found = Object.getOwnPropertyDescriptor(object, key);
      yield found?.value ?? found?.get;
    }
    // Where the native REPL's instances have their methods.
    yield Object.getPrototypeOf(object);
  }
}

/** Breadth first, through at most `maxMembers` of each object and `maxObjects` in all. It runs no getter. */
export function reachOf(roots: Iterable<unknown>, { maxObjects = Infinity, maxMembers = Infinity } = {}): Reach {
  const objects = new Set([...roots].filter(isObject));
  let hasAgentCode = false;
  for (const object of objects) {
    if (typeof object === "function" || types.isProxy(object) || types.isGeneratorObject(object)) {
      hasAgentCode ||= isAgentMade(object);
      continue;
    }
    let count = 0;
    for (const member of membersOf(object)) {
      if (objects.size >= maxObjects || count++ >= maxMembers) break;
      if (isObject(member)) objects.add(member);
    }
  }
  return { objects, hasAgentCode };
}
