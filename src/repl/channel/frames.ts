// Frames on a byte stream: the kind, the text in UTF-8, and then a byte that UTF-8 never holds. Unlike a length
// prefix, that lets a reader find the next frame after a writer was stopped in the middle of one.
import type { ChannelFrame } from "./channel.js";

const END_OF_FRAME = 0xff;

export function encodeFrame(kind: string, text: string): Buffer {
  const frame = Buffer.allocUnsafe(Buffer.byteLength(text) + 2);
  frame[0] = kind.charCodeAt(0);
  frame.write(text, 1);
  frame[frame.length - 1] = END_OF_FRAME;
  return frame;
}

export class FrameSplitter {
  readonly frames: ChannelFrame[] = [];
  /** The length of the frame that is not yet complete. */
  partialBytes = 0;
  #parts: Buffer[] = [];

  /** Copies what it keeps, so `chunk` may be reused. */
  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(END_OF_FRAME); end >= 0; end = chunk.indexOf(END_OF_FRAME, start)) {
      const frame = Buffer.concat([...this.#parts, chunk.subarray(start, end)]);
      if (frame.length > 0)
        this.frames.push({ kind: String.fromCharCode(frame[0] as number), body: frame.subarray(1) });
      this.#parts = [];
      this.partialBytes = 0;
      start = end + 1;
    }
    if (start === chunk.length) return;
    this.#parts.push(Buffer.from(chunk.subarray(start)));
    this.partialBytes += chunk.length - start;
  }
}
