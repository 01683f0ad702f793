import type { Hook } from "../../core/hook.js";
import type { Message, Model, ModelReply } from "../../core/model.js";
import { invoke } from "../../index.js";
import { codeOnly } from "../../protocol/code-only.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";

export interface Probe {
  readonly messages: readonly Message[];
  readonly maxOutputTokens: number;
}

export interface ProbeResult {
  readonly reply: ModelReply;
  /** How many pieces the text arrived in. */
  readonly pieces: number;
}

/** Makes one model call, with no retry, and runs none of the reply. It is an invoke so that budgets count it. */
export async function probe(model: Model, { messages, maxOutputTokens }: Probe): Promise<ProbeResult> {
  let reply: ModelReply = { text: "" };
  let pieces = 0;
  const hook: Hook = {
    name: "probe",
    queryEnter: () => ({ view: () => messages }),
    querySend: () => ({ maxOutputTokens }),
    onText: () => void pieces++,
    queryComplete({ result }) {
      reply = result;
      return { replace: { text: "0" } };
    },
    execSend: () => ({ supply: { kind: "return", value: true } }),
  };
  const local = { model, repl: sandboxRepl(), protocol: codeOnly(), hooks: [hook] };
  await invoke({ task: "ping" }, { local, retry: { retries: 0 } });
  return { reply, pieces };
}
