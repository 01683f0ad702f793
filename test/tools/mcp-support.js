import { json } from "node:stream/consumers";
import { mcp } from "jaz-ts/tools";
import { onTestFinished } from "vitest";
import { serve } from "./support.js";

export const text = (value) => ({ type: "text", text: value });

/**
 * A server of the 2025-11-25 revision over streamable HTTP, with sessions. `methods` returns the result of each method
 * from its params, or returns nothing and writes to the response itself. `log` holds the accepted requests.
 */
export async function sessionServer({ tools = ["run"], methods = {}, unknownSession = 404 } = {}) {
  const state = {
    sessions: new Set(),
    log: [],
    count: (name) => state.log.filter(({ method }) => method === name).length,
  };
  const listed = tools.map((tool) => ({ inputSchema: { type: "object" }, ...(tool.name ? tool : { name: tool }) }));
  const answers = {
    initialize(_, response) {
      const id = `session-${state.count("initialize")}`;
      state.sessions.add(id);
      response.setHeader("mcp-session-id", id);
      const capabilities = { tools: {}, tasks: { cancel: {}, requests: { tools: { call: {} } } } };
      return { protocolVersion: "2025-11-25", capabilities, serverInfo: { name: "test", version: "1" } };
    },
    ping: () => ({}),
    "tools/list": () => ({ tools: listed }),
    "tools/call": () => ({ content: [text("done")] }),
    ...methods,
  };
  const origin = await serve(async (request, response) => {
    const session = request.headers["mcp-session-id"];
    if (request.method === "DELETE") return response.writeHead(state.sessions.delete(session) ? 200 : 404).end();
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (method !== "initialize" && !state.sessions.has(session)) {
      return response.writeHead(session ? unknownSession : 400).end("No such session");
    }
    if (id === undefined) return response.writeHead(202).end();
    state.log.push({ method, params, headers: request.headers });
    const result = await answers[method](params, response);
    if (result === undefined) return;
    response.setHeader("content-type", "application/json").end(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });
  return Object.assign(state, { url: `${origin}/mcp` });
}

/** Connects to a new `sessionServer`, named `shop`, until the test ends. */
export async function connected(server, { entry, config, options } = {}) {
  const state = await sessionServer(server);
  const servers = await mcp({ mcpServers: { shop: { url: state.url, ...entry } }, ...config }, options);
  onTestFinished(servers[Symbol.asyncDispose]);
  return { ...state, shop: servers.shop, close: servers[Symbol.asyncDispose] };
}
