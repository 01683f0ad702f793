import { statSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { CancelledError, messageOf, UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys } from "../../values/options.js";
import { ToolError } from "../errors.js";
import { listedTool, type McpTool, toolRecord } from "../mcp/listed-tools.js";
import { type McpOptions, timeoutsOf } from "../mcp/options.js";
import { resultValue } from "../mcp/result.js";
import { openSession } from "../mcp/session.js";

export interface PythonToolsOptions extends McpOptions {
  /** The interpreter, such as `.venv/bin/python`. Default: `python3`, or `python` on Windows. */
  python?: string;
  /** The arguments of the class or function that the target names, as JSON. */
  args?: readonly unknown[];
  kwargs?: Readonly<Record<string, unknown>>;
  /** Where Python runs, and where the target is looked for. Default: the current folder. */
  cwd?: string;
  /** Added to this process's environment. */
  env?: Readonly<Record<string, string>>;
}

/** An async function for each Python function. Disposing of it ends the Python process. */
export type PythonTools<Name extends string = string> = { readonly [Key in Name]: McpTool } & {
  [Symbol.asyncDispose](): Promise<void>;
};

const OPTION_NAMES = ["python", "args", "kwargs", "cwd", "env", "startTimeoutMs", "timeoutMs", "signal"];
/** They travel in one environment variable, which Linux holds to 128 KiB. */
const MAX_ARGUMENT_BYTES = 100_000;

/**
 * Starts Python, and makes a tool of each public function of a module or method of an object. The model is shown their
 * type hints and docstrings.
 *
 * @example
 * await using shop = await pythonTools("shop.py:Shop", { python: ".venv/bin/python", args: ["north"] });
 * await invoke({ task: "Refund order 7", shop });
 */
export async function pythonTools<Name extends string = string>(
  target: string,
  options: PythonToolsOptions = {},
): Promise<PythonTools<Name>> {
  checkKeys("pythonTools", options, OPTION_NAMES);
  const { startTimeoutMs, timeoutMs } = timeoutsOf("pythonTools", options);
  const { signal = new AbortController().signal } = options;
  const address = addressOf(target, options);
  const failure = (reason: string) =>
    signal.aborted
      ? new CancelledError(`Loading ${target} was cancelled: ${messageOf(signal.reason)}`)
      : new ToolError(`${address.command} could not load ${target}: ${reason}`);
  const session = await openSession(target, address, { startTimeoutMs, signal, inherit: true, failure });

  // Unlike an MCP server, the process is never started again: the agent would go on in a world that has been reset.
  async function call(tool: ListedTool, argument: Record<string, unknown>, signal: AbortSignal): Promise<unknown> {
    const { name } = tool;
    if (!session.isOpen()) throw new ToolError(`The Python process has ended, so ${name} cannot be called.`);
    const toolDefinition = { ...tool, outputSchema: undefined };
    const reply = await session.client
      .callTool({ name, arguments: argument }, { signal, timeout: timeoutMs, toolDefinition })
      .catch((error: unknown) => {
        signal.throwIfAborted();
        const reason = session.isOpen() ? messageOf(error) : "the Python process ended";
        throw new ToolError(`${name} did not finish (${reason}), and may or may not have had its effect.`);
      });
    return (resultValue(name, reply) as { result: unknown }).result;
  }

  const tools = toolRecord(session.tools, (tool) => {
    const { result } = Object(tool.outputSchema?.properties);
    return listedTool({ ...tool, outputSchema: result }, { run: (argument, signal) => call(tool, argument, signal) });
  });
  return Object.freeze(
    Object.defineProperty(tools, Symbol.asyncDispose, { value: session.close }),
  ) as PythonTools<Name>;
}

function addressOf(target: string, options: PythonToolsOptions) {
  const { python = process.platform === "win32" ? "python" : "python3", args, kwargs, cwd = ".", env = {} } = options;
  if (typeof target !== "string" || !target) {
    throw new UsageError('pythonTools needs a target, such as "shop.py", "shop.py:Shop" or "package.module".');
  }
  if (typeof python !== "string" || !python) throw new UsageError("pythonTools' python must be a command or a path.");
  if (args !== undefined && !Array.isArray(args)) throw new UsageError("pythonTools' args must be an array.");
  if (kwargs !== undefined && !isPlainObject(kwargs)) throw new UsageError("pythonTools' kwargs must be an object.");
  if (!isPlainObject(env) || Object.values(env).some((value) => typeof value !== "string")) {
    throw new UsageError("pythonTools' env must be an object of strings.");
  }
  // Node would report a missing folder as a missing interpreter.
  if (typeof cwd !== "string" || !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`pythonTools' cwd must be a folder, and ${cwd} is none.`);
  }
  const settings = JSON.stringify({ target, args, kwargs });
  if (Buffer.byteLength(settings) > MAX_ARGUMENT_BYTES) {
    throw new UsageError("pythonTools' args and kwargs are over 100,000 bytes of JSON; pass the path of a file.");
  }
  return {
    command: /[/\\]/.test(python) ? resolve(python) : python,
    args: [fileURLToPath(new URL("start.py", import.meta.url))],
    cwd: resolve(cwd),
    env: { ...env, JAZ_PYTHON_TOOLS: settings },
  };
}
