import { types } from "node:util";
import { isAgentMade } from "../../values/agent-code.js";
import { isObject } from "../../values/kinds.js";

interface Reachable {
  readonly objects: ReadonlySet<object>;
  /** Whether an agent's function, instance or generator was found. Its closure may reference anything. */
  readonly hasAgentCode: boolean;
}

function* membersOf(object: object): Generator<unknown> {
  if (Array.isArray(object)) yield* Array.prototype.values.call(object);
  else if (types.isMap(object)) for (const entry of Map.prototype.entries.call(object)) yield* entry;
  else if (types.isSet(object)) yield* Set.prototype.values.call(object);
  else if (!ArrayBuffer.isView(object)) {
    for (const key of Reflect.ownKeys(object)) {
      const descriptor = Object.getOwnPropertyDescriptor(object, key);
      yield descriptor?.value ?? descriptor?.get;
    }
    // An instance made in the native REPL has the agent's methods on its prototype.
    yield Object.getPrototypeOf(object);
  }
}

/** Searches breadth first, through at most `maxMembers` of each object and `maxObjects` in all. Runs no getter. */
export function reachableFrom(
  roots: Iterable<unknown>,
  { maxObjects = Infinity, maxMembers = Infinity } = {},
): Reachable {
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
