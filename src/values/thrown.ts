import { types } from "node:util";
import { inspectBounded, ownValue } from "./inspect-short.js";
import { instanceText } from "./instances.js";
import { className } from "./kinds.js";
import type { PropertyFilter } from "./preview-context.js";
import { isError } from "./realm.js";
import { clip } from "./text.js";

const LIMITS = { chars: 1_000, items: 10, stringChars: 1_000, depth: 4 };

function shown(thrown: unknown, hides: PropertyFilter | undefined): string {
  const instance = (object: object) => clip(instanceText(object, hides), LIMITS.chars);
  try {
    return inspectBounded(thrown, { ...LIMITS, hides, instance }).text;
  } catch {
    return "(unreadable)";
  }
}

/** An `Error` for anything that code has thrown. Its message shows the value, and its `cause` is the value. */
export function errorFromThrown(thrown: unknown, hides: PropertyFilter | undefined): Error {
  if (isError(thrown)) return thrown;
  // An error of another realm, such as a `vm` context.
  if (types.isNativeError(thrown)) {
    const message = ownValue(thrown, "message");
    const error = new Error(typeof message === "string" ? message : "", { cause: thrown });
    return Object.assign(error, { name: className(thrown) });
  }
  const isMessage = typeof thrown === "string" && thrown !== "";
  return new Error(isMessage ? thrown : `${shown(thrown, hides)} was thrown`, { cause: thrown });
}
