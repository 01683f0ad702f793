// Calls tools that can only run as MCP tasks, as defined by protocol revision 2025-11-25.
import { setTimeout as sleep } from "node:timers/promises";
import type { CallToolResult, Client, Tool as ListedTool, RequestOptions } from "@modelcontextprotocol/client";

interface McpTask {
  readonly taskId: string;
  readonly status: string;
  readonly pollInterval?: number;
}

const DEFAULT_POLL_MS = 1_000;
const MIN_POLL_MS = 50;
const CANCEL_MS = 2_000;

const loadSchemas = async () => (await import("@modelcontextprotocol/client")).specTypeSchemas;

export const needsTask = (client: Client, tool: ListedTool): boolean =>
  tool.execution?.taskSupport === "required" &&
  client.getServerCapabilities()?.tasks?.requests?.tools?.call !== undefined;

export async function startTask(client: Client, params: object, options: RequestOptions): Promise<McpTask> {
  const request = { method: "tools/call", params: { ...params, task: {} } };
  return (await client.request(request, (await loadSchemas()).CreateTaskResult, options)).task;
}

/** Polls until the task ends, since a proxy might time out one long request. Cancels the task on any error. */
export async function pollTaskResult(
  client: Client,
  started: McpTask,
  { signal, deadline }: { signal: AbortSignal; deadline: number },
): Promise<CallToolResult> {
  const { GetTaskResult, CallToolResult, CancelTaskResult } = await loadSchemas();
  const params = { taskId: started.taskId };
  const options = () => {
    const timeout = deadline - performance.now();
    if (timeout <= 0) throw new Error("Request timed out");
    return { signal, timeout };
  };
  try {
    for (let task = started; task.status === "working"; ) {
      const interval = Math.max(task.pollInterval ?? DEFAULT_POLL_MS, MIN_POLL_MS);
      await sleep(Math.min(interval, options().timeout), undefined, { signal });
      task = await client.request({ method: "tasks/get", params }, GetTaskResult, options());
    }
    return await client.request({ method: "tasks/result", params }, CallToolResult, options());
  } catch (error) {
    await client.request({ method: "tasks/cancel", params }, CancelTaskResult, { timeout: CANCEL_MS }).catch(() => {});
    throw error;
  }
}
