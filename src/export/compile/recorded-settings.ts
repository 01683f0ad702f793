import type { TraceInvoke } from "../../journal/trace.js";

/** The REPL settings that an invoke ran with, as far as they affect its compiled code. */
export interface RecordedReplSettings {
  /** Whether the REPL copied data that agent code passed to the host. */
  readonly copies: boolean;
  /** Whether data that agent code stored was shared instead, as it is since version 2 of the language. */
  readonly shares: boolean;
  readonly hidesProperties: boolean;
  /** Absent if the journal records neither the REPL's capabilities nor the prompt's policy section. */
  readonly policy?: {
    readonly imports: readonly string[];
    readonly modules?: readonly string[];
    readonly files: boolean;
  };
}

const POLICY =
  /^There is no fetch, process or require\. (?:No imports|You may import: (.*?))\. (No file|`fs` has)(.*)/m;

export function recordedSettings(invoke: TraceInvoke): RecordedReplSettings {
  if (!invoke.capabilities) return settingsFromPrompt(invoke);
  const { copiesData, hidesProperties, imports, modules, files } = invoke.capabilities;
  return {
    copies: copiesData,
    shares: invoke.turns.some(({ chance }) => (chance?.languageVersion ?? 1) > 1),
    hidesProperties,
    policy: { imports, modules, files },
  };
}

/** Release 0.1.0 did not record capabilities, so they are recovered from the wording of its system prompt. */
function settingsFromPrompt({ opening }: TraceInvoke): RecordedReplSettings {
  const system = opening.find(({ role }) => role === "system")?.content ?? "";
  const [found, imports, files, rest = ""] = POLICY.exec(system) ?? [];
  return {
    copies: !/^The engine is that of Node/m.test(system),
    shares: false,
    hidesProperties: rest.includes("only these property names may be used"),
    policy: found ? { imports: imports?.split(", ") ?? [], files: files !== "No file" } : undefined,
  };
}
