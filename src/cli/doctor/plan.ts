import type { Message, Model } from "../../core/model.js";
import { worstCase } from "../../hooks/budget/charges.js";
import { addSpending, type Spending } from "../../hooks/budget/ledger.js";
import { usageBoundOf } from "../../hooks/budget/usage-bound.js";
import type { ProbeRequest } from "../setup/probe.js";

export const NUMBERS = [1204, 37, 5860, 419];
export const INVOKE_TURNS = 3;

/** Room for a model to reason a little before it answers. */
export const REPLY_TOKENS = 2_048;
/** Too few for the requested reply, to test whether the provider enforces `maxOutputTokens`. */
export const SHORT_REPLY_TOKENS = 32;
/** Gemini and Claude Haiku cache no prefix under 4,096 tokens. A filler line has about 14 tokens. */
const FILLER_LINES = { hosted: 360, ownServer: 12 };
/** An upper bound on the size of the test invoke's prompt in its last turn. */
const INVOKE_BYTES = 6_000;

export interface DoctorPlan {
  readonly greeting: ProbeRequest;
  /** The second request extends the first. */
  readonly cache: readonly [ProbeRequest, ProbeRequest];
  /** The budget that all the calls run under. */
  readonly budget: Partial<Spending> & Pick<Spending, "calls" | "tokens">;
}

const user = (content: string): Message => ({ role: "user", content });

/** Plans the doctor's calls. A self-hosted server gets a short prompt, as it is slow and caches any prefix. */
export function planFor(model: Model, hosted: boolean): DoctorPlan {
  const lines = Array.from(
    { length: hosted ? FILLER_LINES.hosted : FILLER_LINES.ownServer },
    (_, at) => `Crate ${1000 + at} holds ${(at * 37) % 90} pears and ${(at * 11) % 70} plums.`,
  );
  const ask = user("Count from 1 to 200, with commas between the numbers.");
  const opening: Message[] = [{ role: "system", content: `Ignore this stock list.\n${lines.join("\n")}` }, ask];
  const greeting = {
    messages: [user("Count from 1 to 15 in words, with commas between them.")],
    maxOutputTokens: REPLY_TOKENS,
  };
  const cache = [
    { messages: opening, maxOutputTokens: SHORT_REPLY_TOKENS },
    { messages: [...opening, { role: "assistant", content: "1, 2, 3" }, ask], maxOutputTokens: SHORT_REPLY_TOKENS },
  ] as const;
  const turn = { messages: [user("x".repeat(INVOKE_BYTES))], maxOutputTokens: REPLY_TOKENS };
  const calls = [greeting, ...cache, ...Array<ProbeRequest>(INVOKE_TURNS).fill(turn)];
  return { greeting, cache, budget: worstCaseBudget(model, calls) };
}

/** The most that the calls can cost: what a budget would charge if each was sent and then broke off. */
function worstCaseBudget(model: Model, calls: readonly ProbeRequest[]): DoctorPlan["budget"] {
  const priced = model.price !== undefined;
  const limits = { usd: priced ? Number.MAX_VALUE : Infinity, calls: Infinity, tokens: Number.MAX_VALUE };
  const { usd, ...counts } = calls
    .map(({ messages, maxOutputTokens }) =>
      worstCase(limits, { ...usageBoundOf(model, messages), outputTokens: maxOutputTokens }),
    )
    .reduce(addSpending);
  return priced ? { ...counts, usd: Math.ceil(usd * 1000) / 1000 } : counts;
}
