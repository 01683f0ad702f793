import type { CallToolResult, Tool as ListedTool } from "@modelcontextprotocol/client";
import { lifetimeOf } from "../../core/lifetime.js";
import { ToolError } from "../errors.js";
import { type ServerAddress, serverLabel } from "./config.js";
import { redactedReason, secretsOf } from "./secrets.js";
import { type McpSession, openSession } from "./session.js";
import { needsTask, pollTaskResult, startTask } from "./tasks.js";

/** A connection to one server, which outlasts the individual sessions. */
export interface McpConnection {
  readonly tools: readonly ListedTool[];
  call(tool: ListedTool, argument: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
  close(): Promise<void>;
}

interface McpLimits {
  readonly startTimeoutMs: number;
  readonly timeoutMs: number;
  /** Cancels the first start. */
  readonly signal: AbortSignal;
}

/** Opens a session with a server. If the process or session ends, the next call opens a new one. */
export async function connect(name: string, address: ServerAddress, limits: McpLimits): Promise<McpConnection> {
  const server = serverLabel(name);
  const secrets = secretsOf(address);
  const first = await openSession(name, address, limits);
  const closed = new AbortController();
  const restart = { ...limits, signal: closed.signal, negotiate: first.negotiated, restart: true };
  /** Each session that is not closed yet, with the number of calls that are using it. */
  const callCounts = new Map([[first, 0]]);
  let current: McpSession | undefined = first;
  let opening: Promise<McpSession> | undefined;
  let closing: Promise<void> | undefined;

  /** Closes a replaced session only after its last call, since each call must learn whether it ran. */
  function changeCallCount(session: McpSession, change: number): void {
    const count = (callCounts.get(session) ?? 0) + change;
    callCounts.set(session, count);
    const forget = () => callCounts.delete(session);
    if (count === 0 && session !== current) session.close().then(forget, forget);
  }

  async function reopen(): Promise<McpSession> {
    const ended = current;
    current = undefined;
    if (ended) changeCallCount(ended, 0);
    current = await openSession(name, address, restart);
    changeCallCount(current, 0);
    return current;
  }

  /** Concurrent calls share one restart, which continues even if some of them are cancelled. */
  async function sessionFor(tool: ListedTool, signal: AbortSignal): Promise<McpSession> {
    const checkOpen = () => {
      if (closed.signal.aborted) throw new ToolError(`${server} has been closed, so ${tool.name} cannot be called.`);
    };
    checkOpen();
    if (current?.isOpen()) return current;
    opening ??= reopen().finally(() => {
      opening = undefined;
    });
    return lifetimeOf(signal).race(opening).finally(checkOpen);
  }

  async function call(tool: ListedTool, argument: Record<string, unknown>, signal: AbortSignal, mayResend = true) {
    const session = await sessionFor(tool, signal);
    const { client } = session;
    const params = { name: tool.name, arguments: argument };
    const options = { signal, timeout: limits.timeoutMs };
    const deadline = performance.now() + limits.timeoutMs;
    let taskStarted = false;
    changeCallCount(session, 1);
    try {
      if (!needsTask(client, tool)) {
        // The client would discard a result that differs from the output schema, although the call has had its effect.
        return await client.callTool(params, { ...options, toolDefinition: { ...tool, outputSchema: undefined } });
      }
      const task = await startTask(client, params, options);
      taskStarted = true;
      return await pollTaskResult(client, task, { signal, deadline });
    } catch (cause) {
      const expired = await session.hasExpired(cause, signal);
      if (expired && current === session) current = undefined;
      signal.throwIfAborted();
      if (!expired || taskStarted || !mayResend) throw callError(session, tool, redactedReason(cause, secrets));
    } finally {
      changeCallCount(session, -1);
    }
    return call(tool, argument, signal, false);
  }

  function callError(session: McpSession, { name: tool }: ListedTool, reason: string): ToolError {
    if (session.isOpen()) return new ToolError(`${server} failed in ${tool}: ${reason}`);
    const [how, next] = closed.signal.aborted ? ["was closed", ""] : ["stopped", " The next call starts it afresh."];
    return new ToolError(
      `${server} ${how} during ${tool} (${reason}), which may or may not have had its effect.${next}`,
    );
  }

  async function close(): Promise<void> {
    closed.abort();
    await opening?.catch(() => {});
    await Promise.all([...callCounts.keys()].map((session) => session.close()));
  }
  return { tools: first.tools, call, close: () => (closing ??= close()) };
}
