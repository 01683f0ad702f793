// Tracks the data in an agent's scope. A program may have one of its values hard-coded, and a trial runs after the
// call, when the data may have changed.
import { types } from "node:util";
import { isSdkTool } from "../../core/sdk-tool.js";
import { handleKind } from "../../values/handles.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { dataOf } from "../../values/readonly-view.js";
import { valuesOf } from "./objects.js";
import { DataTooLargeError, digestOfData, snapshot } from "./snapshot.js";

export type NamedData = Readonly<Record<string, unknown>>;

/** The scope is copied in every call, so data with more values than this is assumed not to change. */
const MAX_STATE_VALUES = 500;
const MAX_REACHED_OBJECTS = 50_000;

/** One variable of the scope, or one field of such a variable. */
interface ScopePart {
  /** The variable, and perhaps its field. */
  readonly path: readonly string[];
  readonly copy: unknown;
  /** An instance's fields are not shown to a model, and may be secrets. */
  readonly isShown: boolean;
  read(): unknown;
}

const isOpaque = (value: unknown) =>
  typeof value === "function" || (isObject(value) && (types.isProxy(value) || !!handleKind(value) || isSdkTool(value)));

function partOf(path: readonly string[], isShown: boolean, read: () => unknown): ScopePart[] {
  try {
    return isOpaque(read())
      ? []
      : [{ path, isShown, read, copy: snapshot(read(), { room: { values: MAX_STATE_VALUES } }) }];
  } catch (error) {
    if (error instanceof DataTooLargeError) return [];
    throw error;
  }
}

function partsOf(name: string, given: unknown): ScopePart[] {
  const value = dataOf(given);
  if (isOpaque(value)) return [];
  const keys = isObject(value) && !Array.isArray(value) && !ArrayBuffer.isView(value) ? Object.keys(value) : [];
  if (keys.length === 0) return partOf([name], true, () => value);
  const fields = keys.length > MAX_STATE_VALUES ? [] : keys;
  return fields.flatMap((key) => partOf([name, key], isPlainObject(value), () => ownValue(value as object, key)));
}

/** The small data in a scope, as it was at one moment. */
export class ScopeState {
  readonly #parts: readonly ScopePart[];
  #reached: Set<unknown> | "too many" | undefined;

  constructor(readonly scope: NamedData) {
    this.#parts = Object.entries(scope).flatMap(([name, value]) => partsOf(name, value));
  }

  /** The parts that a model may have been shown, by path. */
  get shown(): NamedData {
    return Object.fromEntries(
      this.#parts.flatMap(({ isShown, path, copy }) => (isShown ? [[path.join("."), copy]] : [])),
    );
  }

  /** The path of a part that the code mentions and that has changed since this state was taken. */
  changeIn(code: readonly string[]): string | undefined {
    // Each name, with its field if it has one: "db.count", but "db" where code takes the whole object.
    const names = new Set(
      code
        .join("\n")
        .replaceAll("?.", ".")
        .replaceAll("...", " ")
        .match(/(?<![\p{ID_Continue}$.])[\p{ID_Continue}$]+(\.[\p{ID_Continue}$]+)?/gu),
    );
    const hasChanged = ({ copy, read }: ScopePart) => {
      const [now] = partOf([], false, read);
      return !now || digestOfData(now.copy) !== digestOfData(copy);
    };
    const isMentioned = ({ path }: ScopePart) =>
      [...names].some((name) => name === path[0] || `${name}.`.startsWith(`${path.join(".")}.`));
    return this.#parts.find((part) => hasChanged(part) && isMentioned(part))?.path.join(".");
  }

  /** Whether the object is, or may be, a part of the scope. */
  mayHold(object: object): boolean {
    this.#reached ??= reachedFrom(this.scope);
    return this.#reached === "too many" || this.#reached.has(object);
  }
}

function reachedFrom(scope: NamedData): Set<unknown> | "too many" {
  const reached = new Set<unknown>([scope]);
  for (const object of reached as Set<object>) {
    for (const member of types.isProxy(object) || ArrayBuffer.isView(object) ? [] : valuesOf(object)) {
      if (isObject(member) && reached.add(dataOf(member)).size > MAX_REACHED_OBJECTS) return "too many";
    }
  }
  return reached;
}
