// The MCP tool that runs code. A call whose approval was put off becomes a question for the client's user.
import type * as Sdk from "@modelcontextprotocol/server";
import { z } from "zod";
import { type CodeSession, type CodeToolResult, TOOL_DESCRIPTION } from "../../ai/code-session.js";
import { shownValue } from "../../ai/ui-parts.js";
import type { PausedCall } from "../../hooks/errors.js";

type ServerSdk = typeof Sdk;

const CANNOT_ASK = "it needs a person's approval, and this MCP client cannot ask for one.";

function toolResult(result: CodeToolResult): Sdk.CallToolResult {
  return { content: [{ type: "text", text: JSON.stringify(result) }], isError: result.error !== undefined };
}

/** The latest revision has a client's capabilities in each request, and earlier ones in the handshake. */
function canAsk(sdk: ServerSdk, server: Sdk.McpServer, { mcpReq }: Sdk.ServerContext): boolean {
  const declared: Sdk.ClientCapabilities | undefined = Object(mcpReq.envelope)[sdk.CLIENT_CAPABILITIES_META_KEY];
  const { elicitation } = declared ?? server.server.getClientCapabilities() ?? {};
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

function askAbout(sdk: ServerSdk, calls: readonly PausedCall[]): Sdk.InputRequiredResult {
  const question = ({ name, argument }: PausedCall) =>
    sdk.inputRequired.elicit({
      message: `Allow this call of ${name}?\n${JSON.stringify(shownValue(argument, undefined), undefined, 2)}`,
      requestedSchema: { type: "object", properties: {} },
    });
  return sdk.inputRequired({ inputRequests: Object.fromEntries(calls.map((call) => [call.callId, question(call)])) });
}

function answersIn(sdk: ServerSdk, responses: Record<string, unknown> = {}): Record<string, boolean> {
  const isAccepted = (callId: string) => {
    const response = sdk.inputResponse(responses, callId);
    return response.kind === "elicit" && response.action === "accept";
  };
  return Object.fromEntries(Object.keys(responses).map((callId) => [callId, isAccepted(callId)]));
}

export function addCodeTool(sdk: ServerSdk, server: Sdk.McpServer, session: CodeSession, description: string): void {
  const tool = { description: TOOL_DESCRIPTION, inputSchema: z.object({ code: z.string().describe(description) }) };
  server.registerTool("run_code", tool, async ({ code }, context) => {
    const { signal, inputResponses } = context.mcpReq;
    const answers = answersIn(sdk, inputResponses);
    const ids = Object.keys(answers);
    if (ids.length > 0 && !(await session.pending()).some(({ callId }) => ids.includes(callId))) {
      return toolResult({ error: "Other code was run while this code waited for approval, so its calls did not run." });
    }
    let result = await (ids.length > 0 ? session.answer(answers, { signal }) : session.run(code, { signal }));
    while (result.pending) {
      if (canAsk(sdk, server, context)) return askAbout(sdk, await session.pending());
      result = await session.answer(Object.fromEntries(result.pending.map(({ callId }) => [callId, CANNOT_ASK])), {
        signal,
      });
    }
    return toolResult(result);
  });
}
