import type { TraceInvoke } from "../../journal/trace.js";

/** The REPL settings that an invoke ran with, as far as they affect its compiled code. */
export interface RecordedReplSettings {
  /** Whether the REPL copied data that agent code passed to the host. */
  readonly copies: boolean;
  readonly hidesProperties: boolean;
  /** Absent if the prompt had no policy section. */
  readonly policy?: { readonly imports: readonly string[]; readonly files: boolean };
}

const POLICY =
  /^There is no fetch, process or require\. (?:No imports|You may import: (.*?))\. (No file|`fs` has)(.*)/m;

/** Recovers the settings from the wording of the recorded system prompt. */
export function settingsFromPrompt({ opening }: TraceInvoke): RecordedReplSettings {
  const system = opening.find(({ role }) => role === "system")?.content ?? "";
  const [found, imports, files, rest = ""] = POLICY.exec(system) ?? [];
  return {
    copies: !/^The engine is that of Node/m.test(system),
    hidesProperties: rest.includes("only these property names may be used"),
    policy: found ? { imports: imports?.split(", ") ?? [], files: files !== "No file" } : undefined,
  };
}
