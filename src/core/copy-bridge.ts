import { UsageError } from "../values/errors.js";
import { oncePerKey } from "../values/once.js";
import { bridgeToOtherCopy, setOwnBridge } from "./ambient.js";
import { currentContext, optionsInThisCopy } from "./context.js";
import type { Defaults, TreePosition } from "./frame.js";
import type { InvokeOptions, Options } from "./options.js";
import { defineTool } from "./tool.js";
import { toolName } from "./tool-names.js";

type SharedToolDefinition = Parameters<typeof defineTool>[0];
type StartWithDefaults = (defaults: Defaults, request: { inputs: unknown; options: InvokeOptions }) => Promise<unknown>;

/** The fields of a tool that pass between copies. None may hold an internal class or change its meaning. */
const TOOL_FIELDS: Record<keyof SharedToolDefinition, true> = {
  name: true,
  description: true,
  idempotent: true,
  run: true,
  inputSchema: true,
  signature: true,
};
const compiledSchemas = new WeakMap<SharedToolDefinition, ReturnType<SharedToolDefinition["inputSchema"]>>();

/** Other copies use the bridge only from inside an invoke of this copy, so there is always a frame. */
const runningFrame = () => (currentContext().position as TreePosition).frame;

async function callTool(tool: object, definition: SharedToolDefinition, args: unknown[]): Promise<unknown> {
  const name = definition.name ?? toolName(runningFrame(), tool);
  // A field from a later version may be a guard, which must not be ignored.
  const [unknown] =
    Object.entries(definition).find(([key, value]) => value !== undefined && !(key in TOOL_FIELDS)) ?? [];
  if (unknown) {
    const fault = `has "${unknown}", which the version of jaz-ts that runs this invoke does not know`;
    throw new UsageError(`The tool ${name ?? "that was called"} ${fault}; update that version.`);
  }
  const inputSchema = () => oncePerKey(compiledSchemas, definition, definition.inputSchema);
  const own: (...args: unknown[]) => Promise<unknown> = defineTool({ ...definition, name, inputSchema });
  return own(...args);
}

/** Sets up the bridge, so that invokes and tool calls made through other copies during our runs get our hooks. */
export function serveOtherCopies(start: StartWithDefaults): void {
  setOwnBridge({
    invoke: (inputs, options) => start(runningFrame().defaults, { inputs, options }),
    callTool,
    currentOptions: optionsInThisCopy,
  });
}

/** The options that an invoke started here would inherit, from `configure`, `withOptions` and the running invoke. */
export function currentOptions(): Omit<Options, "signal"> {
  return bridgeToOtherCopy()?.currentOptions() ?? optionsInThisCopy();
}
