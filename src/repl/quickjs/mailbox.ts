// Frames between the host and an engine thread, through shared memory. The two take turns, so one buffer serves both.
import { availableParallelism } from "node:os";
import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { performance } from "../../values/real-time.js";
import type { ChannelFrame } from "../channel/channel.js";

/** Positions among the 32-bit words at the start of the shared memory. */
export const WORD = {
  /** Bits of `INPUT`, for each side. A side sleeps on its word. */
  forHost: 0,
  forThread: 1,
  kind: 2,
  /** The frame's length in bytes, or -1 if it is too long for the buffer and comes through the port. */
  length: 3,
  /** The host's `ORDER` for the innermost command. */
  order: 4,
  /** Set while the host waits in its event loop, which only a message wakes. */
  wantsMessage: 5,
  isReady: 6,
} as const;

/** The kinds of input that may be waiting for a side, as bits. */
export const INPUT = { frame: 1, heapRequest: 2 } as const;

const CLOCK_AT = 32;
const BODY_AT = 64;
const BODY_BYTES = 2 ** 20;
/** Waking a thread takes longer than most answers, so a side first waits for one awake. */
const SPIN_MS = 0.1;
const MAX_SKIPPED_SPINS = 256;

/** Spins until there is input. After each failure it skips twice as many waits, as the cores may all be busy. */
function spinner(hasInput: () => boolean): () => boolean {
  let skipped = availableParallelism() > 1 ? 0 : Infinity;
  let penalty = 0;
  return () => {
    if (skipped-- > 0) return false;
    for (const until = performance.now() + SPIN_MS; performance.now() < until; ) {
      if (!hasInput()) continue;
      penalty >>= 1;
      return true;
    }
    skipped = penalty;
    penalty = Math.min(2 * penalty + 1, MAX_SKIPPED_SPINS);
    return false;
  };
}

export const createSharedMemory = (): SharedArrayBuffer => new SharedArrayBuffer(BODY_AT + BODY_BYTES);

export class Mailbox {
  readonly words: Int32Array;
  /** One number: the processor time that the thread has spent on commands. */
  readonly clock: Float64Array;
  readonly #body: Buffer;
  readonly #mine: number;
  readonly #theirs: number;
  readonly #spin = spinner(() => this.hasInput);

  /** `port` is for long frames only, and must have no listener. */
  constructor(
    side: "host" | "thread",
    memory: SharedArrayBuffer,
    private readonly port: MessagePort,
  ) {
    this.words = new Int32Array(memory, 0, CLOCK_AT / 4);
    this.clock = new Float64Array(memory, CLOCK_AT, 1);
    this.#body = Buffer.from(memory, BODY_AT);
    [this.#mine, this.#theirs] = side === "host" ? [WORD.forHost, WORD.forThread] : [WORD.forThread, WORD.forHost];
  }

  get hasInput(): boolean {
    return Atomics.load(this.words, this.#mine) !== 0;
  }

  send(kind: string, text: string): void {
    const fits = 3 * text.length <= BODY_BYTES || Buffer.byteLength(text) <= BODY_BYTES;
    if (!fits) {
      const bytes = new TextEncoder().encode(text);
      this.port.postMessage(bytes, [bytes.buffer]);
    }
    this.words[WORD.kind] = kind.charCodeAt(0);
    this.words[WORD.length] = fits ? this.#body.write(text) : -1;
    this.announce(INPUT.frame);
  }

  receive(): ChannelFrame | undefined {
    if (!this.take(INPUT.frame)) return undefined;
    const kind = String.fromCharCode(this.words[WORD.kind] as number);
    const length = this.words[WORD.length] as number;
    if (length >= 0) return { kind, body: this.#body.subarray(0, length) };
    const bytes = receiveMessageOnPort(this.port)?.message as Uint8Array;
    return { kind, body: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) };
  }

  announce(bit: number): void {
    Atomics.or(this.words, this.#theirs, bit);
    Atomics.notify(this.words, this.#theirs);
  }

  /** Whether this bit of `INPUT` was set. It is then cleared. */
  take(bit: number): boolean {
    return (Atomics.and(this.words, this.#mine, ~bit) & bit) !== 0;
  }

  /** Blocks for at most `ms`, and returns whether there is input. */
  block(ms: number): boolean {
    if (this.hasInput || ms <= 0) return this.hasInput;
    return this.#spin() || Atomics.wait(this.words, this.#mine, 0, ms) !== "timed-out";
  }
}
