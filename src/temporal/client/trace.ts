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
import { type Client, isNamed } from "../connection.js";
import type { Log, Outcome, Place } from "../messages.js";
import { Reader } from "../parcels.js";
import { askOrRead } from "./remote.js";

/** One workflow's share of the tree. */
interface Part {
  readonly workflowId: string;
  /** Known if it has ended. */
  ended?: { readonly log: Log; readonly outcome: Outcome };
  /** What its first invoke has in the tree that it did not have on its worker. */
  readonly joint: Partial<JournalLine<"invoke">>;
}

/** The journals of all the job's workflows as one, each invoke under the turn that started it. */
async function* linesOf(client: Client, jobId: string): AsyncGenerator<string> {
  const reader = new Reader(client);
  const shared = new Set<string>();
  const parts: Part[] = [{ workflowId: jobId, joint: {} }];
  yield HEADER;
  for (let part = parts.pop(); part; part = parts.pop()) {
    const { log, outcome } = part.ended ?? (await logOf(client, part.workflowId));
    const entries = await reader.entriesOf(log);
    const own: string[] = [];
    for (const entry of entries) {
      if ("lines" in entry) for (const line of (await reader.open(entry.lines)).split("\n")) own.push(line);
    }
    const root = (await loadJournal(`of ${part.workflowId}`, own))?.trace().roots[0];
    for (const text of own.slice(1)) {
      const line: JournalLine = JSON.parse(text);
      if (line.type === "invoke" && line.id === root?.id) yield JSON.stringify({ ...line, ...part.joint });
      else if (!shared.has(text)) yield text;
      if (line.type === "system") shared.add(text);
    }
    if (root?.outcome === "unfinished" && outcome?.error) yield JSON.stringify(endOf(root, outcome));

    const children = new Map<string, Part>();
    for (const entry of entries) {
      if ("ended" in entry) Object.assign(children.get(entry.ended) ?? {}, { ended: entry });
      if (!("started" in entry)) continue;
      const joint = root && entry.place ? jointBelow(root, entry.place) : { order: entry.item ?? 0 };
      children.set(entry.started, { workflowId: entry.started, joint });
    }
    for (const child of [...children.values()].reverse()) parts.push(child);
  }
}

async function logOf(client: Client, workflowId: string): Promise<{ log: Log; outcome?: Outcome }> {
  try {
    const { live, final } = await askOrRead<Log>(client, workflowId, "log");
    return final ?? { log: live };
  } catch (error) {
    // It has been asked for, and does not exist yet.
    if (isNamed(error, "WorkflowNotFoundError")) return { log: { entries: [] } };
    throw error;
  }
}

function jointBelow(root: TraceInvoke, place: Place): Part["joint"] {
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

/** For an invoke that was stopped while no worker had it. */
function endOf({ id, start = 0, turns }: TraceInvoke, { error }: Outcome): JournalLine<"end"> {
  const outcome = error?.name === "CancelledError" ? "cancelled" : "failed";
  return { type: "end", invoke: id, time: turns.at(-1)?.codeStart ?? start, outcome, error };
}

export async function traceOfJob(client: Client, jobId: string): Promise<Trace> {
  const state = await loadJournal(`of ${jobId}`, linesOf(client, jobId));
  return state?.trace() as Trace;
}

export async function saveJournal(client: Client, jobId: string, path: string): Promise<void> {
  const draft = `${path}.${randomUUID()}`;
  async function* text() {
    for await (const line of linesOf(client, jobId)) yield `${line}\n`;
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
