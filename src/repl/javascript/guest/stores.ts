// Only for replays under version 1 of the language, which had no replicas. There an object that the agent stored
// was copied, and the turn ended with an error if it went on to change the original.
import { handlerOf } from "./import-table.js";
import { replicaId } from "./replicas.js";

const MAX_MEMBERS = 200_000;
const stored = new Map<object, unknown[]>();
let remembered = 0;

const isOwnData = (value: unknown): value is object =>
  typeof value === "object" &&
  value !== null &&
  replicaId(value) === undefined &&
  !handlerOf(value) &&
  [Object.prototype, Array.prototype, Map.prototype, Set.prototype, null].includes(Object.getPrototypeOf(value));

/** Every key and value in an object, to any depth. */
function membersOf(root: object): unknown[] {
  const members: unknown[] = [];
  const objects = new Set([root]);
  for (const object of objects) {
    const listed = Array.isArray(object) || object instanceof Set;
    const own = listed ? object : [...(object instanceof Map ? object : Object.entries(object))].flat();
    for (const member of own) {
      if (members.push(member) > MAX_MEMBERS) return members;
      if (isOwnData(member)) objects.add(member);
    }
    members.push(objects.size);
  }
  return members;
}

export function noteStored(value: unknown): void {
  if (!isOwnData(value) || (remembered > MAX_MEMBERS && !stored.has(value))) return;
  const members = membersOf(value);
  remembered += members.length;
  stored.set(value, members);
}

export function forgetStores(): void {
  stored.clear();
  remembered = 0;
}

export function checkStores(): void {
  const lost = [...stored].some(([object, before]) => {
    const now = membersOf(object);
    return now.length !== before.length || now.some((member, at) => !Object.is(member, before[at]));
  });
  forgetStores();
  if (!lost) return;
  throw new Error(
    "You stored an object of yours in one that you were given, which made a copy, and then changed the original. " +
      "The copy lacks those changes: store it again, or read the copy back and change that.",
  );
}
