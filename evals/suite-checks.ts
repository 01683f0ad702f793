// Refuses a suite's mistakes, which would otherwise become scores.
import { UsageError } from "jaz-ts";
import { z } from "zod";
import type { Episode, TaskSpec, Verdict } from "./suite.js";
import { faultsIn, SETS } from "./task.js";

const [text, count] = [z.string().min(1), z.int().positive()];
const [record, callable] = [
  z.record(z.string(), z.unknown()),
  z.custom((value) => typeof value === "function", "not a function"),
];

const TaskSpecs = z.array(
  z.object({ id: text, kind: text.optional(), set: z.enum(SETS).optional(), group: text.optional() }),
);
const Limits = z
  .strictObject({ turns: count, calls: count, depth: count, window: count, repeats: count, failFast: z.boolean() })
  .partial();
const EpisodeFields = z
  .strictObject({
    task: text,
    data: record,
    tools: z.record(z.string(), z.object({ description: z.string(), input: record, run: callable })),
    functions: record,
    returns: z.instanceof(z.ZodType),
    messages: z.array(z.strictObject({ text: z.string(), newTools: z.array(text).optional() })).min(1),
    answered: callable,
    needsNoValue: z.boolean(),
    minTurns: count,
    check: callable,
    close: callable,
  })
  .partial()
  .required({ task: true, check: true });

function check(schema: z.ZodType, value: unknown, what: string): void {
  const { error } = schema.safeParse(value);
  if (error) throw new UsageError(`${what}: ${faultsIn(error)}`);
}

export function checkSuite(name: string, specs: readonly TaskSpec[], limits: unknown = {}): void {
  check(Limits, limits, `The limits of ${name} are wrong`);
  check(TaskSpecs, specs, `The tasks of ${name} must be a list, each with an id`);
  const ids = new Set<string>();
  const twice = specs.find(({ id }) => ids.size === ids.add(id).size);
  if (twice) throw new UsageError(`${name} has two tasks with the id ${twice.id}.`);
}

export function checkEpisode(episode: Episode): void {
  check(EpisodeFields, episode, "What the suite's start gave is wrong");
  const names = ["task", ...[episode.data, episode.tools, episode.functions].flatMap((one) => Object.keys(one ?? {}))];
  const twice = names.find((name, at) => names.indexOf(name) < at);
  if (twice) throw new UsageError(`The task, its data and its tools need names of their own, and two are ${twice}.`);
}

/** A checker that forgot to return, or gave a score or an empty list, must not pass anything. */
export function verdictOf(checked: boolean | Verdict): Verdict {
  if (typeof checked === "boolean") return checked ? {} : { fault: "wrong answer" };
  const keys = Object.keys(Object(checked));
  if (keys.length > 0 && keys.every((key) => key === "fault" || key === "expected")) return checked;
  throw new UsageError(`A check must give true, false or { fault, expected }, not ${JSON.stringify(checked)}.`);
}
