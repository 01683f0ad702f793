import type * as Server from "@modelcontextprotocol/server";
import type * as Stdio from "@modelcontextprotocol/server/stdio";
import { endsWithin } from "../../agent/ends-within.js";
import { openCodeSession } from "../../ai/code-session.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { importPeer } from "../../values/peers.js";
import { agentsIn, type ExportedAgent } from "../exported-agents.js";
import { VERSION } from "../flags.js";
import { errorSentence, note } from "../report.js";
import { importUserModule, takeStdout } from "../user-module.js";
import { addAgentTool, agentTools } from "./agent-tools.js";
import { CodeRuns } from "./code-runs.js";
import { addCodeTool, CODE_TOOL, type ServedRepl } from "./code-tool.js";

const SERVER = { name: "@modelcontextprotocol/server", version: "2", neededBy: "jaz mcp" };
/** Code that makes its calls one after another asks once for each. */
const MAX_APPROVAL_ROUNDS = 100;
const MAX_CLOSING_MS = 10_000;

interface ServedModule {
  readonly inputs?: unknown;
  readonly options?: object;
}

/** Undefined if the module has only agents. */
async function openRepl(file: string, module: ServedModule, hasAgents: boolean): Promise<ServedRepl | undefined> {
  const { inputs, options } = module;
  if (inputs === undefined && hasAgents) {
    if (options) note(`The options in ${file} are not used: they are for code over inputs, and agents have their own.`);
    return undefined;
  }
  if (!isPlainObject(inputs)) {
    const what = `${hasAgents ? "" : "an agent, or "}the values that code may use`;
    throw new UsageError(`${file} must export ${what}, as in: export const inputs = { db };`);
  }
  const runs = new CodeRuns();
  const session = openCodeSession(`The options in ${file}`, inputs, options ?? {}, [runs.hook]);
  return { session, runs, description: await session.describe() };
}

/** Gives cancelled calls, and then learning and trials, a limited time to end. */
async function finishLearning(agents: readonly ExportedAgent[], running: Iterable<Promise<unknown>>): Promise<void> {
  const idle = Promise.all(running).then(() => Promise.all(agents.map(({ agent }) => agent.idle())));
  if (await endsWithin(MAX_CLOSING_MS, idle)) return;
  note(`An agent was still at work after ${MAX_CLOSING_MS / 1000} seconds, and was stopped.`);
}

/** Serves until the client closes standard input. */
export async function serveMcp(file: string): Promise<void> {
  const [sdk, { serveStdio, StdioServerTransport }] = await Promise.all([
    importPeer<typeof Server>(SERVER),
    importPeer<typeof Stdio>({ ...SERVER, entry: "stdio" }),
  ]);
  const stdout = takeStdout();
  const module: ServedModule = await importUserModule(file);
  const exported = agentsIn(module);
  const repl = await openRepl(file, module, exported.length > 0);
  const tools = await agentTools(exported, repl && CODE_TOOL);
  const running = new Set<Promise<unknown>>();

  const transport = new StdioServerTransport(process.stdin, stdout);
  serveStdio(
    () => {
      const settings = { inputRequired: { maxRounds: MAX_APPROVAL_ROUNDS } };
      const server = new sdk.McpServer({ name: "jaz", version: VERSION }, settings);
      if (repl) addCodeTool(sdk, server, repl);
      for (const tool of tools) addAgentTool(server, tool, running);
      return server;
    },
    { transport, onerror: (error) => note(errorSentence(error)) },
  );
  // An agent among the inputs learns too.
  const agents = [...exported, ...agentsIn(module.inputs ?? {})];
  // Clients also stop a server by signal, which would lose what is being learnt. A second one ends it at once.
  if (agents.length > 0) process.once("SIGTERM", () => void transport.close());
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => resolve(onclose?.());
  });
  repl?.runs.cancel();
  await Promise.all([repl?.session.close(), finishLearning(agents, running)]);
}
