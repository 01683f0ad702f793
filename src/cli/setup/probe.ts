import type { Hook } from "../../core/hook.js";
import type { Message, Model, ModelReply } from "../../core/model.js";
import { type InvokeOptions, invoke } from "../../index.js";
import { codeOnly } from "../../protocol/code-only.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";

export interface ProbeRequest {
  readonly messages: readonly Message[];
  readonly maxOutputTokens: number;
}

export interface ProbeResult {
  readonly reply: ModelReply;
  /** How many streamed chunks the text arrived in. */
  readonly chunks: number;
}

/** Makes one model call, without retrying or running the reply. It goes through `invoke` so that budgets count it. */
export async function probe(
  model: Model,
  { messages, maxOutputTokens }: ProbeRequest,
  options: InvokeOptions = {},
): Promise<ProbeResult> {
  let reply: ModelReply = { text: "" };
  let chunks = 0;
  const hook: Hook = {
    name: "probe",
    queryEnter: () => ({ view: () => messages }),
    querySend: () => ({ maxOutputTokens }),
    onText: () => void chunks++,
    queryComplete({ result }) {
      reply = result;
      return { replace: { text: "0" } };
    },
    execSend: () => ({ supply: { kind: "return", value: true } }),
  };
  const local = { model, repl: sandboxRepl(), protocol: codeOnly(), hooks: [hook] };
  await invoke({ task: "ping" }, { ...options, local, retry: { retries: 0 } });
  return { reply, chunks };
}
