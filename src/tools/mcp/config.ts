import { resolve } from "node:path";
import { messageOf, UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { serverFilter, toolFilter } from "./filters.js";
import { expandArguments, expandVariables, isUnsetVariable } from "./variables.js";

/** A server that is started with `command`, or one that is reached at `url`. Other clients' keys are ignored. */
export interface McpServerConfig {
  readonly command?: string;
  readonly args?: readonly string[];
  /** Added to the few variables that a server inherits, such as `PATH` and `HOME`. */
  readonly env?: Readonly<Record<string, string | number | boolean>>;
  readonly cwd?: string;
  readonly url?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly type?: string;
  readonly disabled?: boolean;
  /** The only tools to offer, by name or by a pattern such as `read_*`. Some clients call these `tools`. */
  readonly includeTools?: readonly string[];
  /** Tools to leave out. Some clients call these `disabledTools`. */
  readonly excludeTools?: readonly string[];
}

type Servers<Name extends string> = { readonly [Key in Name]: McpServerConfig };

/** The JSON that MCP clients share. VS Code calls its list `servers`. */
export type McpConfig<Name extends string = string> =
  { readonly mcpServers: Servers<Name> } | { readonly servers: Servers<Name> };

export type ServerAddress =
  | { readonly command: string; readonly args: string[]; readonly env: Record<string, string>; readonly cwd: string }
  | { readonly url: URL; readonly headers: Record<string, string> };

export interface ServerSpec {
  readonly name: string;
  readonly address: ServerAddress;
  /** Whether the configuration's filters let the agent have a tool. */
  offersTool(tool: string): boolean;
}

export const serverLabel = (name: string): string => `The MCP server ${JSON.stringify(name)}`;

/** Checks every entry before any server starts. `workspace` is the value of the `workspaceFolder` variable. */
export function readConfig(config: unknown, workspace = process.cwd()): ServerSpec[] {
  const servers = isPlainObject(config) ? (config.mcpServers ?? config.servers) : undefined;
  if (!isPlainObject(config) || !isPlainObject(servers)) {
    throw new UsageError('An MCP configuration must look like { "mcpServers": { "name": { "command": "…" } } }.');
  }
  const isAllowed = serverFilter(config);
  return Object.entries(servers).flatMap(([name, given]) => {
    const entry = isPlainObject(given) ? given : {};
    if (entry.disabled === true || entry.enabled === false || !isAllowed(name)) return [];
    try {
      return { name, address: addressOf(entry, workspace), offersTool: toolFilter(name, entry, config) };
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      throw new UsageError(`${serverLabel(name)} ${messageOf(error)}.`);
    }
  });
}

/** Throws the end of a sentence about a server. It must not quote a value, since any value may be a secret. */
function invalid(problem: string): never {
  throw new UsageError(problem);
}

function textOf(key: string, value: unknown): string {
  return ["string", "number", "boolean"].includes(typeof value) ? String(value) : invalid(`needs text in "${key}"`);
}

function expandRecord(key: string, record: unknown, workspace: string): Record<string, string> {
  if (!isPlainObject(record)) invalid(`needs an object of strings as "${key}"`);
  const entries = Object.entries(record).map(([name, value]) => {
    const text = textOf(`${key}.${name}`, value);
    if (isUnsetVariable(text))
      invalid(`takes "${key}.${name}" from a variable that is not set; set it in the environment`);
    return [name, expandVariables(text, { workspace })];
  });
  return Object.fromEntries(entries);
}

function addressOf(entry: Record<string, unknown>, workspace: string): ServerAddress {
  const expand = (key: string, value: unknown) => expandVariables(textOf(key, value), { workspace });
  const address = entry.url || entry.httpUrl || entry.serverUrl;
  if (!entry.command === !address) invalid('needs either a "command" or a "url"');
  // Ignoring these mistakes would start a server that is meant to be off, or start it without its settings.
  if (typeof (entry.disabled ?? false) !== "boolean") invalid('needs true or false, without quotes, as "disabled"');
  if (/^false$/i.test(String(entry.enabled))) invalid('needs true or false, without quotes, as "enabled"');
  if (entry.envFile) invalid('has an "envFile", which is not read; put its variables in "env"');
  if (entry.type === "sse") invalid('uses the old "sse" transport; give the URL of its streamable HTTP endpoint');
  if (entry.command) {
    const given = entry.args ?? [];
    if (!Array.isArray(given)) invalid('needs an array of strings as "args"');
    const command = expand("command", entry.command);
    const env = expandRecord("env", entry.env ?? {}, workspace);
    const args = given.map((argument) => textOf("args", argument));
    // Resolved now, so that a restart finds the same folder.
    const cwd = resolve(entry.cwd ? expand("cwd", entry.cwd) : ".");
    return { command, cwd, ...expandArguments(command, args, { workspace, env }) };
  }
  const urlText = expand("url", address);
  const url = URL.canParse(urlText) ? new URL(urlText) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) invalid('needs a "url" that begins with http:// or https://');
  if (url.username || url.password) invalid('has a password in its "url"; send it in "headers" instead');
  const headers = expandRecord("headers", entry.headers ?? {}, workspace);
  try {
    new Headers(headers);
  } catch {
    invalid('has a character in "headers" that HTTP does not allow, such as a line break');
  }
  return { url, headers };
}
