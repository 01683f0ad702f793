// vLLM's extension of Chat Completions, by which a reply comes with the ids that the model read and sampled.
import type { ModelReply, ReplyTokens } from "../../core/model.js";

export const TOKEN_IDS_FIELD = "return_token_ids";
/** The fields of a request that are set to `true` to ask for tokens. */
export const TOKEN_FIELDS: readonly string[] = [TOKEN_IDS_FIELD, "logprobs", "return_weight_versions"];

/** What vLLM reports for a token whose logprob it does not have. */
const UNKNOWN_LOGPROB = -9999;

/** A whole response, or one event of a stream. Only the first event has the prompt, and each has its own new ids. */
interface ChatTokenFields {
  readonly prompt_token_ids?: unknown;
  readonly choices?: readonly {
    readonly token_ids?: unknown;
    readonly logprobs?: { readonly content?: unknown } | null;
    readonly weight_versions?: ReplyTokens["weightVersions"] | null;
  }[];
}

const isIdList = (list: unknown): list is number[] => Array.isArray(list) && list.every(Number.isInteger);
const isLogprob = (value: unknown) => typeof value === "number" && value > UNKNOWN_LOGPROB;

/** The tokens in a reply's raw response, or undefined unless they are all there. */
export function readTokens({ raw, usage }: ModelReply): ReplyTokens | undefined {
  const events = [raw?.body].flat().map((event): ChatTokenFields => Object(event));
  const choices = events.flatMap((event) => event.choices?.[0] ?? []);
  const promptIds = events.find((event) => event.prompt_token_ids)?.prompt_token_ids;
  const sampledIds = choices.flatMap((choice) => choice.token_ids ?? []);
  if (!isIdList(promptIds) || !isIdList(sampledIds) || promptIds.length === 0 || sampledIds.length === 0) {
    return undefined;
  }
  // A server can leave out the ids of what it hides, such as reasoning, while its usage still counts them.
  if (usage && (usage.inputTokens !== promptIds.length || usage.outputTokens !== sampledIds.length)) return undefined;

  const logprobs = choices.flatMap((choice) => choice.logprobs?.content ?? []).map((entry) => Object(entry).logprob);
  const hasLogprobs = logprobs.length === sampledIds.length && logprobs.every(isLogprob);
  const weightVersions = choices.find((choice) => Array.isArray(choice.weight_versions))?.weight_versions;
  return { promptIds, sampledIds, logprobs: hasLogprobs ? logprobs : [], ...(weightVersions && { weightVersions }) };
}
