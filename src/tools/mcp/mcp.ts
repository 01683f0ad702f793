import { setMaxListeners } from "node:events";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { defineTool, parameterFor, type Tool } from "../../core/tool.js";
import { CancelledError, messageOf, UsageError } from "../../values/errors.js";
import { compileForeignSchema, foreignType } from "../../values/foreign-schema.js";
import { checkKeys, checkNumber, MAX_TIMER_MS } from "../../values/options.js";
import { type McpConfig, readConfig, type ServerSpec } from "./config.js";
import { connect, type McpConnection } from "./connection.js";
import { resultValue } from "./result.js";

export interface McpOptions {
  /** How long a server may take over each step of starting and listing its tools. Default: 60,000. */
  startTimeoutMs?: number;
  /** How long one call may take. Default: until the run is cancelled. */
  timeoutMs?: number;
  /** Cancels the start. */
  signal?: AbortSignal;
}

type McpTool = Tool<Readonly<Record<string, unknown>> | undefined, unknown>;

/** The tools of each server, by name. Disposing of it closes the servers. */
export type McpServers<Name extends string = string> = {
  readonly [Key in Name]: Readonly<Record<string, McpTool>>;
} & { [Symbol.asyncDispose](): Promise<void> };

/**
 * Starts or connects to MCP servers, and returns one object of async functions for each.
 *
 * @example
 * await using servers = await mcp({ mcpServers: { files: { command: "mcp-server-filesystem", args: ["."] } } });
 * await invoke({ task: "Which file is the largest?", files: servers.files });
 */
export async function mcp<Name extends string = string>(
  config: McpConfig<Name>,
  options: McpOptions = {},
): Promise<McpServers<Name>> {
  return (await startServers(readConfig(config), options)) as McpServers<Name>;
}

export async function startServers(specs: readonly ServerSpec[], options: McpOptions = {}): Promise<McpServers> {
  checkKeys("mcp", options, ["startTimeoutMs", "timeoutMs", "signal"]);
  const { startTimeoutMs = 60_000, timeoutMs = MAX_TIMER_MS, signal } = options;
  for (const [name, value] of Object.entries({ startTimeoutMs, timeoutMs })) {
    checkNumber(`mcp's ${name}`, value, { min: 1, max: MAX_TIMER_MS });
  }
  if (signal !== undefined && !(signal instanceof AbortSignal)) throw new UsageError("signal must be an AbortSignal.");

  const startup = new AbortController();
  setMaxListeners(0, startup.signal);
  const cancel = () =>
    startup.abort(new CancelledError(`Starting the MCP servers was cancelled: ${messageOf(signal?.reason)}`));
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  const limits = { startTimeoutMs, timeoutMs, signal: startup.signal };
  // The first failure stops the others, and is the one that is thrown.
  const connections = await Promise.all(
    specs.map(({ name, address }) => connect(name, address, limits).catch((error) => startup.abort(error))),
  );
  signal?.removeEventListener("abort", cancel);
  const close = async () => void (await Promise.all(connections.map((connection) => connection?.close())));
  if (startup.signal.aborted) await close();
  startup.signal.throwIfAborted();

  const entries = specs.map(({ name, offersTool }, index) => {
    const connection = connections[index] as McpConnection;
    return [name, toolsOf(name, { ...connection, tools: connection.tools.filter((tool) => offersTool(tool.name)) })];
  });
  return Object.freeze(Object.defineProperty(Object.fromEntries(entries), Symbol.asyncDispose, { value: close }));
}

function toolsOf(server: string, connection: McpConnection): Readonly<Record<string, McpTool>> {
  const names = new Set(connection.tools.map(({ name }) => name));
  const keyFor = (name: string) => {
    // `await` would call a `then` method and `JSON.stringify` a `toJSON` method, so those names get a suffix.
    if (name !== "then" && name !== "toJSON") return name;
    let key = `${name}_`;
    while (names.has(key)) key += "_";
    return key;
  };
  const entries = connection.tools.map((tool) => [
    keyFor(tool.name),
    toolFor(`${server}.${tool.name}`, tool, connection),
  ]);
  return Object.freeze(Object.fromEntries(entries));
}

function toolFor(name: string, listed: ListedTool, connection: McpConnection): McpTool {
  const { description, title, annotations, inputSchema, outputSchema } = listed;
  return defineTool({
    name,
    description: description ?? title ?? "",
    idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
    inputSchema: () => compileForeignSchema(inputSchema),
    signature: async (schema) => `(${parameterFor(schema)}): Promise<${await foreignType(outputSchema)}>`,
    run: async (argument, { signal }) =>
      resultValue(name, await connection.call(listed, argument as Record<string, unknown>, signal)),
  });
}
