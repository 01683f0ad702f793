import { setMaxListeners } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConnectionError, ModelError, messageOf } from "../../values/errors.js";
import { importPeer } from "../../values/peers.js";
import { clip, singleSpaced } from "../../values/text.js";
import { checkAccount, loginOptions } from "./login.js";
import type { CopilotOptions } from "./options.js";
import { COPILOT, type CopilotClient, type CopilotModule } from "./sdk.js";

const PING_MS = 2_000;

/** The Copilot CLI, which the SDK runs as a child process. */
export interface CopilotProcess {
  readonly client: CopilotClient;
  /** Aborts with a `ConnectionError` once the process is found to have died. */
  readonly died: AbortSignal;
  /** Pings the process now, and aborts `died` if the ping fails. */
  check(): Promise<void>;
  stop(): Promise<void>;
}

export async function startProcess(id: string, name: string, options: CopilotOptions): Promise<CopilotProcess> {
  const sdk = await importPeer<CopilotModule>(COPILOT);
  const login = loginOptions(options);
  // Use a temporary folder: Copilot saves conversations there, and its default one has the user's prompts and servers.
  const folder = mkdtempSync(join(tmpdir(), "jaz-copilot-"));
  const remove = () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  process.on("exit", remove);
  const client = new sdk.CopilotClient({ mode: "empty", baseDirectory: folder, workingDirectory: folder, ...login });
  suppressWriteErrors(client);
  const death = new AbortController();
  // Every call in flight adds a listener to this signal.
  setMaxListeners(0, death.signal);
  let timer: NodeJS.Timeout | undefined;

  async function check(): Promise<void> {
    try {
      await client.ping();
    } catch (cause) {
      clearInterval(timer);
      death.abort(new ConnectionError(`The Copilot program of ${id} has stopped; try again.`, { cause }));
      // `forceStop` rejects the requests that are still pending.
      await client.forceStop();
    }
  }
  async function stop(): Promise<void> {
    await client.stop().catch(() => client.forceStop());
    clearInterval(timer);
    process.off("exit", remove);
    remove();
  }
  try {
    await client.start().catch((cause: unknown) => Promise.reject(startFailure(id, cause)));
    // The SDK does not report that its process has died, and leaves its requests pending for ever.
    timer = setInterval(check, PING_MS);
    if (!options.baseUrl) await checkAccount(client, id, name, !!login.gitHubToken);
    return { client, died: death.signal, check, stop };
  } catch (error) {
    if (timer) await check();
    const failure = death.signal.reason ?? error;
    await stop();
    throw failure;
  }
}

/**
 * A request that is written after the program has died fails with EPIPE, which the SDK's JSON-RPC library also throws
 * as an unhandled rejection. The SDK's writer has a private switch for that, but sets it only after the exit event.
 * With it on from the start, the request still fails, because the SDK closes the connection when the pipe breaks.
 */
function suppressWriteErrors(client: CopilotClient): void {
  let writer: object | null = null;
  Object.defineProperty(client, "messageWriter", {
    get: () => writer,
    set(given: object | null) {
      writer = given && Object.assign(given, { suppressWriteErrors: true });
    },
  });
}

function startFailure(id: string, cause: unknown): ModelError {
  const why = clip(singleSpaced(messageOf(cause)), 300);
  const advice = `check that ${COPILOT.name} was installed with its optional packages, and COPILOT_CLI_PATH if it is set`;
  return new ModelError(`The Copilot program of ${id} could not start (${why}); ${advice}.`, { cause });
}
