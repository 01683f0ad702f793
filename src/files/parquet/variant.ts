// A VARIANT is stored in a binary encoding, in typed columns ("shredded"), or partly in each. The decoder would round
// the typed decimals and lose a field named "value", so it is given only the binary parts.
import type { SchemaElement, SchemaTree } from "hyparquet";
import { isListLike } from "hyparquet/src/schema.js";
import { decodeVariantColumn } from "hyparquet/src/variant.js";
import { isPlainObject } from "../../values/kinds.js";

export interface CellConverter {
  /** Converts a value that has a column of its own. */
  leaf(value: unknown, element: SchemaElement): unknown;
  /** Converts a value in the binary part `encoded` of a VARIANT. */
  encodedLeaf(value: unknown, encoded: Uint8Array): unknown;
}

interface StoredVariant {
  readonly metadata?: Uint8Array;
  readonly value?: Uint8Array | null;
  readonly typed_value?: unknown;
}

function mapDeep(value: unknown, convert: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapDeep(item, convert));
  if (!isPlainObject(value)) return convert(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapDeep(item, convert)]));
}

export function variantValue(root: SchemaTree, stored: StoredVariant, converter: CellConverter): unknown {
  const decode = (value: Uint8Array) =>
    mapDeep(decodeVariantColumn({ metadata: stored.metadata, value }), (leaf) => converter.encodedLeaf(leaf, value));

  /** Undefined for a field that the object does not have. */
  const assemble = (node: SchemaTree, part: StoredVariant | null | undefined): unknown => {
    const decoded = part?.value ? decode(part.value) : undefined;
    const typed = part?.typed_value;
    const type = node.children.find(({ element }) => element.name === "typed_value");
    if (!type || typed === null || typed === undefined) return decoded;
    const [first] = type.children;
    if (!first) return converter.leaf(typed, type.element);
    if (isListLike(type)) {
      return (typed as StoredVariant[]).map((item) => assemble(first.children[0] ?? first, item) ?? null);
    }
    const fields = type.children.map((field) => {
      const { name } = field.element;
      return [name, assemble(field, Reflect.get(typed as object, name))];
    });
    return { ...(decoded as object), ...Object.fromEntries(fields.filter(([, value]) => value !== undefined)) };
  };
  return assemble(root, stored) ?? null;
}
