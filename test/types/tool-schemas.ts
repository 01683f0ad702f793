import { describe, invoke, type Tool, tool } from "jaz-ts";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const description = "Does it";
const Order = z.object({ id: z.number(), state: z.enum(["open", "paid"]) });

const list = tool({ description, input: z.object({ limit: z.number().default(5) }), run: ({ limit }) => limit });
expectTypeOf(list()).toEqualTypeOf<Promise<number>>();
expectTypeOf(list).toExtend<Tool<{ limit: number }, number>>();
expectTypeOf<Parameters<typeof list>[0]>().toEqualTypeOf<{ limit: number }>();
tool({ description, input: z.object({}), run: () => 1 })();
tool({ description, input: "{ limit?: number }", run: (given: { limit?: number }) => given })();
// @ts-expect-error the id is required
tool({ description, input: z.object({ id: z.number() }), run: () => 1 })();
// @ts-expect-error with no schema, nothing supplies the object
tool({ description, run: ({ limit }: { limit?: number }) => limit })();

const find = tool({ description, input: Number, output: Order, run: async (id) => ({ id, state: "open" }) });
expectTypeOf(find(1)).toEqualTypeOf<Promise<z.infer<typeof Order>>>();
expectTypeOf(tool({ description, output: Number, run: () => 1 })()).toEqualTypeOf<Promise<number>>();
expectTypeOf(tool({ description, output: "string[]", run: () => ["a"] })()).toEqualTypeOf<Promise<string[]>>();
// @ts-expect-error the state is missing
tool({ description, input: Number, output: Order, run: async (id) => ({ id }) });
// @ts-expect-error a text is no number
tool({ description, output: Number, run: () => "1" });

expectTypeOf(tool<string, number>({ description, run: (text) => text.length })).toEqualTypeOf<Tool<string, number>>();
export const wrap = <A, R>(run: (argument: A) => R): Tool<A, R> => tool({ description, run });
export const checked = <A, R>(input: z.ZodType<A>, run: (argument: A) => R): Tool<A, R> =>
  tool({ description, input, run });

const db = describe({ rows: [1] }, "In cents", { append: true });
expectTypeOf(db).toEqualTypeOf<{ rows: number[] }>();
await invoke({ db }, { descriptions: [[db, "Acme's", { append: true }]] });
await invoke({ db }, { descriptions: new Map([[db, "Acme's"]]) });
// @ts-expect-error an object is described, and not a name
await invoke({ db }, { descriptions: [["db", "Acme's"]] });
