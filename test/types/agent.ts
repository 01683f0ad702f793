import { type AgentProgram, agent } from "jaz-ts/agent";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const input = z.object({ lines: z.array(z.number()), currency: z.string().default("EUR") });
const total = agent({
  name: "total",
  task: "Total the lines",
  input,
  returns: z.number(),
  check(result, inputs) {
    expectTypeOf(result).toBeNumber();
    expectTypeOf(inputs).toEqualTypeOf<{ readonly lines: readonly number[]; readonly currency: string }>();
    return result >= 0 || "It is negative.";
  },
});

expectTypeOf(total({ lines: [1] }, { tenant: "ann" })).toEqualTypeOf<Promise<number>>();
expectTypeOf(total.programs()).toEqualTypeOf<Promise<AgentProgram[]>>();
expectTypeOf([{ lines: [1] }].map((inputs) => total(inputs))).toEqualTypeOf<Promise<number>[]>();
expectTypeOf(agent({ name: "any", task: "Answer" })({ anything: 1 })).toEqualTypeOf<Promise<unknown>>();

// @ts-expect-error: the lines are numbers
total({ lines: ["1"] });
// @ts-expect-error: a key names one call
agent({ name: "total", task: "Total the lines", key: "a" });
// @ts-expect-error: the counts are read-only
total.stats.calls = 0;
