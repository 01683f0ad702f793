import { UsageError } from "../values/errors.js";
import { oncePerKey } from "../values/once.js";
import { otherRunner, setOwnRunner } from "./ambient.js";
import { currentContext, type Position } from "./context.js";
import { type Defaults, currentOptions as ownOptions } from "./frame.js";
import type { InvokeOptions, Options } from "./options.js";
import { defineTool } from "./tool.js";
import { toolName } from "./tool-names.js";

type Definition = Parameters<typeof defineTool>[0];
type Start = (defaults: Defaults, request: { inputs: unknown; options: InvokeOptions }) => Promise<unknown>;

/** These cross between copies, so none may hold an internal class or change its meaning. */
const TOOL_FIELDS: Record<keyof Definition, true> = {
  name: true,
  description: true,
  idempotent: true,
  run: true,
  shape: true,
  signature: true,
};
const shapes = new WeakMap<Definition, ReturnType<Definition["shape"]>>();

/** Other copies call a runner only from inside one of its invokes. */
const runningFrame = () => (currentContext().position as Position).frame;

async function callTool(tool: object, definition: Definition, args: unknown[]): Promise<unknown> {
  const name = definition.name ?? toolName(runningFrame(), tool);
  // A field from a later version may be a guard, which must not be ignored.
  const [unknown] =
    Object.entries(definition).find(([key, value]) => value !== undefined && !(key in TOOL_FIELDS)) ?? [];
  if (unknown) {
    const fault = `has "${unknown}", which the version of jaz-ts that runs this invoke does not know`;
    throw new UsageError(`The tool ${name ?? "that was called"} ${fault}; update that version.`);
  }
  const shape = () => oncePerKey(shapes, definition, definition.shape);
  const own: (...args: unknown[]) => Promise<unknown> = defineTool({ ...definition, name, shape });
  return own(...args);
}

/** Has this copy run the invokes and tool calls that other copies are asked for during its runs. */
export function serveOtherCopies(start: Start): void {
  setOwnRunner({
    // What host code starts stays in this process.
    invoke: (inputs, options) => start({ ...runningFrame().defaults, spread: undefined }, { inputs, options }),
    callTool,
    currentOptions: ownOptions,
  });
}

/** The options that an invoke started here would inherit, from `configure`, `withOptions` and the running invoke. */
export function currentOptions(): Omit<Options, "signal"> {
  return otherRunner()?.currentOptions() ?? ownOptions();
}
