import { createRequire } from "node:module";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Tool as ListedTool, Transport } from "@modelcontextprotocol/client";
import { orMissing } from "../../values/peers.js";
import { ToolError } from "../errors.js";
import { type ServerAddress, serverLabel } from "./config.js";
import { KEPT_STDERR_CHARS, redactedReason, secretsOf, stderrNote } from "./secrets.js";

/** One process of a local server, or one session with a remote one. */
export interface McpSession {
  readonly client: Client;
  readonly tools: readonly ListedTool[];
  /** Whether the protocol revision was negotiated with the server. */
  readonly negotiated: boolean;
  isOpen(): boolean;
  /** Whether a request failed because the server no longer knows this session, and so did not run. */
  hasExpired(error: unknown, signal: AbortSignal): Promise<boolean>;
  close(): Promise<void>;
}

interface McpStartOptions {
  readonly startTimeoutMs: number;
  readonly signal: AbortSignal;
  /** Whether to negotiate the protocol revision. Default: only with a remote server. */
  readonly negotiate?: boolean;
  /** Leaves the server's stderr out of errors, since the agent sees why a restart failed. */
  readonly restart?: boolean;
}

const MAX_PAGES = 1_000;
const MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const TERMINATE_MS = 2_000;
const SILENT_LOGGER = { debug() {}, info() {}, warn() {}, error() {} };

export async function loadClient() {
  const missing = "MCP needs a package that is not installed; run: npm install @modelcontextprotocol/client@2";
  // One at a time, because under Jest on Node 20 they fail to load the files that they share.
  const main = await orMissing(import("@modelcontextprotocol/client"), missing);
  return { ...main, ...(await import("@modelcontextprotocol/client/stdio")) };
}

export function newClient(sdk: Awaited<ReturnType<typeof loadClient>>, mode: "auto" | "legacy"): Client {
  const { version } = createRequire(import.meta.url)("../../../package.json");
  const options = { listMaxPages: MAX_PAGES, logger: SILENT_LOGGER, versionNegotiation: { mode } };
  return new sdk.Client({ name: "jaz-ts", version }, options);
}

/**
 * Starts or connects to one server and lists its tools. On failure nothing is left running. Negotiating the revision
 * starts a local server twice, so that is done only after the server has refused the legacy revision.
 */
export async function openSession(name: string, address: ServerAddress, start: McpStartOptions): Promise<McpSession> {
  const { startTimeoutMs: timeout, signal, negotiate = "url" in address } = start;
  const sdk = await loadClient();
  const client = newClient(sdk, negotiate ? "auto" : "legacy");
  let transport: Transport;
  let terminate = async () => {};
  let stderr = "";
  if ("url" in address) {
    const http = new sdk.StreamableHTTPClientTransport(address.url, { requestInit: { headers: address.headers } });
    failOnStreamEnd(http);
    [transport, terminate] = [http, () => http.terminateSession()];
  } else {
    const stdio = new sdk.StdioClientTransport({ ...address, stderr: "pipe", maxBufferSize: MAX_MESSAGE_BYTES });
    (stdio.stderr as Readable).setEncoding("utf8").on("data", (chunk) => {
      stderr = (stderr + chunk).slice(-KEPT_STDERR_CHARS);
    });
    transport = stdio;
  }
  const isClosing = closeOnce(transport);
  const end = () => transport.close();
  let closing: Promise<void> | undefined;
  const close = () =>
    (closing ??= Promise.race([terminate().catch(() => {}), sleep(TERMINATE_MS, undefined, { ref: false })]).then(end));

  let tools: ListedTool[];
  try {
    const request = { timeout, signal };
    signal.throwIfAborted();
    await client.connect(transport, request);
    ({ tools } = await client.listTools(undefined, request));
  } catch (cause) {
    await close();
    if (!negotiate && cause instanceof sdk.UnsupportedProtocolVersionError) {
      return openSession(name, address, { ...start, negotiate: true });
    }
    const [problem, advice] =
      "url" in address
        ? [`could not be reached at ${address.url.origin}`, "check its url and headers"]
        : ["could not be started", "check its command and args"];
    const secrets = secretsOf(address);
    const note = start.restart ? "" : stderrNote(stderr, secrets);
    throw new ToolError(`${serverLabel(name)} ${problem} (${redactedReason(cause, secrets)}); ${advice}.${note}`);
  }

  // The specification asks for 404, and many servers answer 400.
  const isUnknownSession = (error: unknown) => error instanceof sdk.SdkHttpError && [400, 404].includes(error.status);
  return {
    client,
    tools,
    negotiated: negotiate,
    isOpen: () => client.transport !== undefined && !isClosing(),
    // The status may concern only that call, so the session counts as expired only if a ping is refused too.
    hasExpired: async (error, signal) =>
      transport.sessionId !== undefined &&
      isUnknownSession(error) &&
      client.ping({ timeout, signal }).then(() => false, isUnknownSession),
    close,
  };
}

/**
 * Makes every `close` return the same promise, since the client closes a transport itself after some failures and a
 * second `close` would not wait for the first. Returns a function that says whether closing has begun.
 */
function closeOnce(transport: Transport): () => boolean {
  const close = transport.close.bind(transport);
  let closed: Promise<void> | undefined;
  transport.close = () => (closed ??= close());
  return () => closed !== undefined;
}

/** Fails a request whose stream ends, or the client would wait for ever. After a reply, the error is ignored. */
function failOnStreamEnd(transport: Transport): void {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!("method" in message && "id" in message && /^(tools|tasks)\//.test(message.method)))
      return send(message, options);
    const error = {
      code: -32000,
      message: "The connection ended before the reply, so the call may or may not have run",
    };
    const onRequestStreamEnd = () => transport.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return send(message, { ...options, onRequestStreamEnd });
  };
}
