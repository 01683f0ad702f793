// The roots that answer one conversation are shown below a row of its own, which reads as the chat did.
import type { ConversationFacts } from "../../core/hook-events.js";
import type { TraceInvoke } from "../../journal/trace.js";
import { noUsage, totalOf } from "../../journal/tree.js";
import { cached } from "../../values/once.js";
import { compact, msOf, type PageContext } from "./context.js";
import { duration } from "./format.js";
import { endingErrorBlock, grammarOf, outcomeOf, type RowContent } from "./invoke.js";
import type { PageTurn, TextBlock } from "./page-data.js";

/** A message, and the invokes that worked on it: one, and another each time that it went on after a pause or a kill. */
interface MessageGroup {
  readonly message: ConversationFacts;
  readonly invokes: TraceInvoke[];
}

export interface ConversationGroup {
  readonly conversationId: string;
  readonly messages: MessageGroup[];
}

/** Each conversation takes the place of its first root. */
export function groupConversations(roots: readonly TraceInvoke[]): (TraceInvoke | ConversationGroup)[] {
  const groups = new Map<string, ConversationGroup>();
  const rows = new Set<TraceInvoke | ConversationGroup>();
  for (const root of roots) {
    const { conversation: message } = root;
    if (!message) {
      rows.add(root);
      continue;
    }
    const group = cached(groups, message.id, () => ({ conversationId: message.id, messages: [] }));
    const last = group.messages.at(-1);
    if (last?.message.messageId === message.messageId) last.invokes.push(root);
    else group.messages.push({ message, invokes: [root] });
    rows.add(group);
  }
  return [...rows];
}

function messageTurn({ message, invokes }: MessageGroup, title: string, context: PageContext): PageTurn {
  const { blocks, spanOf } = context;
  const last = invokes.at(-1) as TraceInvoke;
  const { value, end } = last;
  const outcome = compact<TextBlock>(
    value && blocks.value(message.isCode ? "Result" : "Answer", value),
    endingErrorBlock(last, context),
  );
  return {
    title,
    ending: last.outcome === "return" ? "continue" : outcomeOf(last),
    failed: false,
    facts: [],
    span: spanOf({ start: invokes[0]?.start, end }),
    work: { model: [], code: [], tool: [] },
    before: [
      message.isCode
        ? { ...blocks.text("code", "", message.text, grammarOf(last)), repeats: "elsewhere" }
        : blocks.text("said", "User", message.text),
    ],
    calls: [],
    children: [],
    after: outcome.map((block) => ({ ...block, repeats: "elsewhere" })),
  };
}

export function conversationContent({ messages }: ConversationGroup, context: PageContext): RowContent {
  const invokes = messages.flatMap((message) => message.invokes);
  const last = invokes.at(-1) as TraceInvoke;
  // The conversation's own time includes the waits for its user.
  const workMs = invokes.reduce((sum, invoke) => sum + (msOf(invoke) ?? 0), 0);
  let count = 0;
  const turns = messages.map((group) =>
    messageTurn(group, group.message.isCode ? "Your code" : `Message ${++count}`, context),
  );
  return {
    isConversation: true,
    outcome: outcomeOf(last),
    facts: compact(workMs > 0 && `${duration(workMs)} at work`),
    span: context.spanOf({ start: invokes[0]?.start, end: last.end }),
    usage: noUsage(),
    totalUsage: totalOf(invokes.map(({ totalUsage }) => totalUsage)),
    parts: [],
    turns,
  };
}
