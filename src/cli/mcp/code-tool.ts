// The MCP tool that runs code. A call whose approval was put off becomes a question for the client's user.
import type * as Sdk from "@modelcontextprotocol/server";
import { z } from "zod";
import { type CodeSession, type CodeToolResult, TOOL_DESCRIPTION } from "../../ai/code-session.js";
import type { PausedCall } from "../../hooks/errors.js";
import type { CodeRun, CodeRuns } from "./code-runs.js";

type ServerSdk = typeof Sdk;

export interface ServedRepl {
  readonly session: CodeSession;
  readonly runs: CodeRuns;
  readonly description: string;
}

export const CODE_TOOL = "run_code";

const CANNOT_ASK = "it needs a person's approval, and this MCP client cannot ask for one.";
const TOO_LATE =
  "Other code cancelled this code while it waited for approval. That code's result lists the calls that this one had made.";

function toolResult(result: CodeToolResult): Sdk.CallToolResult {
  return { content: [{ type: "text", text: JSON.stringify(result) }], isError: result.error !== undefined };
}

/**
 * Whether the client can ask its user. The latest revision of MCP sends capabilities in each request, and earlier ones
 * in the handshake.
 */
function canAsk(sdk: ServerSdk, server: Sdk.McpServer, { mcpReq }: Sdk.ServerContext): boolean {
  const declared: Sdk.ClientCapabilities | undefined = Object(mcpReq.envelope)[sdk.CLIENT_CAPABILITIES_META_KEY];
  const { elicitation } = declared ?? server.server.getClientCapabilities() ?? {};
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

function questionAbout(sdk: ServerSdk, session: CodeSession, call: PausedCall): Sdk.InputRequest {
  const { input, isPartial } = session.shownArgument(call);
  const warning = isPartial ? " Not all of its argument can be shown." : "";
  return sdk.inputRequired.elicit({
    message: `Allow this call of ${call.name}?${warning}\n${JSON.stringify(input, undefined, 2)}`,
    requestedSchema: { type: "object", properties: {} },
  });
}

/** Gives the answers in a request to the run that asked for them. Undefined if later code has taken its place. */
function answeredRun(sdk: ServerSdk, { latest }: CodeRuns, { mcpReq }: Sdk.ServerContext): CodeRun | undefined {
  if (!latest || latest.id !== mcpReq.requestState()) return undefined;
  for (const callId of Object.keys(mcpReq.inputResponses ?? {})) {
    const response = sdk.inputResponse(mcpReq.inputResponses, callId);
    latest.answer(callId, response.kind === "elicit" && response.action === "accept");
  }
  return latest;
}

export function addCodeTool(sdk: ServerSdk, server: Sdk.McpServer, { session, runs, description }: ServedRepl): void {
  const tool = { description: TOOL_DESCRIPTION, inputSchema: z.object({ code: z.string().describe(description) }) };
  server.registerTool(CODE_TOOL, tool, async ({ code }, context) => {
    const { signal: request, requestState } = context.mcpReq;
    const run = requestState()
      ? answeredRun(sdk, runs, context)
      : await runs.start(code, (signal) => session.run(code, { signal: request.aborted ? request : signal }));
    if (!run) return toolResult({ error: TOO_LATE });
    request.addEventListener("abort", run.cancel);
    try {
      for (;;) {
        const next = await run.next();
        if (!Array.isArray(next)) return toolResult(next);
        if (canAsk(sdk, server, context)) {
          const questions = next.map((call) => [call.callId, questionAbout(sdk, session, call)]);
          return sdk.inputRequired({ inputRequests: Object.fromEntries(questions), requestState: run.id });
        }
        for (const { callId } of next) run.answer(callId, CANNOT_ASK);
      }
    } finally {
      request.removeEventListener("abort", run.cancel);
    }
  });
}
