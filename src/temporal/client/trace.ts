import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { JournalError } from "../../journal/errors.js";
import { HEADER } from "../../journal/storage/header.js";
import type { JournalLine } from "../../journal/storage/lines.js";
import { loadJournal } from "../../journal/storage/load.js";
import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { messageOf } from "../../values/errors.js";
import { ifNotFound, type SdkClient } from "../connection.js";
import type { ChildPosition, InvokeOutcome, WorkflowLog } from "../messages.js";
import { PayloadReader } from "../payloads.js";
import { queryOrResult } from "./lazy-connection.js";

/** One workflow in a job's tree. */
interface WorkflowNode {
  readonly workflowId: string;
  /** From the parent's log, if the workflow has ended. */
  ended?: { readonly log: WorkflowLog; readonly outcome: InvokeOutcome };
  /** Fields that attach the workflow's root invoke to its parent in the merged journal. */
  readonly parentLink: Partial<JournalLine<"invoke">>;
}

/** Merges the journals of all the job's workflows, with each invoke under the turn that started it. */
async function* mergedLines(client: SdkClient, jobId: string): AsyncGenerator<string> {
  const reader = new PayloadReader(client);
  const seenSystemLines = new Set<string>();
  const nodes: WorkflowNode[] = [{ workflowId: jobId, parentLink: {} }];
  yield HEADER;
  for (let node = nodes.pop(); node; node = nodes.pop()) {
    const { log, outcome } = node.ended ?? (await logOf(client, node.workflowId));
    const entries = await reader.readEntries(log);
    const own: string[] = [];
    for (const entry of entries) {
      if ("lines" in entry) for (const line of (await reader.read(entry.lines)).split("\n")) own.push(line);
    }
    const root = (await loadJournal(`of ${node.workflowId}`, own))?.trace().roots[0];
    for (const text of own.slice(1)) {
      const line: JournalLine = JSON.parse(text);
      if (line.type === "invoke" && line.id === root?.id) yield JSON.stringify({ ...line, ...node.parentLink });
      else if (!seenSystemLines.has(text)) yield text;
      if (line.type === "system") seenSystemLines.add(text);
    }
    if (root?.outcome === "unfinished" && outcome?.error) yield JSON.stringify(endLineOf(root, outcome));

    const children = new Map<string, WorkflowNode>();
    for (const entry of entries) {
      if ("ended" in entry) Object.assign(children.get(entry.ended) ?? {}, { ended: entry });
      if (!("started" in entry)) continue;
      const parentLink = root && entry.place ? parentLinkOf(root, entry.place) : { order: entry.item ?? 0 };
      children.set(entry.started, { workflowId: entry.started, parentLink });
    }
    for (const child of [...children.values()].reverse()) nodes.push(child);
  }
}

async function logOf(client: SdkClient, workflowId: string): Promise<{ log: WorkflowLog; outcome?: InvokeOutcome }> {
  // A parent logs a child shortly before the child exists.
  const found = await queryOrResult<WorkflowLog>(client, workflowId, "log").catch(ifNotFound(undefined));
  return found?.final ?? { log: found?.live ?? { entries: [] } };
}

function parentLinkOf(root: TraceInvoke, place: ChildPosition): WorkflowNode["parentLink"] {
  let parent = root;
  for (const [turn, order] of place.slice(0, -1)) {
    parent = parent.turns[turn]?.children.find((child) => child.order === order) ?? parent;
  }
  const [turn = 0, order = 0] = place.at(-1) ?? [];
  // A divergence may have discarded the turn.
  return {
    parent: { invoke: parent.id, turn: Math.max(0, Math.min(turn, parent.turns.length - 1)) },
    order,
    key: undefined,
  };
}

/** Makes the missing `end` line of an invoke that was stopped while no worker was running it. */
function endLineOf({ id, start = 0, turns }: TraceInvoke, { error }: InvokeOutcome): JournalLine<"end"> {
  const outcome = error?.name === "CancelledError" ? "cancelled" : "failed";
  return { type: "end", invoke: id, time: turns.at(-1)?.codeStart ?? start, outcome, error };
}

export async function traceOfJob(client: SdkClient, jobId: string): Promise<Trace> {
  const state = await loadJournal(`of ${jobId}`, mergedLines(client, jobId));
  return state?.trace() as Trace;
}

export async function saveJournal(client: SdkClient, jobId: string, path: string): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  async function* text() {
    for await (const line of mergedLines(client, jobId)) yield `${line}\n`;
  }
  try {
    await mkdir(dirname(path), { recursive: true });
    await pipeline(text, createWriteStream(draft, { mode: 0o600 }));
    await rename(draft, path);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => {});
    if (!(cause instanceof Error && "syscall" in cause)) throw cause;
    throw new JournalError(`The trace cannot be written to ${path}: ${messageOf(cause)}.`, { cause });
  }
}
