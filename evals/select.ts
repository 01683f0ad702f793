import { UsageError } from "jaz-ts";
import type { Flags } from "./flags.js";
import { hashOf } from "./hashes.js";
import type { Limits } from "./runtimes/runtime.js";
import type { SuiteTask, TaskSpec } from "./suite.js";
import { checkSuite } from "./suite-checks.js";
import { loadSuite } from "./suites/index.js";
import { SETS } from "./task.js";
import { instances } from "./tasks/index.js";

interface Selection {
  readonly tasks: readonly SuiteTask[];
  readonly limits?: Partial<Limits>;
}

const setOf = ({ id, set, group = id }: TaskSpec) =>
  set ?? (Number.parseInt(hashOf(group).slice(0, 8), 16) % 5 === 0 ? "dev" : "held-out");

function builtInTasks({ set, seeds, level }: Flags): Selection {
  const tasks = (set === "all" ? SETS : [set]).flatMap((one) => instances(one, seeds));
  return { tasks: tasks.filter((task) => level?.includes(task.level) ?? true) };
}

async function suiteTasks(name: string, flags: Flags): Promise<Selection> {
  const { suite, source } = await loadSuite(name, flags.python);
  const specs = await suite.tasks(flags.data);
  checkSuite(name, specs, suite.limits);
  const tasks = specs
    .filter((spec) => flags.set === "all" || setOf(spec) === flags.set)
    .map((spec) => ({
      id: spec.id,
      kind: spec.kind ?? "all",
      fingerprint: async () => [spec, source],
      start: () => suite.start(spec),
    }));
  return { tasks, limits: suite.limits };
}

/** Takes from each kind in turn. A larger draw with the same seed holds the smaller one. */
function draw(tasks: readonly SuiteTask[], count: number, seed: number): SuiteTask[] {
  const shuffled = tasks
    .map((task) => ({ task, key: hashOf([seed, task.id]) }))
    .sort((a, b) => (a.key < b.key ? -1 : 1));
  const seen = new Map<string, number>();
  const ranked = shuffled.map(({ task }) => {
    const rank = seen.get(task.kind) ?? 0;
    seen.set(task.kind, rank + 1);
    return { task, rank };
  });
  const drawn = new Set(
    ranked
      .sort((a, b) => a.rank - b.rank)
      .slice(0, count)
      .map(({ task }) => task),
  );
  // In the suite's order, where neighbours tend to share the start of their prompts.
  return tasks.filter((task) => drawn.has(task));
}

/** The tasks that the flags ask for, and their suite's limits. */
export async function selectTasks(flags: Flags): Promise<Selection> {
  const { tasks, limits } = flags.suite ? await suiteTasks(flags.suite, flags) : builtInTasks(flags);
  const kinds = new Set(tasks.map(({ kind }) => kind));
  const unknown = flags.kind?.find((kind) => !kinds.has(kind));
  if (unknown && tasks.length > 0) {
    throw new UsageError(`The ${flags.set} set has no kind ${unknown}. It has ${[...kinds].join(", ")}.`);
  }
  const absent = flags.id?.find((id) => !tasks.some((task) => task.id === id));
  if (absent !== undefined) throw new UsageError(`The ${flags.set} set has no task ${absent}.`);
  const wanted = tasks.filter(({ id, kind }) => flags.id?.includes(id) ?? flags.kind?.includes(kind) ?? true);
  const chosen = draw(wanted, flags.tasks ?? Infinity, flags.seed).filter(({ id }) => id.includes(flags.only ?? ""));
  if (chosen.length === 0) {
    const drawn = flags.tasks ? " that --tasks drew" : "";
    throw new UsageError(`No task of the ${flags.set} set${drawn} fits --kind, --level and --only.`);
  }
  return { tasks: chosen, limits };
}
