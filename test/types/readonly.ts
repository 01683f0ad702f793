import { type DeepReadonly, invoke, readonly } from "jaz-ts";
import { expectTypeOf } from "vitest";

const data = { rows: [{ id: 1, at: new Date() }], index: new Map([["a", { tags: new Set([1]) }]]) };
const view = readonly(data);
expectTypeOf(view).toEqualTypeOf<DeepReadonly<typeof data>>();
expectTypeOf(view.rows).toEqualTypeOf<readonly { readonly id: number; readonly at: Date }[]>();
expectTypeOf(view.index).toEqualTypeOf<ReadonlyMap<string, { readonly tags: ReadonlySet<number> }>>();
// @ts-expect-error a string needs no protection
readonly("text");
await invoke({ view });
