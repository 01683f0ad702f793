import type { z } from "zod";
import { Random } from "../random.js";
import { faultOf } from "../task.js";

/** One call of a stream. Its tools may hold state, so it serves one attempt. */
export interface Instance {
  readonly inputs: Record<string, unknown>;
  /** Tools over a world that no other instance shares. */
  readonly scope?: Record<string, unknown>;
  readonly expected: unknown;
  /** One line for each effect on the world. The tools add to `actual`. */
  readonly effects?: { readonly expected: readonly string[]; readonly actual: readonly string[] };
}

/** One job, which an agent is called for again and again. */
export interface Stream {
  readonly name: string;
  readonly kind: "stable" | "changed" | "rare" | "judgement";
  readonly task: string;
  readonly input: z.ZodObject;
  readonly returns: z.ZodType;
  /** Whether the instance at this index has the changed shape or the rare case. */
  isChanged?(index: number, count: number): boolean;
  make(random: Random, changed: boolean): Instance;
}

/** Every stream has at least three times this many distinct instances. */
export const MAX_INSTANCES = 1_000;

/** The same distinct instances every time, each with a new world. */
export function instancesOf(stream: Stream, count: number): Instance[] {
  const byInputs = new Map<string, Instance>();
  for (let seed = 0; byInputs.size < count; seed++) {
    const changed = stream.isChanged?.(byInputs.size, count) ?? false;
    const instance = stream.make(new Random(`${stream.name}/${seed}`), changed);
    const key = JSON.stringify(instance.inputs);
    if (!byInputs.has(key)) byInputs.set(key, instance);
  }
  return [...byInputs.values()];
}

/** Why a call that returned `value` fails, or undefined if it passes. Effects may come in any order. */
export function faultIn(
  { task, returns }: Stream,
  { expected, effects }: Instance,
  value: unknown,
): string | undefined {
  const fault = faultOf({ task, returns, expected, solution: [] }, value, 0);
  if (fault || !effects) return fault;
  return effects.actual.toSorted().join("\n") === effects.expected.toSorted().join("\n") ? undefined : "wrong effects";
}
