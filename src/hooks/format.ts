import type { HookEvent } from "../core/hook.js";
import { inspectShort } from "../values/inspect-short.js";
import { formatCount } from "../values/text.js";

export const plural = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Cents, or three significant digits below a dollar. */
export const dollars = (usd: number): string =>
  `$${usd >= 1 || usd === 0 ? usd.toFixed(2) : usd.toLocaleString("en-US", { maximumSignificantDigits: 3 }).padEnd(4, "0")}`;

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

export const errorText = (error: Error): string => `${error.name}: ${error.message}`;

/** What an invoke is about: its key, or else its task, or else the names of its inputs. */
export function titleOf({ key, inputs }: HookEvent<"invokeEnter">): string {
  const text = [key, inputs.task, ...Object.values(inputs)].find((value) => typeof value === "string" && value !== "");
  return (text as string | undefined) ?? (Object.keys(inputs).join(", ") || "(no inputs)");
}

type ExitEvent = HookEvent<"invokeExit" | "callExit">;

/** The error with which a span ended, whether the work threw it or the span was stopped. */
export const failureOf = ({ result, error }: ExitEvent): Error | undefined =>
  result?.kind === "throw" ? result.error : error;

export function endingText(event: ExitEvent, chars: number): string {
  if (event.result?.kind === "return") return `returned ${inspectShort(event.result.value, chars)}`;
  return `${event.outcome === "aborted" ? "stopped" : "failed"} with ${errorText(failureOf(event) as Error)}`;
}

export const retryText = ({ error, attempt, waitMs }: HookEvent<"queryRetry">): string =>
  `retry ${attempt} in ${seconds(waitMs)} after ${errorText(error)}`;
