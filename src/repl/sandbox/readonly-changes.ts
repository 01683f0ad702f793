// A guest caches read-only data for good. Between the messages of a conversation, the host may change it all the same.
import { types } from "node:util";
import type { ExportTable } from "../membrane/export-table.js";

const notes = new WeakMap<ExportTable, (readonly [object, unknown[]])[]>();

function contentsOf(object: object): unknown[] {
  if (types.isProxy(object) || ArrayBuffer.isView(object)) return [];
  if (Array.isArray(object)) return object.slice();
  if (types.isMap(object) || types.isSet(object)) return [...object.entries()].flat();
  return types.isDate(object) ? [object.getTime()] : Object.entries(object).flat();
}

/** Notes the contents of the read-only objects that the guest holds. */
export function noteReadonlyData(exports: ExportTable): void {
  notes.set(
    exports,
    exports.readonlyValues().map((object) => [object, contentsOf(object)]),
  );
}

/** If any has changed since, the guest gets them all under new ids. Otherwise they keep their identity. */
export function refreshReadonlyData(exports: ExportTable): void {
  const hasChanged = notes.get(exports)?.some(([object, before]) => {
    const now = contentsOf(object);
    return now.length !== before.length || now.some((value, at) => !Object.is(value, before[at]));
  });
  notes.delete(exports);
  if (hasChanged) for (const object of exports.readonlyValues()) exports.retireId(object);
}
