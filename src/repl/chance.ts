import { createHash, randomBytes } from "node:crypto";
import type { Chance } from "../core/repl.js";
import { sharedState } from "../values/shared-state.js";

const draws = sharedState("draws", () => new WeakMap<Chance, number>());

/** Random bytes: under a hook's seed, the same ones in every run. */
export function drawBytes(count: number, chance: Chance | undefined): Buffer {
  if (!chance) return randomBytes(count);
  const draw = draws.get(chance) ?? 0;
  draws.set(chance, draw + 1);
  return createHash("shake256", { outputLength: count }).update(`${draw} ${chance.seed}`).digest();
}

export function drawUuid(chance: Chance | undefined): string {
  const bytes = drawBytes(16, chance);
  // The bits that mark version 4.
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x40, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString("hex").replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Call it as a timer or an await begins, and deliver through the result, so that a hook can record the order. */
export const beginWait = (chance: Chance | undefined): ((deliver: () => void) => void) =>
  chance?.wait() ?? ((deliver) => deliver());
