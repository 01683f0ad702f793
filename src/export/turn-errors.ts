// What went wrong in a turn. For a reply that was not run, and in an older journal, only the observation says that.
import { errorLineIn } from "../journal/error-line.js";
import type { TraceError, TraceTurn } from "../journal/trace.js";

const errorElementOf = (observation: string) => /<error>\n(.*?)\n<\/error>/s.exec(observation)?.[1];

/** The turn's error, or the reason that the model was given why its reply was not run. */
export function errorOfTurn({ error, ending, observation }: TraceTurn): TraceError | undefined {
  if (error || ending !== "noCode" || observation === undefined) return error;
  return { name: "SyntaxError", message: (errorElementOf(observation) ?? observation).replace(/^SyntaxError: /, "") };
}

/** The line of the turn's code at which it stopped, or of its reply at which that could not be parsed. */
export function errorLineOf(turn: TraceTurn): number | undefined {
  const { course, error, code, reply = "", editedReply = reply, observation = "" } = turn;
  if (code !== undefined) return course?.errorLine ?? (error && errorLineIn(errorElementOf(observation)));
  const [, number, quoted] = / at line (\d+): (.*?)…?$/m.exec(errorOfTurn(turn)?.message ?? "") ?? [];
  if (quoted === undefined) return undefined;
  // The number counts from the start of the code, which may follow a fence or some reasoning.
  const lines = editedReply.split("\n");
  const found = lines.findIndex((line, at) => at >= Number(number) - 1 && line.trim().startsWith(quoted));
  return Math.min(found < 0 ? Number(number) : found + 1, lines.length);
}
