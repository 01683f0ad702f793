import { z } from "zod";
import type { Random } from "./random.js";
import type { Episode } from "./suite.js";

export const SETS = ["dev", "held-out"] as const;
export const LEVELS = ["easy", "medium", "hard"] as const;
export type Level = (typeof LEVELS)[number];

/** It runs in this process for every runtime, and only JSON goes in and out. */
export interface HostFunction {
  readonly doc: string;
  readonly parameters: readonly string[];
  /** The parameters as one object, for a runtime that has only tools. */
  readonly input: z.ZodObject;
  call(values: readonly unknown[]): unknown;
}

/** One instance of a family. Its functions may hold state, so it serves one attempt. */
export interface Task {
  /** The agent gets this, `data` and `functions` as its inputs. It names no programming language. */
  readonly task: string;
  readonly data?: Readonly<Record<string, unknown>>;
  readonly functions?: Readonly<Record<string, HostFunction>>;
  readonly returns: z.ZodType;
  readonly expected: unknown;
  /** Whether the functions were left in the state that the task asks for. */
  readonly done?: () => boolean;
  /** The fewest sub-invokes that must return. */
  readonly subInvokes?: number;
  /** Scripted replies that pass. No model sees them. */
  readonly solution: readonly string[];
  readonly subSolution?: string;
}

export interface Family {
  readonly level: Level;
  make(random: Random): Task;
}

export type Families = Readonly<Record<(typeof SETS)[number], Readonly<Record<string, Family>>>>;

const atLevel = (level: Level) => (make: Family["make"]) => ({ level, make });
export const [easy, medium, hard] = [atLevel("easy"), atLevel("medium"), atLevel("hard")];

export function hostFunction<Shape extends z.ZodRawShape>(
  doc: string,
  shape: Shape,
  run: (named: z.output<z.ZodObject<Shape>>) => unknown,
): HostFunction {
  const [parameters, input] = [Object.keys(shape), z.object(shape)];
  const call = (values: readonly unknown[]) => {
    if (values.length !== parameters.length) throw new Error(`The arguments must be: (${parameters.join(", ")}).`);
    const named = input.safeParse(Object.fromEntries(parameters.map((name, at) => [name, values[at]])));
    if (!named.success) throw new Error(faultsIn(named.error));
    return structuredClone(run(named.data) ?? null);
  };
  return { doc, parameters, input, call };
}

export function lookUp<Key, Value>(table: ReadonlyMap<Key, Value>, key: Key): Value {
  if (!table.has(key)) throw new Error(`${JSON.stringify(key)} is not known.`);
  return table.get(key) as Value;
}

export const faultsIn = ({ issues }: z.ZodError): string =>
  issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message))
    .join("; ");

/** Lets a mean be rounded to two decimals. */
const TOLERANCE = 0.0051;

function same(value: unknown, expected: unknown): boolean {
  if (typeof expected === "number") return typeof value === "number" && Math.abs(value - expected) < TOLERANCE;
  if (typeof expected !== "object" || expected === null) return value === expected;
  const [given, wanted] = [new Map(Object.entries(value ?? {})), Object.entries(expected)];
  return given.size === wanted.length && wanted.every(([key, part]) => same(given.get(key), part));
}

/** Why an attempt that returned `value` fails, or undefined if it passes. */
export function faultOf(task: Task, value: unknown, subInvokes: number): string | undefined {
  const typed = task.returns.safeParse(value);
  if (!typed.success || !same(typed.data, task.expected)) return "wrong answer";
  if (task.done?.() === false) return "work not done";
  return subInvokes < (task.subInvokes ?? 0) ? "too few sub-invokes" : undefined;
}

export const episodeOf = (task: Task): Episode => ({
  task: task.task,
  data: task.data,
  functions: task.functions,
  returns: task.returns,
  check: (value, { subInvokes }) => ({ fault: faultOf(task, value, subInvokes), expected: task.expected }),
});
