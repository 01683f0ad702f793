import type { Tool as ListedTool } from "@modelcontextprotocol/client";
import { defineTool, parameterFor, type Tool } from "../../core/tool.js";
import { compileForeignSchema, foreignType } from "../../values/foreign-schema.js";

export type McpTool = Tool<Readonly<Record<string, unknown>> | undefined, unknown>;

interface ToolBinding {
  /** What hooks call it. Default: the name of the variable that holds it. */
  readonly name?: string;
  /** Why an argument is refused, before it is copied as JSON and checked against the schema. */
  problemWith?(argument: unknown): string | undefined;
  run(argument: Record<string, unknown>, signal: AbortSignal): Promise<unknown>;
}

/** A tool with the description and the types that a server has listed. */
export function listedTool(listed: ListedTool, { name, problemWith, run }: ToolBinding): McpTool {
  const { description, title, annotations, inputSchema, outputSchema } = listed;
  return defineTool({
    name,
    description: description ?? title ?? "",
    idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
    inputSchema: async () => {
      const schema = await compileForeignSchema(inputSchema);
      const check = async (argument: unknown) => {
        const problem = problemWith?.(argument);
        return problem ? { problem } : schema.check(argument);
      };
      return { ...schema, check };
    },
    signature: async (schema) => `(${parameterFor(schema)}): Promise<${await foreignType(outputSchema)}>`,
    run: (argument, { signal }) => run(argument as Record<string, unknown>, signal),
  });
}

export function toolRecord(tools: readonly ListedTool[], make: (tool: ListedTool) => McpTool): Record<string, McpTool> {
  const names = new Set(tools.map(({ name }) => name));
  const keyFor = (name: string) => {
    // `await` would call a `then` method and `JSON.stringify` a `toJSON` method, so those names get a suffix.
    if (name !== "then" && name !== "toJSON") return name;
    let key = `${name}_`;
    while (names.has(key)) key += "_";
    return key;
  };
  return Object.fromEntries(tools.map((tool) => [keyFor(tool.name), make(tool)]));
}
