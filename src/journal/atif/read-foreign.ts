import type { Trace, TraceInvoke } from "../trace.js";
import { newTurn, noUsage, queriesOf, walkInvokes } from "../tree.js";
import { type AtifDocument, type AtifReference, parseDocument } from "./document.js";
import { StepReader } from "./foreign-steps.js";
import { addPythonJaz, isPythonJaz } from "./python-jaz.js";

/** A trajectory, and a function to open the files that it refers to, which returns undefined if it cannot. */
export interface AtifSource {
  readonly document: AtifDocument;
  open(path: string): Promise<AtifSource | undefined>;
}

interface QueuedTrajectory {
  readonly source: AtifSource;
  readonly depth: number;
  readonly into: TraceInvoke[];
}

/** Reads the trajectories of another agent, with their continuations and sub-agents. */
export async function readForeign(tops: readonly AtifSource[]): Promise<Omit<Trace, "usage">> {
  const roots: TraceInvoke[] = [];
  const ids = new Set<string>();
  const missing: string[] = [];
  const queue: QueuedTrajectory[] = tops.map((source) => ({ source, depth: 1, into: roots }));
  const follow = async (from: AtifSource, path: string | null | undefined) => {
    const opened = path ? await from.open(path) : undefined;
    if (path && !opened) missing.push(path);
    return opened;
  };

  for (const { source, depth, into } of queue) {
    const { trajectory_id: own, session_id: session, extra } = source.document;
    // Ids need only differ among siblings, and before version 1.7 there was only that of the session.
    const given = own ?? session ?? "trajectory";
    const id = ids.has(given) ? `${given}#${ids.size}` : given;
    const invoke: TraceInvoke = {
      ...{ id, depth, order: into.length, startedBy: depth === 1 ? "host" : "agent", outcome: "unfinished" },
      ...{ inputs: [], opening: [], turns: [], usage: noUsage(), totalUsage: noUsage() },
    };
    ids.add(id);
    into.push(invoke);
    const children: [AtifSource, number][] = [];
    const steps = new StepReader(invoke);
    for (
      let part: AtifSource | undefined = source;
      part;
      part = await follow(part, part.document.continued_trajectory_ref)
    ) {
      const embedded = new EmbeddedSubagents(part);
      for (const { reference, turn } of steps.add(part.document)) {
        const child = embedded.take(reference) ?? (await follow(part, reference.trajectory_path));
        if (child) children.push([child, turn]);
      }
      for (const child of embedded.left) children.push([child, Number(child.document.extra?.parent_repl_iteration)]);
    }
    steps.finish();
    if (isPythonJaz(source.document)) addPythonJaz(invoke, extra ?? {});
    if (children.length > 0 && invoke.turns.length === 0) invoke.turns.push(newTurn(0));
    for (const [child, at] of children) {
      const turn = invoke.turns[Math.max(at, 0)] ?? invoke.turns.at(-1);
      if (turn) queue.push({ source: child, depth: depth + 1, into: turn.children });
    }
  }
  const { name = "unknown", version } = tops[0]?.document.agent ?? {};
  const models = new Set([...walkInvokes(roots)].flatMap(queriesOf).map(({ model }) => model));
  const foreign = { name, version: version ?? "", ...(missing.length > 0 && { missing }) };
  return { foreign, models: [...models].map((id) => ({ id })), roots };
}

/** The sub-agents inside a trajectory that no step has referred to yet. */
class EmbeddedSubagents {
  readonly left: Set<AtifSource>;
  readonly #byId: Map<unknown, AtifSource>;

  constructor({ document, open }: AtifSource) {
    this.left = new Set(document.subagent_trajectories?.map((data) => ({ document: parseDocument(data), open })));
    this.#byId = new Map([...this.left].map((child) => [child.document.trajectory_id ?? child, child]));
  }

  take({ trajectory_id: id }: AtifReference): AtifSource | undefined {
    const child = this.#byId.get(id);
    return child && this.left.delete(child) ? child : undefined;
  }
}
