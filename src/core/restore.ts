import { MemoryLimitError, messageOf, replFailure, TimeLimitError } from "../values/errors.js";
import { clip } from "../values/text.js";
import type { AgentRepl } from "./agent-repl.js";
import type { Checkpoint } from "./checkpoint.js";
import type { LostVariable, RestoredVariables } from "./repl.js";

type CheckpointVariables = NonNullable<Checkpoint["variables"]>;

const MAX_NAMED = 50;
const COPIES =
  "The REPL has restarted, and may do so again. Data in your variables is then a copy: it is not the caller's object, " +
  "and changes to it do not reach the caller. Get an item again to change it, compare it, or see it as it is now.";

const listed = (names: readonly string[]) =>
  names.slice(0, MAX_NAMED).join(", ") + (names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "");

/** Lists the variables by their reasons. */
export function describeLost(lost: readonly LostVariable[]): string {
  const reasons = [...new Set(lost.map(({ reason }) => reason))];
  const namesWith = (reason: string) => lost.flatMap((one) => (one.reason === reason ? [one.name] : []));
  return listed(reasons.map((reason) => `${listed(namesWith(reason))} (${reason})`));
}

/** Reports variables as lost only if a retry could not help, since the next save omits them. Other failures throw. */
async function restoreOrLose(
  repl: AgentRepl,
  saved: CheckpointVariables,
  names: readonly string[],
  language: string,
  step = 1,
): Promise<RestoredVariables> {
  const losing = (reason: string): RestoredVariables => ({
    lost: names.map((name) => ({ name, reason })),
    readonly: [],
  });
  if (names.length === 0) return losing("");
  if (saved.language !== language) return losing(`it was made in ${saved.language}`);
  try {
    return (await repl.restore(saved.data, names)) ?? losing("this REPL cannot restore it");
  } catch (error) {
    if (error instanceof MemoryLimitError || error instanceof TimeLimitError) {
      // The largest variables come last, and the others may fit without them.
      const kept = Math.max(0, names.length - step);
      const { lost, readonly } = await restoreOrLose(repl, saved, names.slice(0, kept), language, step * 2);
      return { lost: [...lost, ...losing(clip(messageOf(error), 200)).lost.slice(kept)], readonly };
    }
    throw replFailure(error);
  }
}

/** Restores a checkpoint's variables in a new REPL. Returns what the model must be told of that. */
export async function restoreVariables(repl: AgentRepl, checkpoint: Checkpoint, language: string) {
  const { variables: saved, turn } = checkpoint;
  if (!saved) return [];
  // Each invoke begins with its inputs bound, and only its own turns can have replaced them.
  const isWanted = (name: string) => !repl.has(name) || (turn > 0 && saved.replaced.includes(name));
  const restored = await restoreOrLose(repl, saved, saved.names.filter(isWanted), language);
  const lost = [...saved.lost.filter(({ name }) => isWanted(name)), ...restored.lost];
  for (const { name } of lost) if (repl.has(name)) repl.drop(name);
  const notes: string[] = [];
  if (lost.length > 0) notes.push(`The REPL was restarted, and these are gone: ${describeLost(lost)}.`);
  // A server may restore the REPL for every message, so these are said once.
  const told = [...checkpoint.notes, ...checkpoint.messages.map(({ content }) => content)];
  const isNew = (note: string) => !told.some((text) => text.includes(note));
  const readonly = `Since a restart, these hold read-only copies of parts of an input: ${listed(restored.readonly)}.`;
  if (saved.names.length > restored.lost.length && isNew(COPIES)) notes.push(COPIES);
  if (restored.readonly.length > 0 && isNew(readonly)) notes.push(readonly);
  return notes;
}
