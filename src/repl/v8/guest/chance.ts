// The clock and the random numbers, which a journal must be able to supply.
import { define } from "../../channel/wire.js";

const { construct } = Reflect;
const { imul } = Math;

export function installClock(now: () => number): void {
  const RealDate = Date;
  function HostDate(...args: unknown[]): unknown {
    if (!new.target) return new RealDate(now()).toString();
    return construct(RealDate, args.length > 0 ? args : [now()], new.target === HostDate ? RealDate : new.target);
  }
  const statics = { name: "Date", length: 7, now: () => now(), parse: RealDate.parse, UTC: RealDate.UTC };
  for (const [name, value] of Object.entries(statics)) define(HostDate, name, value, false);
  HostDate.prototype = RealDate.prototype;
  define(RealDate.prototype, "constructor", HostDate, false);
  define(globalThis, "Date", HostDate, false);
}

const state = new Int32Array(2);
const MULTIPLIER = { high: 0x2545f491, low: 0x4f6cdd1d };

export function seed(low: number, high: number): void {
  state[0] = low;
  state[1] = high;
}

/** The upper word of the product of two unsigned words. */
function upperProduct(a: number, b: number): number {
  const lower = (a & 0xffff) * (b >>> 16) + (((a & 0xffff) * (b & 0xffff)) >>> 16);
  const middle = (a >>> 16) * (b & 0xffff) + (lower & 0xffff);
  return (a >>> 16) * (b >>> 16) + (lower >>> 16) + (middle >>> 16);
}

/** Xorshift64*, as in QuickJS, so that a journal replays on either engine. */
function random(): number {
  let low = state[0] as number;
  let high = state[1] as number;
  low ^= (low >>> 12) | (high << 20);
  high ^= high >>> 12;
  high ^= (high << 25) | (low >>> 7);
  low ^= low << 25;
  low ^= (low >>> 27) | (high << 5);
  high ^= high >>> 27;
  seed(low, high);
  const upper = (upperProduct(low, MULTIPLIER.low) + imul(low, MULTIPLIER.high) + imul(high, MULTIPLIER.low)) >>> 0;
  return (upper * 2 ** 20 + (imul(low, MULTIPLIER.low) >>> 12)) / 2 ** 52;
}

export const installRandom = (): void => void define(Math, "random", random, false);
