// The child's end of the channel, with blocking reads and writes.
import { readSync, writeSync } from "node:fs";
import type { ChannelFrame } from "../channel/channel.js";
import { encodeFrame, FrameSplitter } from "../channel/frames.js";
import { V8_FRAME } from "./protocol.js";

const DESCRIPTOR = 3;
const chunk = Buffer.allocUnsafeSlow(2 ** 18);
let incoming = new FrameSplitter();

/** Returns the bytes transferred. Any other failure than an interrupted call means that the host has gone. */
function transfer(call: () => number): number {
  try {
    return call() || process.exit(0);
  } catch (error) {
    return /^(EINTR|EAGAIN)$/.test(String((error as NodeJS.ErrnoException).code)) ? 0 : process.exit(1);
  }
}

export function writeFrame(kind: string, text = ""): void {
  const frame = encodeFrame(kind, text);
  for (let at = 0; at < frame.length; ) at += transfer(() => writeSync(DESCRIPTOR, frame, at));
}

export function readFrame(): ChannelFrame {
  while (incoming.frames.length === 0) {
    const length = transfer(() => readSync(DESCRIPTOR, chunk));
    incoming.push(chunk.subarray(0, length));
  }
  return incoming.frames.shift() as ChannelFrame;
}

/** After a termination, which may have come in the middle of a frame in either direction. */
export function restartFrames(): void {
  incoming = new FrameSplitter();
  writeFrame(V8_FRAME.filler);
}
