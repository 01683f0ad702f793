// An MCP tool for each agent that a module exports.
import type * as Sdk from "@modelcontextprotocol/server";
import type { Agent } from "../../agent/agent.js";
import { hiddenIn, streamRun } from "../../core/stream.js";
import { errorText } from "../../hooks/format.js";
import { quote } from "../../journal/quote.js";
import { boundedJson } from "../../values/bounded-json.js";
import { toError, UsageError } from "../../values/errors.js";
import { inspectBounded } from "../../values/inspect-short.js";
import type { PropertyFilter } from "../../values/preview-context.js";
import { compileSchema } from "../../values/schema.js";
import { cutMiddle } from "../../values/text.js";
import type { ExportedAgent } from "../exported-agents.js";
import { type ListedSchema, listedSchemaOf } from "./input-schema.js";

/** MCP allows 128 characters and dots, but clients pass the name on to providers that allow neither. */
const MAX_NAME_CHARS = 64;
/** A result is sent twice, as text and as structured content, and the official client takes 10 MB at most. */
const MAX_RESULT_CHARS = 500_000;
const MAX_PREVIEW_CHARS = 20_000;

const PARTIAL = "Part of the result has no JSON form, and is there as a preview.";
const PREVIEW = "The call succeeded, but its result is too large or contains itself, so this is a preview.";

interface AgentTool {
  readonly name: string;
  readonly description: string;
  readonly schema: ListedSchema;
  readonly agent: Agent;
}

function toolNameOf(name: string): string {
  const plain = name.normalize("NFKD").replace(/\p{M}/gu, "");
  const words = plain.replace(/[^\w-]+/g, "_").slice(0, MAX_NAME_CHARS);
  return words.replace(/^[_-]+|[_-]+$/g, "") || "agent";
}

async function toolOf({ name, task, input, agent }: ExportedAgent): Promise<AgentTool> {
  // An input type that cannot be used stops the server now, and does not fail each call.
  if (input !== undefined) await compileSchema(input, { name: `The input of the agent ${quote(name)}` });
  // The comments in a type are not in its JSON Schema.
  const hasComments = typeof input === "string" && /\/[*/]/.test(input);
  const description = hasComments ? `${task}\n\nThe arguments have this type:\n${input}` : task;
  return { name: toolNameOf(name), description, schema: listedSchemaOf(input), agent };
}

/** Throws a `UsageError` if two tools would have one name. `codeTool` is that tool's name, if it is served too. */
export function agentTools(agents: readonly ExportedAgent[], codeTool: string | undefined): Promise<AgentTool[]> {
  const owners = new Map([[codeTool, "the code tool"]]);
  for (const { name, exportName } of agents) {
    const [toolName, owner] = [toolNameOf(name), `the agent ${quote(name)} (exported as ${exportName})`];
    const other = owners.get(toolName);
    if (other) throw new UsageError(`Both ${other} and ${owner} would be the MCP tool ${toolName}; rename an agent.`);
    owners.set(toolName, owner);
  }
  return Promise.all(agents.map(toolOf));
}

const contentOf = (...texts: string[]) => texts.map((text) => ({ type: "text" as const, text }));

function resultOf(value: unknown, hides: PropertyFilter | undefined): Sdk.CallToolResult {
  let isPartial = false;
  const json = boundedJson(value, MAX_RESULT_CHARS, { hides, onPartial: () => (isPartial = true) });
  if (json === undefined) {
    const limits = { chars: MAX_PREVIEW_CHARS, stringChars: MAX_PREVIEW_CHARS, items: 20, depth: 6, hides };
    return { content: contentOf(inspectBounded(value, limits).text, PREVIEW) };
  }
  const text = typeof json === "string" ? json : JSON.stringify(json);
  return isPartial ? { content: contentOf(text, PARTIAL) } : { content: contentOf(text), structuredContent: json };
}

/** It never rejects. */
async function callTool(agent: Agent, inputs: unknown, signal: AbortSignal): Promise<Sdk.CallToolResult> {
  try {
    // Only a run says which properties its REPL hides, and a result may be one of the host's own objects.
    const run = streamRun(() => agent(inputs as Record<string, unknown>, { signal }));
    return resultOf(await run.result, hiddenIn(run));
  } catch (error) {
    return { content: contentOf(cutMiddle(errorText(toError(error)), MAX_PREVIEW_CHARS)), isError: true };
  }
}

/** `running` holds each call until it has ended. */
export function addAgentTool(server: Sdk.McpServer, tool: AgentTool, running: Set<Promise<unknown>>): void {
  const { name, description, schema, agent } = tool;
  // The agent validates, so that a schema's transforms are not applied twice.
  const validate = (value: unknown) => ({ value });
  const jsonSchema = { input: () => schema, output: () => schema };
  const inputSchema = { "~standard": { version: 1 as const, vendor: "jaz-ts", validate, jsonSchema } };
  server.registerTool(name, { description, inputSchema }, (inputs, { mcpReq }) => {
    const call = callTool(agent, inputs, mcpReq.signal);
    running.add(call);
    return call.finally(() => running.delete(call));
  });
}
