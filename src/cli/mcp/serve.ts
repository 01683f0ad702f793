import { Writable } from "node:stream";
import type * as Server from "@modelcontextprotocol/server";
import type * as Stdio from "@modelcontextprotocol/server/stdio";
import { openCodeSession } from "../../ai/code-session.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { importPeer } from "../../values/peers.js";
import { VERSION } from "../flags.js";
import { errorSentence, note } from "../report.js";
import { importUserModule } from "../user-module.js";
import { CodeRuns } from "./code-runs.js";
import { addCodeTool } from "./code-tool.js";

const SERVER = { name: "@modelcontextprotocol/server", version: "2", neededBy: "jaz mcp" };
/** Code that makes its calls one after another asks once for each. */
const MAX_APPROVAL_ROUNDS = 100;

/** Keeps standard output for the protocol. Whatever else is written there, as by `console.log`, goes to standard error. */
function takeStdout(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new Writable({ write: (chunk, _encoding, done) => write(chunk, done) });
}

/** Serves until the client closes standard input. */
export async function serveMcp(file: string): Promise<void> {
  const [sdk, { serveStdio, StdioServerTransport }] = await Promise.all([
    importPeer<typeof Server>(SERVER),
    importPeer<typeof Stdio>({ ...SERVER, entry: "stdio" }),
  ]);
  const stdout = takeStdout();
  const { inputs, options = {} } = (await importUserModule(file)) as { inputs?: unknown; options?: object };
  if (!isPlainObject(inputs)) {
    throw new UsageError(`${file} must export the values that code may use, as in: export const inputs = { db };`);
  }
  const runs = new CodeRuns();
  const session = openCodeSession(`The options in ${file}`, inputs, options, [runs.hook]);
  const description = await session.describe();

  const transport = new StdioServerTransport(process.stdin, stdout);
  serveStdio(
    () => {
      const settings = { inputRequired: { maxRounds: MAX_APPROVAL_ROUNDS } };
      const server = new sdk.McpServer({ name: "jaz", version: VERSION }, settings);
      addCodeTool(sdk, server, { session, runs, description });
      return server;
    },
    { transport, onerror: (error) => note(errorSentence(error)) },
  );
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => resolve(onclose?.());
  });
  runs.cancel();
  await session.close();
}
