import { types } from "node:util";
import { describeLike } from "../values/describe.js";
import { isPlainObject } from "../values/kinds.js";
import { ownMembers } from "../values/own-members.js";
import { fromLegacy, isLegacyTool } from "./legacy-tool.js";
import { adaptedSdkTool, isRunnableSdkTool, isSdkTool } from "./sdk-tool.js";

type NamedValues = Readonly<Record<string, unknown>>;

/** Wraps the tools of the AI SDK and of version 0.1.0 as our own tools, down to two levels inside records. */
export function adoptTools(values: NamedValues): NamedValues {
  const entries = Object.entries(values).map(([name, value]) => [name, adopt(value, 0)] as const);
  return entries.every(([name, value]) => Object.is(value, values[name]))
    ? values
    : Object.freeze(Object.fromEntries(entries));
}

function adopt(value: unknown, depth: number): unknown {
  if (types.isProxy(value)) return value;
  if (isLegacyTool(value)) return fromLegacy(value);
  if (!isPlainObject(value)) return value;
  return isRunnableSdkTool(value) ? adaptedSdkTool(value) : adoptMembers(value, depth);
}

function adoptMembers(value: object, depth: number): object {
  const members = depth < 2 ? ownMembers(value, depth > 0) : [];
  const isToolSet = members.some(([, held]) => !types.isProxy(held) && isRunnableSdkTool(held));
  const changes = members.flatMap(([key, held]) => {
    const adopted =
      isToolSet && !types.isProxy(held) && isSdkTool(held) ? adaptedSdkTool(held) : adopt(held, depth + 1);
    return Object.is(adopted, held) ? [] : [[key, adopted] as const];
  });
  if (changes.length === 0) return value;
  // The user's record stays as it is, since the SDK may use it too.
  const changed = Object.getOwnPropertyDescriptors(Object.fromEntries(changes));
  const copy = Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(value), ...changed });
  return describeLike(copy, value);
}
