import { z } from "zod";
import { CODE_TOOL } from "./ui-parts.js";

const toolPart = z.object({
  type: z.string(),
  toolCallId: z.string(),
  state: z.string(),
  input: z.object({ code: z.string() }).optional().catch(undefined),
  output: z.object({ ending: z.string() }).optional().catch(undefined),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().nullish() }).optional(),
});

/** A tool part that a client already has. It decides only what that client is sent, never what runs. */
export interface ShownPart {
  readonly id: string;
  /** Absent for a tool call. */
  readonly code: string | undefined;
  /** Whether it has yet to get its last state. */
  readonly isOpen: boolean;
  /** A person's answer. `isNew` says that the client has had no result for the call since. */
  readonly answer: { readonly callId: string; readonly value: boolean | string; readonly isNew: boolean } | undefined;
}

export function shownParts(parts: readonly unknown[] = []): ShownPart[] {
  return parts.flatMap((part) => {
    const { data } = toolPart.safeParse(part);
    if (!data) return [];
    const { type, toolCallId: id, state, input, output, approval } = data;
    const isCode = type === `tool-${CODE_TOOL}`;
    const answer =
      approval?.approved === undefined
        ? undefined
        : {
            callId: approval.id,
            value: approval.approved || approval.reason || false,
            isNew: state === "approval-responded",
          };
    const isOpen = !state.startsWith("output-") || (isCode && output?.ending === "paused");
    return { id, code: isCode ? (input?.code ?? "") : undefined, isOpen, answer };
  });
}
