// How the host exchanges text with a guest in another thread or process.
import { setTimeout } from "../../values/real-time.js";

/** One message. `body` is UTF-8, and may be overwritten by the next `send` or `receive`. */
export interface ChannelFrame {
  /** One ASCII character, whose meaning is up to the engine. */
  readonly kind: string;
  readonly body: Buffer;
}

/** Something that the host can wait for, with or without blocking its thread. */
export interface Waitable {
  /** Whether the wait is for an engine to start or move, and not for agent code. It is then no part of a slice. */
  readonly isPreparation?: boolean;
  /** Blocks for at most `ms`. Returns whether there is input: a frame, or the end of the channel. */
  block(ms: number): boolean;
  /** Resolves on a later pass of the event loop: when there is input, or after about `ms`. Keeps the process alive. */
  wait(ms: number): Promise<void>;
}

export interface GuestChannel extends Waitable {
  /** Set once the other end has gone. Frames that arrived before that can still be received. */
  readonly closed: boolean;
  /** Never blocks. */
  send(kind: string, text: string): void;
  /** The next frame, if one has arrived. Never blocks. */
  receive(): ChannelFrame | undefined;
  /** The processor time that the guest has used since this was last called. */
  takeCpuMs(): number;
}

const sleeper = new Int32Array(new SharedArrayBuffer(4));

export const sleepBlocking = (ms: number): void => void Atomics.wait(sleeper, 0, 0, ms);

/** For polling. */
export const MILLISECOND: Waitable = {
  isPreparation: true,
  block: () => sleepBlocking(1) ?? true,
  wait: () => new Promise((resolve) => setTimeout(resolve, 1)),
};
