import { inputWindowOf, type Model, type ModelReply } from "../../core/model.js";
import { dollars, plural, seconds } from "../../hooks/format.js";
import { formatCount } from "../../values/text.js";
import type { ProbeResult } from "../setup/probe.js";
import { settingsPath } from "../setup/settings.js";
import { SHORT_REPLY_TOKENS } from "./plan.js";

/** The result of a check. "note" means that it works but could be better, and "skip" that the budget ran out. */
export type Finding = readonly [status: "ok" | "note" | "skip" | "FAILED", text: string];

const SMALL_WINDOW = 8_192;

const saveHint = (option: string) => `save ${option} among the modelOptions in ${settingsPath()}`;

export function modelFinding(ms: number, retires: string | undefined): Finding {
  const answered = `It exists, and answered in ${seconds(ms)}.`;
  return retires ? ["note", `${answered} Its provider lists it for retirement on ${retires}.`] : ["ok", answered];
}

export function streamingFinding({ reply, chunks }: ProbeResult): Finding {
  if (chunks > 1) return ["ok", `The reply came in ${formatCount(chunks)} pieces.`];
  if (chunks === 0 && reply.finish === "length") return ["note", "Not seen, as reasoning took all of the short reply."];
  if (chunks === 0) return ["note", "Not seen, as the reply was empty."];
  return ["note", "The reply came in one piece, so the server or a proxy may not stream."];
}

export function usageFinding({ usage }: ModelReply): Finding {
  if (!usage) return ["note", "The server reports none, so a budget charges each call the most that it could use."];
  const reasoning = usage.reasoningTokens ? `, ${formatCount(usage.reasoningTokens)} of them reasoning` : "";
  return ["ok", `${plural(usage.inputTokens, "token")} in and ${formatCount(usage.outputTokens)} out${reasoning}.`];
}

export function priceFinding({ price }: Model, { costUsd }: ModelReply): Finding {
  if (!price) return ["note", `Unknown, so --max-cost cannot hold; use --max-calls, or ${saveHint("a price")}.`];
  if (price.input + price.output === 0) return ["ok", "Free."];
  const rates = `At most ${dollars(price.input)} for a million tokens in and ${dollars(price.output)} out`;
  return ["ok", `${rates}${costUsd === undefined ? "" : `; the first call cost ${dollars(costUsd)}`}.`];
}

/** `served` is the context window that a self-hosted server reports. */
export function windowFinding(model: Model, served: number | undefined): Finding {
  const window = inputWindowOf(model);
  if (served && window > served) {
    const known = window === Infinity ? "jaz does not know that" : `jaz takes it for ${formatCount(window)}`;
    return [
      "note",
      `The server has ${plural(served, "token")}, and ${known}; ${saveHint(`contextWindow: ${served}`)}.`,
    ];
  }
  if (window === Infinity)
    return ["note", `Unknown, so nothing can warn before it is full; ${saveHint("contextWindow")}.`];
  const replies = model.outputLimit ? `, and replies of up to ${formatCount(model.outputLimit)}` : "";
  const size = `${plural(window, "token")} of input${replies}.`;
  if (window >= SMALL_WINDOW) return ["ok", size];
  const advice = model.id.startsWith("ollama/") ? saveHint("a larger contextWindow") : "enlarge it if you can";
  return ["note", `${size} That is little for an agent; ${advice}.`];
}

export function outputLimitFinding({ usage, finish }: ModelReply): Finding {
  const written = usage?.outputTokens;
  const limit = `a limit of ${SHORT_REPLY_TOKENS}`;
  // Allow a margin, since some servers count the end-of-reply token on top of the limit.
  if (written !== undefined && written > SHORT_REPLY_TOKENS + 4) {
    return ["note", `A reply with ${limit} took ${plural(written, "token")}, so a call can pass a budget.`];
  }
  if (finish === "length") return ["ok", `A long reply was cut off at ${limit} tokens, as a budget needs.`];
  return ["note", `Not seen, as the reply ended by itself under ${limit} tokens.`];
}

export function cachingFinding({ usage }: ModelReply): Finding {
  if (!usage?.cachedTokens) {
    return ["note", "The server reported no cache hit for a repeated prompt. If it has no cache, long runs cost more."];
  }
  const share = `${formatCount(usage.cachedTokens)} of ${plural(usage.inputTokens, "token")}`;
  return ["ok", `${share} of a repeated prompt came from the cache.`];
}
