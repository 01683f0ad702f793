import { fingerprint } from "../../core/identity.js";
import type { ApprovalRequest } from "../../hooks/validation/approval.js";
import { inspectShort } from "../../values/inspect-short.js";
import { clip } from "../../values/text.js";
import type { Answer } from "../messages.js";
import type { Sender } from "../parcels.js";
import type { Veil } from "../secrets.js";
import { CLIENT_NAMES, pack } from "../travel.js";
import type { Errands } from "./errands.js";

const PREVIEW_CHARS = 500;
const INLINE_BYTES = 2_000;

interface Setting {
  readonly errands: Errands;
  readonly sender: Sender;
  readonly veil: Veil;
}

/** Gives the function that puts a tool call before the job's clients. */
export function questioner({ errands, sender, veil }: Setting) {
  const open = new Map<string, Promise<Answer>>();
  const whole = (argument: unknown) => {
    try {
      return sender.wrap(pack(argument, "argument", CLIENT_NAMES), INLINE_BYTES);
    } catch {
      return undefined;
    }
  };
  return ({ name, argument, callId, signal }: ApprovalRequest): Promise<Answer> => {
    // With the argument, so that no answer outlives a hook's editing that in another way.
    const id = fingerprint([callId, name, argument]).slice(0, 20);
    const preview = () => veil.hide(inspectShort(argument, PREVIEW_CHARS));
    const request = () => ({ ask: { id, name: clip(name, 200), preview: preview(), argument: whole(argument) } });
    const onCancel = (stop: (reason: Error) => void) => {
      const listener = () => stop(signal.reason);
      if (signal.aborted) listener();
      signal.addEventListener("abort", listener);
      return () => signal.removeEventListener("abort", listener);
    };
    // Two hooks that ask about one call share its answer.
    const asking = open.get(id) ?? (errands.run(id, { kind: "question", request }, onCancel) as Promise<Answer>);
    open.set(id, asking);
    return asking;
  };
}
