import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { describe } from "../../values/describe.js";
import { CancelledError, messageOf, UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { checkKeys } from "../../values/options.js";
import { ToolError } from "../errors.js";
import { listedTool, type McpTool, toolRecord } from "../mcp/listed-tools.js";
import { type McpOptions, timeoutsOf } from "../mcp/options.js";
import { resultValue } from "../mcp/result.js";
import { redactedReason, redactSecrets, stderrNote } from "../mcp/secrets.js";
import { loadClient, newClient } from "../mcp/session.js";
import { jsonProblem } from "./json-check.js";
import { type PythonCommand, PythonProcess } from "./process.js";

export interface PythonToolsOptions extends McpOptions {
  /** The interpreter, such as `.venv/bin/python`. Default: `python3`, or `python` on Windows. */
  python?: string;
  /** The arguments of the class or function that the target names. They must be plain JSON. */
  args?: readonly unknown[];
  /** Its keyword arguments, likewise. */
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
  const command = commandOf(target, options);
  const python = new PythonProcess(command);
  const { client, listed } = await load(target, python, command, { timeout: startTimeoutMs, signal: options.signal });

  const secrets = Object.values(command.env);
  /** Whether Python may still be running a call that was cancelled or timed out. */
  let mayBeBusy = false;

  // Unlike an MCP server, the process is never started again: the agent would go on in a world that has been reset.
  async function call(tool: ListedTool, argument: Record<string, unknown>, signal: AbortSignal): Promise<unknown> {
    const { name } = tool;
    const request = { signal, timeout: timeoutMs };
    signal.throwIfAborted();
    // Python answers in order, so a call that is held back until it answers is known not to have run.
    if (mayBeBusy)
      mayBeBusy = await client.ping(request).then(
        () => false,
        () => true,
      );
    signal.throwIfAborted();
    if (python.endReason) throw new ToolError(`${name} cannot be called, because ${python.endReason}.`);
    if (mayBeBusy) {
      throw new ToolError(
        `${name} was not called, because Python is still busy with an earlier call; try again later.`,
      );
    }
    const toolDefinition = { ...tool, outputSchema: undefined };
    const reply = await client
      .callTool({ name, arguments: argument }, { ...request, toolDefinition })
      .catch((error: unknown) => {
        mayBeBusy = true;
        signal.throwIfAborted();
        const reason =
          python.endReason ??
          (isTimeout(error) ? `timeoutMs is ${timeoutMs}` : redactSecrets(messageOf(error), secrets));
        throw new ToolError(`${name} did not finish (${reason}), and may or may not have had its effect.`);
      });
    return (resultValue(name, reply, secrets) as { result: unknown }).result;
  }

  // Calls wait here. In Python, the next one could start between its own cancellation and that of the one before it.
  let previous: Promise<unknown> = Promise.resolve();
  function enqueue(work: () => Promise<unknown>): Promise<unknown> {
    const result = previous.then(work);
    previous = result.catch(() => {});
    return result;
  }

  const tools = toolRecord(listed, (tool) =>
    listedTool(
      { ...tool, outputSchema: Object(tool.outputSchema?.properties).result },
      {
        problemWith: (argument = {}) => jsonProblem(argument, "argument", { isCall: true }),
        run: (argument, signal) => enqueue(() => call(tool, argument, signal)),
      },
    ),
  );
  const docstring = client.getInstructions();
  if (docstring) describe(tools, docstring, { append: true });
  Object.defineProperty(tools, Symbol.asyncDispose, { value: () => python.close() });
  return Object.freeze(tools) as PythonTools<Name>;
}

const isTimeout = (error: unknown): boolean => Object(error).code === "REQUEST_TIMEOUT";

/** Starts the process and lists its tools. On failure nothing is left running. */
async function load(
  target: string,
  python: PythonProcess,
  command: PythonCommand,
  request: { timeout: number; signal: AbortSignal | undefined },
) {
  const client = newClient(await loadClient(), "legacy");
  const { timeout, signal } = request;
  try {
    signal?.throwIfAborted();
    await client.connect(python, request);
    return { client, listed: (await client.listTools(undefined, request)).tools };
  } catch (error) {
    await python.close();
    if (signal?.aborted) throw new CancelledError(`Loading ${target} was cancelled: ${messageOf(signal.reason)}`);
    const { code, syscall } = Object(error);
    const secrets = Object.values(command.env);
    const printed = stderrNote(python.output, secrets);
    let reason = redactedReason(error, secrets);
    if (syscall) reason = `it could not be started (${code}); set the option python to Python 3.11 or later.`;
    else if (isTimeout(error)) reason = `it took over ${timeout} ms; raise startTimeoutMs.${printed}`;
    else if (code === "CONNECTION_CLOSED") reason = `${python.endReason}.${printed}`;
    throw new ToolError(`${command.command} could not load ${target}: ${reason}`);
  }
}

function commandOf(target: string, options: PythonToolsOptions): PythonCommand {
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
  const problem = jsonProblem(args ?? [], "args") ?? jsonProblem(kwargs ?? {}, "kwargs");
  if (problem) throw new UsageError(`pythonTools' ${problem}.`);
  const settings = JSON.stringify({ target, args, kwargs });
  if (Buffer.byteLength(settings) > MAX_ARGUMENT_BYTES) {
    throw new UsageError("pythonTools' args and kwargs are over 100,000 bytes of JSON; pass the path of a file.");
  }
  return { command: /[/\\]/.test(python) ? resolve(python) : python, cwd: resolve(cwd), env, settings };
}
