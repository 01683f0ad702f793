import type { SdkMetadata } from "./usage.js";

/** One message of a reply. Only the Responses API gives more than one. */
interface OutputMessage {
  readonly phase?: unknown;
  text: string;
}

/** Collects a reply's messages and picks one. Joining them could run code twice, as they may repeat each other. */
export class ReplyMessages {
  readonly #messages = new Map<unknown, OutputMessage>();
  #current: OutputMessage = { text: "" };

  constructor() {
    this.#messages.set(undefined, this.#current);
  }

  /** Called at the start of each text part. */
  begin(metadata: SdkMetadata): void {
    const { itemId, phase } = metadata?.openai ?? metadata?.azure ?? {};
    this.#current = this.#messages.get(itemId) ?? { phase, text: "" };
    this.#messages.set(itemId, this.#current);
  }

  /** Appends a piece of text, and returns whether it is part of the final answer, as far as is known yet. */
  add(piece: string): boolean {
    this.#current.text += piece;
    return this.#current.phase === undefined || this.#current === this.#first("final_answer");
  }

  /** The first final answer (a later one assumes output that the model never saw), or else the last message. */
  get text(): string {
    const written = [...this.#messages.values()].filter(({ text }) => text !== "");
    return (this.#first("final_answer") ?? written.at(-1))?.text ?? "";
  }

  get hasPhases(): boolean {
    return [...this.#messages.values()].some(({ phase }) => phase !== undefined);
  }

  #first(wanted: string): OutputMessage | undefined {
    for (const message of this.#messages.values()) if (message.phase === wanted && message.text) return message;
    return undefined;
  }
}
