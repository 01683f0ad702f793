import { setMaxListeners } from "node:events";
import { CancelledError, messageOf } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { type McpConfig, readConfig, type ServerSpec } from "./config.js";
import { connect, type McpConnection } from "./connection.js";
import { listedTool, type McpTool, toolRecord } from "./listed-tools.js";
import { type McpOptions, timeoutsOf } from "./options.js";
import { resultValue } from "./result.js";
import { secretsOf } from "./secrets.js";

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
  const timeouts = timeoutsOf("mcp", options);
  const { signal } = options;

  const startup = new AbortController();
  setMaxListeners(0, startup.signal);
  const cancel = () =>
    startup.abort(new CancelledError(`Starting the MCP servers was cancelled: ${messageOf(signal?.reason)}`));
  if (signal?.aborted) cancel();
  signal?.addEventListener("abort", cancel);
  const limits = { ...timeouts, signal: startup.signal };
  // The first failure stops the others, and is the one that is thrown.
  const connections = await Promise.all(
    specs.map(({ name, address }) => connect(name, address, limits).catch((error) => startup.abort(error))),
  );
  signal?.removeEventListener("abort", cancel);
  const close = async () => void (await Promise.all(connections.map((connection) => connection?.close())));
  if (startup.signal.aborted) await close();
  startup.signal.throwIfAborted();

  const entries = specs.map((spec, index) => [spec.name, toolsOf(spec, connections[index] as McpConnection)]);
  return Object.freeze(Object.defineProperty(Object.fromEntries(entries), Symbol.asyncDispose, { value: close }));
}

function toolsOf(
  { name: server, address, offersTool }: ServerSpec,
  connection: McpConnection,
): Readonly<Record<string, McpTool>> {
  const offered = connection.tools.filter((tool) => offersTool(tool.name));
  const secrets = secretsOf(address);
  const tools = toolRecord(offered, (tool) => {
    const name = `${server}.${tool.name}`;
    return listedTool(tool, {
      name,
      run: async (argument, signal) => resultValue(name, await connection.call(tool, argument, signal), secrets),
    });
  });
  return Object.freeze(tools);
}
