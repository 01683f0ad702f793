import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import stripJsonComments from "strip-json-comments";
import type { Hook } from "../core/hook.js";
import type { Repl } from "../core/repl.js";
import { printable, quoted } from "../files/format.js";
import { describeJsonError } from "../models/config-folder.js";
import { swe } from "../tools/index.js";
import { readConfig, type ServerSpec } from "../tools/mcp/config.js";
import { startServers } from "../tools/mcp/mcp.js";
import { messageOf, UsageError } from "../values/errors.js";
import type { Flags } from "./flags.js";
import { readNamedText } from "./inputs.js";
import { note } from "./report.js";
import { terminalApproval } from "./terminal/approve.js";
import { variableNameFor } from "./variable-names.js";

interface CliTools {
  readonly scope: Readonly<Record<string, unknown>>;
  readonly hooks: readonly Hook[];
  close(): Promise<void>;
}

const MAX_CONFIG_MB = 1;

/** Starts the tools of `--swe` and `--mcp`. Returns them as scope variables, with the hook that asks for approval. */
export async function openTools(flags: Flags, repl: Repl, inputs: readonly string[]): Promise<CliTools> {
  const scope: Record<string, unknown> = flags.swe ? { ...swe({ cwd: process.cwd() }) } : {};
  const sweNames = Object.keys(scope);
  const clash = inputs.find((name) => sweNames.includes(name));
  if (clash) throw new UsageError(`"${clash}" is a tool of --swe; give the input another name.`);

  const servers = flags.mcp && (await startServers(await readServers(flags.mcp)));
  const isFree = (name: string) => !(name in scope || name in globalThis || inputs.includes(name));
  for (const [server, tools] of Object.entries(servers ?? {})) {
    const name = variableNameFor(server, repl, isFree);
    if (name !== server) note(`The tools of ${quoted(server)} are in the variable ${name}.`);
    scope[name] = tools;
  }
  const needsApproval = (name: string) =>
    sweNames.includes(name) || Object.keys(servers ?? {}).some((server) => name.startsWith(`${server}.`));
  return {
    scope,
    hooks: flags.yes ? [] : [terminalApproval(needsApproval)],
    close: async () => servers?.[Symbol.asyncDispose](),
  };
}

/** The workspace of an MCP config: the project if the file is in its `.vscode` or the like, or else the cwd. */
function workspaceOf(file: string): string {
  const folder = dirname(resolve(file));
  const inProject = /^\.(vscode|cursor|gemini|github|roo)$/.test(basename(folder)) && dirname(folder) !== homedir();
  return inProject ? dirname(folder) : process.cwd();
}

async function readServers(files: readonly string[]): Promise<ServerSpec[]> {
  const servers = new Map<string, ServerSpec>();
  for (const file of files) {
    const text = await readNamedText(file, createReadStream(file), MAX_CONFIG_MB);
    // Editors allow comments and trailing commas in these files. They become spaces, so line numbers stay right.
    const json = stripJsonComments(text, { trailingCommas: true });
    try {
      const entries = readConfig(JSON.parse(json), workspaceOf(file));
      if (entries.length === 0) note(`${printable(file)} has no server that is enabled.`);
      for (const entry of entries) {
        const { name } = entry;
        if (servers.has(name)) throw new UsageError(`An earlier file has a server named ${quoted(name)}; rename one.`);
        servers.set(name, entry);
      }
    } catch (error) {
      if (error instanceof SyntaxError)
        throw new UsageError(`${printable(file)} ${describeJsonError(json, error)}; mend it.`);
      throw new UsageError(`In ${printable(file)}: ${messageOf(error)}`, { cause: error });
    }
  }
  return [...servers.values()];
}
