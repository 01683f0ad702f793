import type { HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { tallyOf } from "../../core/transcript.js";
import { perInvoke } from "../per-invoke.js";

/** Code and data take more tokens than prose, which has about four bytes to each. */
const BYTES_PER_TOKEN = 3;

/** Estimates the tokens of the next request: the provider's count for the one before, and a guess at what is new. */
export function contextMeter() {
  const invokes = perInvoke(() => ({ bytes: 0, tokens: 0, sending: 0 }));
  return {
    tokensIn(event: HookEvent<"queryEnter">, messages: readonly Message[]): number {
      const { bytes, tokens } = invokes.of(event);
      const now = tallyOf(messages).bytes;
      return now < bytes ? (tokens * now) / bytes : tokens + (now - bytes) / BYTES_PER_TOKEN;
    },
    handlers: {
      querySend(event: HookEvent<"querySend">): void {
        if (!event.side) invokes.of(event).sending = tallyOf(event.messages).bytes;
      },
      queryExit(event: HookEvent<"queryExit">): void {
        const tokens = event.original?.usage?.inputTokens;
        if (event.side || !tokens) return;
        const state = invokes.of(event);
        Object.assign(state, { bytes: state.sending, tokens });
      },
      invokeExit: invokes.forget,
    },
  };
}
