import type { TraceInvoke } from "../../journal/trace.js";

/** How the REPL of an invoke was set up, as its prompt told the model. */
export interface Setting {
  /** Whether data that the agent made was copied on its way out. */
  readonly copies: boolean;
  readonly hidesProperties: boolean;
  /** Absent if the prompt left that section out. */
  readonly policy?: { readonly imports: readonly string[]; readonly files: boolean };
}

const POLICY =
  /^There is no fetch, process or require\. (?:No imports|You may import: (.*?))\. (No file|`fs` has)(.*)/m;

export function settingOf({ opening }: TraceInvoke): Setting {
  const system = opening.find(({ role }) => role === "system")?.content ?? "";
  const [found, imports, files, rest = ""] = POLICY.exec(system) ?? [];
  return {
    copies: !/^The engine is that of Node/m.test(system),
    hidesProperties: rest.includes("only these property names may be used"),
    policy: found ? { imports: imports?.split(", ") ?? [], files: files !== "No file" } : undefined,
  };
}
