import { jsonSchema } from "@ai-sdk/provider-utils";
import type { Tool } from "ai";
import type { PausedCall } from "../hooks/errors.js";
import { type CodeToolOptions, type CodeToolResult, openCodeSession, TOOL_DESCRIPTION } from "./code-session.js";

export type CodeTool = Tool<{ code: string }, CodeToolResult> &
  AsyncDisposable & {
    /** The calls that wait for approval, with their whole arguments. */
    pending(): Promise<PausedCall[]>;
    /** Goes on with the paused code: `true` approves a call, and `false` or a reason refuses it. Tell the model the result. */
    answer(
      answers: Readonly<Record<string, boolean | string>>,
      options?: { signal?: AbortSignal },
    ): Promise<CodeToolResult>;
    /** Frees the REPL. What is stored stays. */
    close(): Promise<void>;
    /** Removes what is stored. */
    delete(): Promise<void>;
  };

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
