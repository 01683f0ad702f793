import { jsonSchema } from "@ai-sdk/provider-utils";
import type { Tool } from "ai";
import {
  type CodeControls,
  type CodeToolOptions,
  type CodeToolResult,
  openCodeSession,
  TOOL_DESCRIPTION,
} from "./code-session.js";

export type CodeTool = Tool<{ code: string }, CodeToolResult> & CodeControls & AsyncDisposable;

function validate(input: unknown) {
  const { code } = Object(input);
  if (typeof code === "string") return { success: true, value: { code } } as const;
  return { success: false, error: new TypeError("The input must be { code: string }.") } as const;
}

/**
 * An AI SDK tool that runs the model's code over live inputs, in one REPL that lasts from call to call.
 *
 * @example
 * await generateText({ model, prompt, tools: { code: codeTool({ orders, refund }) }, stopWhen: stepCountIs(10) });
 */
export function codeTool(inputs: object = {}, options: CodeToolOptions = {}): CodeTool {
  const { describe, run, shownArgument, ...session } = openCodeSession("codeTool", inputs, options);
  // Signatures are read from source files, and the SDK waits for a schema but not for a tool's description.
  const schema = async () => ({
    type: "object" as const,
    properties: { code: { type: "string" as const, description: await describe() } },
    required: ["code"],
    additionalProperties: false,
  });
  return {
    ...session,
    description: TOOL_DESCRIPTION,
    inputSchema: jsonSchema(schema, { validate }),
    // The calls of one step share their list of messages.
    execute: ({ code }, { abortSignal, messages }) => run(code, { signal: abortSignal, batch: messages }),
    [Symbol.asyncDispose]: session.close,
  };
}
