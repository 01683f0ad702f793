import type { Hook } from "../core/hook.js";
import { UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import { journalHook } from "./hook/hook.js";
import { readingSession, writingSession } from "./hook/session.js";
import { type JournalLocation, resolveJournal } from "./location.js";
import { readResolved } from "./read.js";
import type { OnDivergence } from "./replay/cursor.js";

export interface ResumeOptions {
  /**
   * What to do where the run differs from its record. `"throw"`, the default, ends it with a `DivergenceError`,
   * `"live"` asks the model from there on, and `"ignore"` keeps using the recorded replies.
   */
  onDivergence?: OnDivergence;
}

export interface ReplayOptions extends ResumeOptions {
  /** `"live"` runs the tools again. Default: `"recorded"`. */
  tools?: "recorded" | "live";
}

/** Writes every run that it covers to a new journal. It never overwrites one. */
export function record(location: JournalLocation): Hook {
  const { name, awaitsWrites, storage } = resolveJournal("record", location);
  const rules = { name, awaitsWrites, onDivergence: "throw", resuming: false, liveTools: false } as const;
  return journalHook("record", writingSession(storage({ fresh: true }), rules), rules);
}

/** Starts a journal or continues one. No recorded model call or tool call is made again, unless a run goes `"live"`. */
export function resume(location: JournalLocation, options: ResumeOptions = {}): Hook {
  const { name, awaitsWrites, storage } = resolveJournal("resume", location);
  checkKeys("resume", options, ["onDivergence"]);
  const rules = {
    name,
    awaitsWrites,
    onDivergence: onDivergenceOption("resume", options),
    resuming: true,
    pauses: true,
    liveTools: false,
  };
  return journalHook("resume", writingSession(storage({ fresh: false }), rules), rules);
}

/** Reruns with the replies and tool results of a journal or an ATIF file. Needs no model, and writes nothing. */
export function replay(location: JournalLocation, options: ReplayOptions = {}): Hook {
  const journal = resolveJournal("replay", location);
  checkKeys("replay", options, ["onDivergence", "tools"]);
  const { tools = "recorded" } = options;
  if (tools !== "recorded" && tools !== "live") throw new UsageError(`replay's tools must be "recorded" or "live".`);
  const rules = {
    name: journal.name,
    onDivergence: onDivergenceOption("replay", options),
    resuming: false,
    liveTools: tools === "live",
  };
  const session = readingSession(() => readResolved(journal));
  return journalHook("replay", session, rules);
}

function onDivergenceOption(owner: string, { onDivergence = "throw" }: ResumeOptions): OnDivergence {
  if (["throw", "live", "ignore"].includes(onDivergence)) return onDivergence;
  throw new UsageError(`${owner}'s onDivergence must be "throw", "live" or "ignore".`);
}
