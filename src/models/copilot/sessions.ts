import type { Message, ModelReply, ModelRequest } from "../../core/model.js";
import { JazError } from "../../values/errors.js";
import { untilAborted } from "../../values/until-aborted.js";
import { toModelError } from "../classify.js";
import { type SharedTask, sharedTask } from "../shared-task.js";
import { withTimeouts } from "../timeout.js";
import { exchange } from "./exchange.js";
import { keyFor, LOGIN_ADVICE } from "./login.js";
import type { CopilotOptions } from "./options.js";
import { type CopilotProcess, startProcess } from "./process.js";
import { firstPrompt, nextPrompt } from "./prompt.js";
import type { CopilotSession } from "./sdk.js";

interface OpenSession {
  readonly copilot: CopilotProcess;
  readonly session: CopilotSession;
}

/** A session that is kept between two turns of an invoke. `seen` is its history. */
interface IdleSession extends OpenSession {
  readonly seen: readonly Message[];
  readonly stopWatching: () => void;
}

/** Near its assumed token limit, Copilot replaces the history with a summary, even without `infiniteSessions`. */
const NO_LIMITS = { max_prompt_tokens: 1e8, max_context_window_tokens: 1e8 };

/** Keeps a session for each running invoke. The Copilot process stops with the last one, so that Node can exit. */
export class SessionManager {
  readonly #idle = new Map<string, IdleSession>();
  readonly #process: SharedTask<CopilotProcess>;
  readonly #options: CopilotOptions;
  /** Counts calls in flight and sessions not yet closed. The process stops when this reaches zero. */
  #references = 0;

  constructor(
    readonly id: string,
    readonly name: string,
    options: CopilotOptions,
  ) {
    this.#options = options;
    this.#process = sharedTask(
      () => startProcess(id, name, options),
      (copilot) => copilot.stop(),
    );
  }

  async complete({ invokeId, messages, signal, onText }: ModelRequest): Promise<ModelReply> {
    signal.throwIfAborted();
    this.#references++;
    let open: OpenSession | undefined;
    try {
      const idle = this.#take(invokeId);
      let prompt = idle && nextPrompt(idle.seen, messages);
      if (prompt !== undefined) open = idle;
      else if (idle) this.#discard(idle);
      if (!open || prompt === undefined) {
        const first = firstPrompt(messages);
        prompt = first.prompt;
        open = await this.#open(first.system, signal);
      }
      signal.throwIfAborted();
      const { session, copilot } = open;
      const { timeoutMs, idleTimeoutMs } = this.#options;
      const reply = await withTimeouts({ id: this.id, signal, timeoutMs, idleTimeoutMs }, (_, onProgress) =>
        untilAborted(exchange(session, prompt || "(empty)", { onText, onProgress }), copilot.died),
      );
      // After a truncated, filtered or empty reply the session's history differs from the invoke's, so discard it.
      if (reply.finish === "stop" && reply.text !== "" && !signal.aborted) {
        this.#keep(invokeId, open, [...messages, { role: "assistant", content: reply.text }], signal);
        open = undefined;
      }
      return reply;
    } catch (error) {
      signal.throwIfAborted();
      throw await this.#toError(error, open?.copilot ?? this.#process.value);
    } finally {
      if (open) this.#discard(open);
      this.#release();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#idle.keys()].map((invokeId) => this.#end(invokeId)));
  }

  async #open(system: string, signal: AbortSignal): Promise<OpenSession> {
    const { baseUrl, reasoningEffort } = this.#options;
    if (this.#process.value?.died.aborted) this.#process.drop().catch(() => {});
    const copilot = await this.#process.get(signal);
    const session = await copilot.client.createSession({
      model: this.name,
      reasoningEffort,
      provider: baseUrl && { type: "openai", baseUrl, apiKey: keyFor(this.#options) },
      availableTools: [],
      // With a GitHub login, each session would connect to this server even though it has no tools.
      disabledMcpServers: ["github-mcp-server"],
      systemMessage: { mode: "replace", content: system },
      infiniteSessions: { enabled: false },
      modelCapabilities: { limits: NO_LIMITS },
      enableSessionTelemetry: false,
      streaming: true,
    });
    this.#references++;
    return { copilot, session };
  }

  /** Keeps a session for the invoke's next turn, until `signal` aborts, which happens when the invoke ends. */
  #keep(invokeId: string, open: OpenSession, seen: readonly Message[], signal: AbortSignal): void {
    const end = () => this.#end(invokeId);
    // A hook's concurrent side query may have left another session under this id.
    end();
    signal.addEventListener("abort", end);
    this.#idle.set(invokeId, { ...open, seen, stopWatching: () => signal.removeEventListener("abort", end) });
  }

  #take(invokeId: string): IdleSession | undefined {
    const idle = this.#idle.get(invokeId);
    this.#idle.delete(invokeId);
    idle?.stopWatching();
    return idle;
  }

  async #end(invokeId: string): Promise<void> {
    const idle = this.#take(invokeId);
    if (idle) await this.#discard(idle);
  }

  async #discard({ copilot, session }: OpenSession): Promise<void> {
    // Errors are ignored: a session that cannot be closed ends when the process does.
    await session
      .abort()
      .then(() => session.disconnect())
      .then(() => copilot.client.deleteSession(session.sessionId))
      .catch(() => {});
    await this.#release();
  }

  async #release(): Promise<void> {
    if (--this.#references === 0) await this.#process.drop().catch(() => {});
  }

  async #toError(error: unknown, copilot: CopilotProcess | undefined): Promise<Error> {
    await copilot?.check();
    if (copilot?.died.aborted) return copilot.died.reason;
    if (error instanceof JazError) return error;
    const { baseUrl } = this.#options;
    const keyAdvice = baseUrl ? "give a valid key as apiKey" : LOGIN_ADVICE;
    return toModelError(error, { id: this.id, baseUrl, keyAdvice, secrets: [keyFor(this.#options) ?? ""] });
  }
}
