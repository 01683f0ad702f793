import { formatPatterns } from "./policy/allow-list.js";
import { grantsFiles } from "./policy/files.js";
import { type ReplSettings, seconds } from "./settings.js";

export const FAILED_CHILD = " A failed one's error has its `history`.";

/** The sentences that every REPL says about its limits. */
export function timeSection({ timeoutMs, maxTimeoutMs }: ReplSettings, commentStart: string): string {
  const raise = ` Only if that is too short, begin with \`${commentStart} timeout: SECONDS\`, for up to ${seconds(maxTimeoutMs)}.`;
  return (
    `A reply may compute and sleep for ${seconds(timeoutMs)}; time in the functions you were given is free.` +
    (maxTimeoutMs > timeoutMs ? raise : "")
  );
}

export function policySection(settings: ReplSettings, imports: string, files: string): string {
  const { read, write, properties } = settings;
  return [
    imports,
    grantsFiles(settings)
      ? `${files} Readable: ${formatPatterns(read)}. Writable: ${formatPatterns(write)}.`
      : "No file access.",
    properties
      ? `On objects you were given, only these property names may be used: ${formatPatterns(properties)}.`
      : "",
  ]
    .filter(Boolean)
    .join(" ");
}
