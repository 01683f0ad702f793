import { types } from "node:util";
import { describe, descriptionOf } from "../values/describe.js";
import { isPlainObject } from "../values/kinds.js";
import { ownMembers } from "../values/own-members.js";
import { fromLegacy, isLegacyTool } from "./legacy-tool.js";
import { canRun, fromSdk, isSdkTool } from "./sdk-tool.js";

type Values = Readonly<Record<string, unknown>>;

/** Makes our own of the AI SDK's tools and version 0.1.0's, also in a record or in a record of records. */
export function adoptTools(values: Values): Values {
  const entries = Object.entries(values).map(([name, value]) => [name, adopt(value, 0)] as const);
  return entries.every(([name, value]) => Object.is(value, values[name]))
    ? values
    : Object.freeze(Object.fromEntries(entries));
}

function adopt(value: unknown, depth: number): unknown {
  if (types.isProxy(value)) return value;
  if (isLegacyTool(value)) return fromLegacy(value);
  if (!isPlainObject(value)) return value;
  return canRun(value) ? fromSdk(value) : adoptMembers(value, depth);
}

function adoptMembers(value: object, depth: number): object {
  const members = depth < 2 ? ownMembers(value, depth > 0) : [];
  const isToolSet = members.some(([, held]) => !types.isProxy(held) && canRun(held));
  const changes = members.flatMap(([key, held]) => {
    const adopted = isToolSet && !types.isProxy(held) && isSdkTool(held) ? fromSdk(held) : adopt(held, depth + 1);
    return Object.is(adopted, held) ? [] : [[key, adopted] as const];
  });
  if (changes.length === 0) return value;
  // The user's record stays as it is, since the SDK may use it too.
  const changed = Object.getOwnPropertyDescriptors(Object.fromEntries(changes));
  const copy = Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(value), ...changed });
  const described = descriptionOf(value);
  return described === undefined ? copy : describe(copy, described);
}
