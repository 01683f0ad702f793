import { adaptSdkTool, isSdkTool } from "../core/sdk-tool.js";
import type { Tool } from "../core/tool.js";
import { describeLike } from "../values/describe.js";
import { UsageError } from "../values/errors.js";
import { isPlainObject } from "../values/kinds.js";

/** The context type that a tool of AI SDK 7 declares. Tools of earlier versions declare none, and accept any. */
type ContextOf<SdkTool> = SdkTool extends { execute?: (input: never, options: infer Options) => unknown }
  ? Options extends { context: infer Context }
    ? Context
    : unknown
  : unknown;

/**
 * Gives tools of the AI SDK their context, by tool name, as the SDK's `toolsContext` option does. The agent can call
 * the functions that this returns, and cannot read their context.
 *
 * @example
 * await invoke({ task: "Is it cold in Oslo?", tools: withToolsContext({ weather }, { weather: { apiKey } }) });
 */
export function withToolsContext<Tools extends Readonly<Record<string, object>>>(
  tools: Tools,
  toolsContext: { readonly [Name in keyof Tools]?: ContextOf<Tools[Name]> },
): { readonly [Name in keyof Tools]: Tool<unknown, unknown> } {
  if (!isPlainObject(tools) || isSdkTool(tools) || !isPlainObject(toolsContext)) {
    throw new UsageError("withToolsContext takes a record of tools, and a record of their contexts by the same names.");
  }
  const contexts = new Map<string, unknown>(Object.entries(toolsContext));
  const extra = [...contexts.keys()].find((name) => !Object.hasOwn(tools, name));
  if (extra !== undefined) {
    throw new UsageError(`withToolsContext has a context for ${JSON.stringify(extra)}, which is none of its tools.`);
  }
  const entries = Object.entries(tools).map(([name, tool]) => {
    if (isSdkTool(tool)) return [name, adaptSdkTool(tool, contexts.get(name))];
    throw new UsageError(`withToolsContext takes tools of the AI SDK, and ${JSON.stringify(name)} is not one.`);
  });
  return describeLike(Object.fromEntries(entries), tools);
}
