import type { HookEvent } from "../core/hook.js";
import type { Message, ModelReply, ReplyTokens } from "../core/model.js";
import { InvokeLabels, type LabelFields } from "./labels.js";
import { applyDiff, assistantMessage, diffMessages } from "./message-diff.js";
import { type Rollout, type RolloutTurn, type TextTurn, versionsIn } from "./rollout.js";

/** The rollout of an invoke that is still running. */
export class RolloutRecording {
  readonly rootId: string;
  readonly labels: InvokeLabels;
  readonly #startedAt: number;
  readonly #withTokens: boolean;
  readonly #turns: RolloutTurn[] = [];
  readonly #textTurns: TextTurn[] = [];
  #messages: readonly Message[] = [];
  #lastTokens: ReplyTokens | undefined;
  #model: string | undefined;
  /** The messages of the query that is under way. */
  #prompt: readonly Message[] | undefined;
  #hasReplayed = false;
  /** Why it cannot be used, once a reply has come without valid tokens. */
  #withdrawal: string | undefined;

  constructor(event: HookEvent<"invokeEnter">, parent: RolloutRecording | undefined, withTokens: boolean) {
    const { invokeId, startedBy, time } = event;
    this.rootId = parent?.rootId ?? invokeId;
    this.labels = new InvokeLabels(invokeId, parent?.labels, startedBy === "agent");
    this.#startedAt = time;
    this.#withTokens = withTokens;
  }

  beginQuery({ messages, replayed }: HookEvent<"querySend">): void {
    this.#prompt = messages;
    if (replayed) this.#hasReplayed = true;
  }

  /** Only the first call for a query counts, since a recorder and its episodes may all be among the invoke's hooks. */
  endQuery(event: HookEvent<"queryExit">): void {
    const prompt = this.#prompt;
    this.#prompt = undefined;
    const reply = event.result ?? event.original;
    if (!prompt || !reply) return;
    if (event.sent) this.#addText(event, prompt, reply);
    if (this.#withTokens && !this.#withdrawal) this.#addTokens(event, reply);
  }

  #addText({ turn, model }: HookEvent<"queryExit">, messages: readonly Message[], reply: ModelReply): void {
    const prompt = diffMessages(this.#messages, messages);
    this.#textTurns.push({ turn, prompt, reply: reply.text, finish: reply.finish });
    this.#messages = [...applyDiff(this.#messages, prompt), assistantMessage(reply.text)];
    this.#model = model.id;
  }

  #addTokens(event: HookEvent<"queryExit">, reply: ModelReply): void {
    const { tokens, finish } = reply;
    if (!hasValidTokens(tokens)) {
      this.#withdrawal = `in turn ${event.turn} ${whyNoTokens(event, reply)}`;
      return;
    }
    this.#turns.push({ turn: event.turn, finish, ...turnTokens(this.#lastTokens, tokens) });
    this.#lastTokens = tokens;
    this.#model = event.model.id;
  }

  /** Gives nothing if no model wrote for this invoke, or, with a warning, if what one wrote cannot be used. */
  finish({
    invokeId,
    parentId,
    key,
    depth,
    time,
    outcome,
    result,
    error,
  }: HookEvent<"invokeExit">): Rollout | undefined {
    const model = this.#model;
    if (model === undefined ? this.#hasReplayed : this.#withdrawal) {
      const why = this.#withdrawal ?? "a journal supplied all its replies";
      process.emitWarning(`The rollout of invoke ${invokeId} is withdrawn, because ${why}.`, "RolloutWarning");
      return undefined;
    }
    this.labels.markRecorded();
    if (model === undefined) return undefined;
    const returned = result?.kind === "return";
    const fields: Omit<Rollout, keyof LabelFields> = {
      ...{ invokeId, parentId, rootId: this.rootId, key, depth, model, startedAt: this.#startedAt, endedAt: time },
      outcome: outcome !== "completed" ? outcome : returned ? "returned" : "threw",
      value: returned ? result.value : undefined,
      error: returned ? undefined : (error ?? result?.error),
      messages: this.#messages,
      textTurns: this.#textTurns,
      turns: this.#turns,
      weightVersions: versionsIn(this.#turns),
    };
    return this.labels.addTo(fields);
  }
}

const isListOf = (list: unknown, isValid: (item: unknown) => boolean) => Array.isArray(list) && list.every(isValid);

function hasValidTokens(tokens: ReplyTokens | undefined): tokens is ReplyTokens {
  if (!tokens || !isListOf(tokens.promptIds, Number.isInteger) || !isListOf(tokens.sampledIds, Number.isInteger))
    return false;
  return isListOf(tokens.logprobs, Number.isFinite) && [0, tokens.sampledIds.length].includes(tokens.logprobs.length);
}

/** Compares token ids rather than messages, so that no edit of the history goes unnoticed. */
function turnTokens(last: ReplyTokens | undefined, { promptIds, sampledIds, logprobs, weightVersions }: ReplyTokens) {
  const before = last?.promptIds.concat(last.sampledIds);
  const continues = before?.every((id, index) => promptIds[index] === id) ?? false;
  const addedIds = promptIds.slice(continues ? before?.length : 0);
  return { continues, addedIds, sampledIds: [...sampledIds], logprobs: [...logprobs], weightVersions };
}

function whyNoTokens({ model, sent, original }: HookEvent<"queryExit">, reply: ModelReply): string {
  if (!sent) return "a hook, such as a replay, supplied the reply without token ids";
  if (reply.tokens) return `${model.id} did not give whole ids, and a logprob for each sampled one or for none`;
  if (original?.tokens) return "a hook replaced the reply with one that has no token ids";
  return (
    `${model.id} gives no token ids, or not all of them; ` +
    "use a local model or an SGLang or vLLM server, or record text with rollouts({ tokens: false })"
  );
}
