import { ModelError } from "../../values/errors.js";
import { toModelError } from "../classify.js";
import type { ParsedFailure } from "../failure.js";
import { TOKEN_IDS_FIELD } from "./token-ids.js";

/** The request settings on which servers differ, and which can be corrected after a refusal. */
export interface RequestVariant {
  readonly stream: boolean;
  /** The most output tokens to ask for, or Infinity. */
  readonly ceiling: number;
  /** What Chat Completions calls the ceiling. Unset where the SDK's provider decides. */
  readonly ceilingField?: "max_tokens" | "max_completion_tokens";
  /** Whether a 429 lowers the ceiling: true if the provider counts it against a rate limit and a hook chose it. */
  readonly lowerAtRateLimit: boolean;
  /** Whether the model labels its messages with a phase, and so expects one on earlier assistant messages. */
  readonly phases: boolean;
  /** The fields that ask the server for token ids and what goes with them. Empty if none are wanted. */
  readonly tokenFields: readonly string[];
}

/** A change to a refused request. `outputLimit` holds for later requests too, and `ceiling` only for this one. */
export type RequestCorrection = Partial<RequestVariant> & {
  readonly outputLimit?: number;
  /** The refusal did not name the `tokenFields` that are dropped, so later requests try them again. */
  readonly isGuess?: boolean;
};

/** The ceiling is never lowered below this. A request that still does not fit needs a shorter input. */
const MIN_CEILING = 1_000;
const CEILING_UNDER_RATE_LIMIT = 16_384;
const NO_STREAM = [
  /verified to stream|stream_options|InvokeModelWithResponseStream/,
  /\bstream(ing)?\b.{0,40}(not (supported|permitted|allowed)|unsupported)/i,
  /(not support|n't support|unsupported).{0,40}\bstream/i,
];
const MENTIONS_CEILING = /max_(completion_|output_)?tokens|maxOutputTokens|maxTokens|maximum tokens you requested/;
const TOO_HIGH = /too large|exceed|greater|less than or equal|at most|range|\d > \d/i;

/** Patterns for refusals that state sizes, each with a function that computes the excess in tokens. */
const EXCESS: readonly (readonly [RegExp, (numbers: [number, number, number], ceiling: number) => number])[] = [
  // Anthropic: the input, the ceiling and the window.
  [/(\d+) \+ (\d+) > (\d+)/, ([input, output, window]) => input + output - window],
  // OpenAI and Groq count the ceiling against the per-minute token limit.
  [/too large.*Limit:? (\d+), Requested:? ~?(\d+)/i, ([limit, requested]) => requested - limit],
  // OpenRouter wants the account's credit to cover the ceiling.
  [/up to (\d+) tokens, but can only afford (\d+)/, ([requested, affordable]) => requested - affordable],
  // Newer vLLM stops counting once the request is too large, so the input may have any size.
  [/at least (\d+) input tokens/, (_, ceiling) => Math.ceil(ceiling / 2)],
  // vLLM, SGLang, OpenRouter and DeepSeek: the window, and then the whole request or its input alone.
  [/context length (?:is|of) (\d+).*?requested (?:about |a total of )?(\d+) tokens/, ([window, all]) => all - window],
  [/context length is (\d+).*?(\d+) input tokens/, ([window, input], ceiling) => input + ceiling - window],
];

/** Returns the change that may get a refused request accepted, if there is one. A refused request is not charged. */
export const correctionFor = (failure: ParsedFailure, variant: RequestVariant): RequestCorrection | undefined =>
  streamOrCeilingCorrection(failure, variant) ?? withoutNamedTokenFields(failure, variant);

const mayRefuseTokenFields = ({ status, replyStarted }: ParsedFailure, { tokenFields }: RequestVariant) =>
  tokenFields.length > 0 && !replyStarted && (status === 400 || status === 422);

function withoutNamedTokenFields(failure: ParsedFailure, variant: RequestVariant): RequestCorrection | undefined {
  const unnamed = variant.tokenFields.filter((field) => !failure.errorText.includes(field));
  if (!mayRefuseTokenFields(failure, variant) || unnamed.length === variant.tokenFields.length) return undefined;
  return { tokenFields: unnamed.includes(TOKEN_IDS_FIELD) ? unnamed : [] };
}

/** Some servers do not name a field that they refuse. So all are dropped, unless the cause is known, as for an overflow. */
export function withoutTokenFields(
  error: unknown,
  failure: ParsedFailure,
  variant: RequestVariant,
): RequestCorrection | undefined {
  if (!mayRefuseTokenFields(failure, variant)) return undefined;
  const { constructor: kind } = toModelError(error, { id: "", baseUrl: undefined, keyAdvice: "", secrets: [] });
  return kind === ModelError ? { tokenFields: [], isGuess: true } : undefined;
}

function streamOrCeilingCorrection(failure: ParsedFailure, variant: RequestVariant): RequestCorrection | undefined {
  const { status, errorText, message } = failure;
  if (status === undefined) return undefined;
  if (variant.stream && (status < 500 || status === 501) && NO_STREAM.some((pattern) => pattern.test(errorText))) {
    return { stream: false };
  }
  if (variant.ceiling === Infinity) return undefined;
  if (status === 429 && variant.lowerAtRateLimit && variant.ceiling > CEILING_UNDER_RATE_LIMIT) {
    // A ceiling above the per-minute token limit gets the same 429 as ordinary throttling, and waiting cannot help.
    return { ceiling: Math.max(CEILING_UNDER_RATE_LIMIT, Math.floor(variant.ceiling / 4)) };
  }
  const ceiling = lowerCeiling(message, variant.ceiling);
  if (ceiling) return ceiling;
  if (!variant.ceilingField || !errorText.includes("max_completion_tokens")) return undefined;
  if (!/unsupported|not supported|unrecognized|unknown|not permitted/i.test(errorText)) return undefined;
  return { ceilingField: variant.ceilingField === "max_tokens" ? "max_completion_tokens" : "max_tokens" };
}

function lowerCeiling(message: string, sent: number): RequestCorrection | undefined {
  const usable = (ceiling: number) => ceiling >= MIN_CEILING && ceiling < sent;
  for (const [pattern, excess] of EXCESS) {
    const numbers = pattern.exec(message)?.slice(1).map(Number);
    if (!numbers) continue;
    const ceiling = sent - excess(numbers as [number, number, number], sent);
    return usable(ceiling) ? { ceiling } : undefined;
  }
  if (!MENTIONS_CEILING.test(message) || !TOO_HIGH.test(message) || /context (length|limit|window|size)/i.test(message))
    return undefined;
  // Take as the model's limit the largest number in the message that is below `sent` and not part of a name.
  const numbers = [...message.matchAll(/(?<![\w.-])(\d+)(?![\w-])`?( \(exclusive\))?/g)];
  const limit = Math.max(...numbers.map(([, digits, open]) => Number(digits) - (open ? 1 : 0)).filter(usable));
  return usable(limit) ? { ceiling: limit, outputLimit: limit } : undefined;
}
