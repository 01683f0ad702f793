// The data in an agent's scope. A program may have a value of it written in, and a trial sees it as it is later.
import { types } from "node:util";
import { isSdkTool } from "../../core/sdk-tool.js";
import { handleKind } from "../../values/handles.js";
import { ownValue } from "../../values/inspect-short.js";
import { isObject, isPlainObject } from "../../values/kinds.js";
import { isContainer } from "../../values/plain-data.js";
import { dataOf } from "../../values/readonly-view.js";
import { DataTooLargeError, digestOfData, snapshot } from "./snapshot.js";

export type NamedData = Readonly<Record<string, unknown>>;

/** The scope is looked at in every call, so larger data in it is taken to stay as it is. */
const MAX_STATE_VALUES = 500;
const MAX_REACHED_OBJECTS = 50_000;

/** One variable of the scope, or one field of such a variable. */
interface ScopePart {
  /** The last word by which code names it. */
  readonly word: string;
  readonly path: string;
  readonly copy: unknown;
  /** An instance's fields are not shown to a model, and may be secrets. */
  readonly isShown: boolean;
  read(): unknown;
}

const isOpaque = (value: unknown) =>
  typeof value === "function" || (isObject(value) && (types.isProxy(value) || !!handleKind(value) || isSdkTool(value)));

function partOf(word: string, path: string, isShown: boolean, read: () => unknown): ScopePart[] {
  try {
    return isOpaque(read())
      ? []
      : [{ word, path, isShown, read, copy: snapshot(read(), { room: { values: MAX_STATE_VALUES } }) }];
  } catch (error) {
    if (error instanceof DataTooLargeError) return [];
    throw error;
  }
}

function partsOf(name: string, given: unknown): ScopePart[] {
  const value = dataOf(given);
  if (isOpaque(value)) return [];
  const keys = isObject(value) && !Array.isArray(value) && !ArrayBuffer.isView(value) ? Object.keys(value) : [];
  if (keys.length === 0) return partOf(name, name, true, () => value);
  const fields = keys.length > MAX_STATE_VALUES ? [] : keys;
  return fields.flatMap((key) =>
    partOf(key, `${name}.${key}`, isPlainObject(value), () => ownValue(value as object, key)),
  );
}

/** The small data in a scope, as it was at one moment. */
export class ScopeState {
  readonly #parts: readonly ScopePart[];
  #reached: Set<unknown> | "too many" | undefined;

  constructor(readonly scope: NamedData) {
    this.#parts = Object.entries(scope).flatMap(([name, value]) => partsOf(name, value));
  }

  /** What a model may have seen of it, by path. */
  get shown(): NamedData {
    return Object.fromEntries(this.#parts.flatMap(({ isShown, path, copy }) => (isShown ? [[path, copy]] : [])));
  }

  /** The path of a part that this code mentions, and that has changed since. */
  changeIn(code: readonly string[]): string | undefined {
    const words = new Set(code.join("\n").match(/[\p{ID_Continue}$]+/gu));
    const hasChanged = ({ copy, read }: ScopePart) => {
      const [now] = partOf("", "", false, read);
      return !now || digestOfData(now.copy) !== digestOfData(copy);
    };
    const isMentioned = ({ word, path, isShown }: ScopePart) =>
      words.has(word) ||
      (isShown && new RegExp(`${path.split(".")[0]?.replaceAll("$", "\\$")}\\s*[[),;]`).test(code.join("\n")));
    return this.#parts.find((part) => isMentioned(part) && hasChanged(part))?.path;
  }

  /** Whether a write to the object would outlast the call, as far as can be told. */
  isLasting(object: object): boolean {
    this.#reached ??= reachedFrom(this.scope);
    return !isContainer(object) || this.#reached === "too many" || this.#reached.has(object);
  }
}

function reachedFrom(scope: NamedData): Set<unknown> | "too many" {
  const reached = new Set<unknown>([scope]);
  for (const object of reached as Set<object>) {
    if (types.isProxy(object) || ArrayBuffer.isView(object)) continue;
    const isCollection = Array.isArray(object) || types.isMap(object) || types.isSet(object);
    for (const member of isCollection ? object.values() : Object.keys(object).map((key) => ownValue(object, key))) {
      if (isObject(member) && reached.add(dataOf(member)).size > MAX_REACHED_OBJECTS) return "too many";
    }
  }
  return reached;
}
