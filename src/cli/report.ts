import type { RunUsage } from "../core/usage.js";
import { dollars, plural, seconds } from "../hooks/format.js";
import { JazError, UsageError } from "../values/errors.js";
import { inspectShort } from "../values/inspect-short.js";
import { painter, terminalText } from "../values/terminal-text.js";
import { clip, formatCount } from "../values/text.js";
import type { MeteredUsage } from "./meter.js";

export const EXIT = { done: 0, failed: 1, usage: 2 } as const;

const MAX_ERROR_CHARS = 2_000;

/** The library's errors suggest library options. These rewrites suggest the equivalent flag or setting instead. */
const CLI_ADVICE: readonly (readonly [library: RegExp, cli: string])[] = [
  [/ or pass apiKey to model\(\)/, " or run jaz setup"],
  [/pass \{ model: (\S+) \} or set JAZ_MODEL to such an id/, "run jaz setup, pass --model $1, or set JAZ_MODEL"],
  [/check the key for \S+ in .*credentials\.json/, "$&, or run jaz setup"],
  [/give a valid key as apiKey, or as JAZ_API_KEY with JAZ_BASE_URL/, "set JAZ_API_KEY or run jaz setup"],
  [/use apiKey or headers for a key/, "put a key in JAZ_API_KEY"],
  [
    /or set onDivergence to "live" or "ignore"/,
    "run it with the prompt and inputs that were recorded, or add --on-divergence live or ignore",
  ],
  [/use \{ layout: "directory" \}/, "use --format directory"],
  [/Set root to/, "Set --root to"],
  [/, add the compaction hook or raise contextWindow/, " or save a larger contextWindow among the modelOptions"],
  [/give the model a larger contextWindow/, "save a larger contextWindow among the modelOptions"],
  [/ or add the compaction hook/, " or choose a model with a larger context window"],
];

export const exitCodeOf = (error: unknown): number => (error instanceof UsageError ? EXIT.usage : EXIT.failed);

/** Formats an error as one line, with control characters escaped. */
export function errorSentence(error: unknown): string {
  const message = error instanceof Error ? String(error.message) : `${inspectShort(error)} was thrown`;
  const text =
    error instanceof JazError
      ? CLI_ADVICE.reduce((result, [library, cli]) => result.replace(library, cli), message)
      : `${error instanceof Error ? `${error.name}: ` : ""}${message}`;
  const short = clip(text, MAX_ERROR_CHARS);
  // A DivergenceError keeps its line breaks, since it aligns the recorded text above the new one.
  return terminalText(
    error instanceof JazError && error.name === "DivergenceError" ? short : short.replace(/\s*\n\s*/g, " "),
  );
}

/** As `errorSentence`, without the advice after the last semicolon. */
export const errorWithoutAdvice = (error: unknown): string => errorSentence(error).replace(/; [^;]*$/, ".");

export function reportError(error: unknown, location = "jaz"): void {
  process.stderr.write(`${painter(process.stderr)("red", `${terminalText(location)}:`)} ${errorSentence(error)}\n`);
}

/** Writes a dimmed line to standard error. */
export function note(text: string): void {
  process.stderr.write(`${painter(process.stderr)("dim", terminalText(text))}\n`);
}

/** The cost in dollars, or the token count if the cost is unknown. */
export const spendingText = ({ costUsd, inputTokens, outputTokens }: RunUsage): string =>
  costUsd === undefined ? plural(inputTokens + outputTokens, "token") : dollars(costUsd);

export function usageText(
  { turns, inputTokens, outputTokens, costUsd, unfinished }: MeteredUsage,
  ms: number,
  unit = "turn",
): string {
  const unmetered = turns > 0 && costUsd === undefined && inputTokens + outputTokens === 0;
  const tokens = unmetered
    ? "tokens unknown"
    : `${formatCount(inputTokens)} tokens in, ${formatCount(outputTokens)} out`;
  const cost = costUsd === undefined ? "cost unknown" : dollars(costUsd);
  const uncounted = unfinished > 0 ? [`${plural(unfinished, "unfinished call")} not counted`] : [];
  return [plural(turns, unit), tokens, cost, ...uncounted, seconds(ms)].join(" · ");
}

let outputFailure: Error | undefined;

/** Prints warnings as notes, and saves a stdout error for `flushAndExit`. A closed pipe (`| head`) is no error. */
export function installStreamHandlers(): void {
  process.stderr.on("error", () => {});
  process.removeAllListeners("warning").on("warning", (warning) => note(errorSentence(warning)));
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") outputFailure ??= error;
  });
}

const flush = (stream: NodeJS.WriteStream) => new Promise((resolve) => stream.write("", () => setImmediate(resolve)));

/** Exits explicitly, since user or agent code may have left a timer or a socket open. */
export async function flushAndExit(code: number): Promise<never> {
  await flush(process.stdout);
  if (outputFailure) reportError(new JazError(`The result could not be written (${outputFailure.message}).`));
  await flush(process.stderr);
  process.exit(outputFailure ? EXIT.failed : code);
}
