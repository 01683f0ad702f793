import type { AiSdkModel, CallCharge, ModelReply, ModelRequest } from "../../core/model.js";
import { type ParsedFailure, parseFailure } from "../failure.js";
import type { ModelOptions } from "../options.js";
import { type ModelSource, serverOwnerOf } from "../source.js";
import { correctionFor, type RequestCorrection, type RequestVariant, withoutTokenFields } from "./corrections.js";
import { expectStream, NotAStream } from "./fetch.js";
import { ReplyMessages } from "./phases.js";
import { EmptyStream, generateReply, type ReplyReceiver, streamReply } from "./reply.js";
import { sdkRequest } from "./request.js";
import { readTokens, TOKEN_FIELDS } from "./token-ids.js";

const MAX_CORRECTIONS = 4;
/** Some servers never send a finish reason. Streaming is turned off after this many breaks and no success. */
const MAX_BROKEN_STREAMS = 2;
const GPT_WITH_PHASES = /^(openai\/)?gpt-(5\.[3-9]|[6-9])/;
const OPENAI_REASONING = /^(openai\/)?(o\d|gpt-[5-9])/;

interface SdkCallInput
  extends Pick<ModelRequest, "messages" | "signal" | "maxOutputTokens" | "wantsTokens" | "onText"> {
  onProgress(): void;
}

/** The reply was cut off at a ceiling that had been lowered after a refusal. That refusal, the `cause`, is reported. */
export class LoweredCeilingReached extends Error {
  constructor(
    cause: unknown,
    readonly charge: CallCharge,
  ) {
    super("", { cause });
  }
}

/** Calls an AI SDK model, resends a refused request with corrections, and remembers those that worked. */
export class SdkCaller {
  #learned: RequestCorrection = {};
  #warned = false;
  #brokenStreams = 0;
  #hasStreamed = false;
  #hasReceivedTokens = false;

  constructor(
    private readonly source: ModelSource,
    private readonly options: ModelOptions,
  ) {}

  /** The model's output token limit, if the server has stated it in a refusal. */
  get outputLimit(): number | undefined {
    return this.#learned.outputLimit;
  }

  async call(model: AiSdkModel, call: SdkCallInput): Promise<ModelReply> {
    const variant = this.#variantFor(model, call);
    let changes: RequestCorrection = {};
    let loweringError: unknown;
    for (let corrections = 0; ; corrections++) {
      const sent = { ...variant, ...changes };
      const reply = await this.#send(model, call, sent).catch((error: unknown) => {
        const failure = parseFailure(error);
        this.#recordBrokenStream(error, failure);
        const correction =
          correctionFor(failure, sent) ?? (!this.#hasReceivedTokens && withoutTokenFields(error, failure, sent));
        if (!correction || corrections === MAX_CORRECTIONS) throw error;
        if (correction.ceiling && !correction.outputLimit) loweringError = error;
        changes = { ...changes, ...correction };
      });
      if (!reply) continue;
      // Corrections are remembered only after a success has shown them to be right.
      this.#learn(changes);
      if (sent.stream) this.#hasStreamed = true;
      if (loweringError && reply.finish === "length") throw new LoweredCeilingReached(loweringError, reply);
      const tokens = sent.tokenFields.length > 0 && readTokens(reply);
      if (tokens) this.#hasReceivedTokens = true;
      return tokens ? { ...reply, tokens } : reply;
    }
  }

  /** A broken request may have been charged, so it is not resent here but left to a retry, which budgets count. */
  #recordBrokenStream(error: unknown, { replyStarted, disconnected }: ParsedFailure): void {
    if (replyStarted && disconnected && !this.#hasStreamed) this.#brokenStreams++;
    if (error instanceof EmptyStream || this.#brokenStreams >= MAX_BROKEN_STREAMS) this.#learn({ stream: false });
  }

  #learn({ ceiling: _, isGuess, tokenFields, ...lasting }: RequestCorrection): void {
    this.#learned = { ...this.#learned, ...lasting, ...(tokenFields && !isGuess && { tokenFields }) };
  }

  #variantFor({ provider, modelId }: AiSdkModel, call: SdkCallInput): RequestVariant {
    const { source, options } = this;
    const { messages, maxOutputTokens, wantsTokens, onText } = call;
    const requested = Math.min(maxOutputTokens ?? Infinity, options.maxOutputTokens ?? Infinity);
    // Some servers ignore `max_completion_tokens`, leaving no ceiling, so only models that require it get it.
    const field = OPENAI_REASONING.test(modelId) ? "max_completion_tokens" : "max_tokens";
    const isCompatible = source.keyName !== undefined && provider === "openai.chat";
    // No hosted provider gives ids. Those of a prompt with an image hold placeholders, on which nothing can train.
    const asksForTokens =
      wantsTokens && isCompatible && !serverOwnerOf(source) && !messages.some(({ images }) => images?.length);
    return {
      // A model without a known base URL may be a mock, or have middleware that only sees non-streamed replies.
      stream: options.stream ?? (source.baseUrl !== undefined || onText !== undefined),
      ceiling: requested === Infinity ? requested : Math.min(requested, this.outputLimit ?? Infinity),
      ceilingField: isCompatible ? field : undefined,
      lowerAtRateLimit:
        requested !== options.maxOutputTokens && /azure|bedrock/.test(`${source.provider} ${source.baseUrl}`),
      phases: GPT_WITH_PHASES.test(modelId),
      ...this.#learned,
      tokenFields: asksForTokens ? (this.#learned.tokenFields ?? TOKEN_FIELDS) : [],
    };
  }

  async #send(model: AiSdkModel, { messages, signal, onText, onProgress }: SdkCallInput, variant: RequestVariant) {
    const request = { ...sdkRequest(model, messages, this.options, variant), abortSignal: signal };
    const receiver: ReplyReceiver = { text: new ReplyMessages(), onText, onProgress, onWarning: this.#warn.bind(this) };
    const generate = () => generateReply(model, request, receiver);
    if (variant.stream) expectStream(signal);
    const reply = await (variant.stream
      ? streamReply(model, request, receiver).catch((error) =>
          error instanceof NotAStream ? generate() : Promise.reject(error),
        )
      : generate());
    if (receiver.text.hasPhases) this.#learn({ phases: true });
    return reply;
  }

  /** Warns once if the SDK dropped an unsupported `reasoningEffort`, since the model then uses its own default. */
  #warn(warning: object): void {
    const { feature, setting, details } = warning as Record<string, unknown>;
    if (this.#warned || !this.options.reasoningEffort || !/effort|thinking/i.test(`${feature ?? setting}`)) return;
    this.#warned = true;
    process.emitWarning(
      `${this.source.id} does not take reasoningEffort "${this.options.reasoningEffort}": ${details}`,
    );
  }
}
