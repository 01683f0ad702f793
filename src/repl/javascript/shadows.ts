// The host's record of the rows that it has sent. With it, a row that has not changed is not sent again.
import { types } from "node:util";
import { isPlainObject } from "../../values/kinds.js";
import { isLeaf } from "../channel/patches.js";
import type { ExportTable } from "../membrane/export-table.js";
import { dataFields, hasWellKnownSymbol } from "../membrane/reflection.js";

/** A row's fields as the guest has them. */
interface Shadow {
  readonly keys: readonly string[];
  readonly values: readonly unknown[];
}

/** The shadow of a read-only row, which is never compared. */
const UNCHANGING: Shadow = { keys: [], values: [] };

/** These can change while the row still holds the same object, so a row that holds one is always sent again. */
const isMutableCopy = (value: unknown) =>
  typeof value === "object" && value !== null && (types.isProxy(value) || isLeaf(value));

function matches({ keys, values }: Shadow, row: object): boolean {
  const now = dataFields(row, keys);
  if (!now) return false;
  for (let at = 0; at < now.length; at++) if (!Object.is(now[at], values[at])) return false;
  return isPlainObject(row) && !hasWellKnownSymbol(row);
}

export class RowShadows {
  #byId: (Shadow | undefined)[] = [];
  #version = 0;

  /**
   * Starts a reply that may change shadows, and returns its version. `applied` is the latest version that the guest
   * took in completely. If it was stopped or rolled back since, nothing is known of what it has.
   */
  startUpdate(applied: unknown): number {
    if (applied !== this.#version) this.#byId = [];
    return ++this.#version;
  }

  has(id: number): boolean {
    return this.#byId[id] !== undefined;
  }

  isCurrent(id: number, row: object): boolean {
    const shadow = this.#byId[id];
    return shadow !== undefined && (shadow === UNCHANGING || matches(shadow, row));
  }

  remember(id: number, keys: readonly string[], values: readonly unknown[], isReadonly: boolean): void {
    // A gap would turn the array into a dictionary.
    while (this.#byId.length < id) this.#byId.push(undefined);
    if (isReadonly) this.#byId[id] = UNCHANGING;
    else this.#byId[id] = values.some(isMutableCopy) ? undefined : { keys, values };
  }

  /** Called whenever the guest's copy of a row changes in any other way, or is gone. */
  forget(id: number): void {
    if (id < this.#byId.length) this.#byId[id] = undefined;
  }
}

const tables = new WeakMap<ExportTable, RowShadows>();

export function shadowsOf(exports: ExportTable): RowShadows {
  const known = tables.get(exports);
  if (known) return known;
  const shadows = new RowShadows();
  tables.set(exports, shadows);
  exports.onRelease((id) => shadows.forget(id));
  return shadows;
}
