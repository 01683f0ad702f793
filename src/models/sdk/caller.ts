import type { AiSdkModel, CallCharge, ModelReply, ModelRequest } from "../../core/model.js";
import { type Failure, readFailure } from "../failure.js";
import type { ModelOptions } from "../options.js";
import type { ModelSource } from "../source.js";
import { expectStream, NotAStream } from "./fetch.js";
import { type Correction, correctionFor, type RequestForm } from "./form.js";
import { ReplyMessages } from "./phases.js";
import { EmptyStream, generateReply, type Receiver, streamReply } from "./reply.js";
import { sdkRequest } from "./request.js";

const MAX_CORRECTIONS = 4;
/**
 * Some servers never say why a stream ended. One that has not finished any after this many is asked for whole replies.
 */
const MAX_BROKEN_STREAMS = 2;
const GPT_WITH_PHASES = /^(openai\/)?gpt-(5\.[3-9]|[6-9])/;
const OPENAI_REASONING = /^(openai\/)?(o\d|gpt-[5-9])/;

interface Call extends Pick<ModelRequest, "messages" | "signal" | "maxOutputTokens" | "onText"> {
  onProgress(): void;
}

/**
 * The reply did not fit the ceiling that a refusal, the `cause`, had forced on it. So that refusal is the real fault.
 */
export class CutByRefusal extends Error {
  constructor(
    cause: unknown,
    readonly bill: CallCharge,
  ) {
    super("", { cause });
  }
}

/** Calls an AI SDK model, and keeps what its server's refusals have taught. */
export class SdkCaller {
  #learnt: Correction = {};
  #warned = false;
  #brokenStreams = 0;
  #hasStreamed = false;

  constructor(
    private readonly source: ModelSource,
    private readonly options: ModelOptions,
  ) {}

  /** The longest reply, if the server has named it in a refusal. */
  get outputLimit(): number | undefined {
    return this.#learnt.outputLimit;
  }

  async call(model: AiSdkModel, call: Call): Promise<ModelReply> {
    const form = this.#formFor(model, call);
    let changes: Correction = {};
    let lowered: unknown;
    for (let corrections = 0; ; corrections++) {
      const sent = { ...form, ...changes };
      const reply = await this.#send(model, call, sent).catch((error: unknown) => {
        const failure = readFailure(error);
        this.#noteBreak(error, failure);
        const correction = corrections < MAX_CORRECTIONS && correctionFor(failure, sent);
        if (!correction) throw error;
        if (correction.ceiling && !correction.outputLimit) lowered = error;
        changes = { ...changes, ...correction };
      });
      if (!reply) continue;
      // Only now is it known that the refusals were understood.
      this.#learn(changes);
      if (sent.stream) this.#hasStreamed = true;
      if (lowered && reply.finish === "length") throw new CutByRefusal(lowered, reply);
      return reply;
    }
  }

  /** A request that broke may have been paid for, so the next is left to a retry, which budgets count. */
  #noteBreak(error: unknown, { begun, disconnected }: Failure): void {
    if (begun && disconnected && !this.#hasStreamed) this.#brokenStreams++;
    if (error instanceof EmptyStream || this.#brokenStreams >= MAX_BROKEN_STREAMS) this.#learn({ stream: false });
  }

  #learn({ ceiling: _, ...lasting }: Correction): void {
    this.#learnt = { ...this.#learnt, ...lasting };
  }

  #formFor({ provider, modelId }: AiSdkModel, { maxOutputTokens, onText }: Call): RequestForm {
    const { source, options } = this;
    const asked = Math.min(maxOutputTokens ?? Infinity, options.maxOutputTokens ?? Infinity);
    // Some servers ignore the newer field, and then no ceiling would hold.
    const field = OPENAI_REASONING.test(modelId) ? "max_completion_tokens" : "max_tokens";
    return {
      // A model that hides its server may be a mock, or have middleware that only sees whole replies.
      stream: options.stream ?? (source.baseUrl !== undefined || onText !== undefined),
      ceiling: asked === Infinity ? asked : Math.min(asked, this.outputLimit ?? Infinity),
      ceilingField: source.keyName !== undefined && provider === "openai.chat" ? field : undefined,
      lowerAtRateLimit:
        asked !== options.maxOutputTokens && /azure|bedrock/.test(`${source.provider} ${source.baseUrl}`),
      phases: GPT_WITH_PHASES.test(modelId),
      ...this.#learnt,
    };
  }

  async #send(model: AiSdkModel, { messages, signal, onText, onProgress }: Call, form: RequestForm) {
    const request = { ...sdkRequest(model, messages, this.options, form), abortSignal: signal };
    const receiver: Receiver = { text: new ReplyMessages(), onText, onProgress, onWarning: (said) => this.#warn(said) };
    const whole = () => generateReply(model, request, receiver);
    if (form.stream) expectStream(signal);
    const reply = await (form.stream
      ? streamReply(model, request, receiver).catch((error) =>
          error instanceof NotAStream ? whole() : Promise.reject(error),
        )
      : whole());
    if (receiver.text.hasPhases) this.#learn({ phases: true });
    return reply;
  }

  /** The SDK drops an effort that a model lacks, and the model then reasons as much as it likes. */
  #warn(warning: object): void {
    const { feature, setting, details } = warning as Record<string, unknown>;
    if (this.#warned || !this.options.reasoningEffort || !/effort|thinking/i.test(`${feature ?? setting}`)) return;
    this.#warned = true;
    process.emitWarning(
      `${this.source.id} does not take reasoningEffort "${this.options.reasoningEffort}": ${details}`,
    );
  }
}
