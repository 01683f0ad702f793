import { MemoryLimitError } from "../values/errors.js";
import type { TreePosition } from "./frame.js";
import type { Turn } from "./turn.js";

const LARGE_TURN_BYTES = 2 ** 20;
/** Journals identify a refused value by its position among values of at least this size, so it must not change. */
const LARGE_VALUE_BYTES = 2 ** 18;

const NO_ROOM = "The code was stopped, because the host has no memory left for what it stores, passes or prints.";
const TOO_MANY =
  "The code was stopped, because more sub-invokes and tool calls are running than the host has memory for. " +
  "Start fewer at once, and await each batch.";

function refuse(turn: Turn | undefined, message: string): never {
  const error = new MemoryLimitError(message);
  turn?.stop(error);
  throw error;
}

/** Counts bytes that agent code sends to the host, and stops the turn if the heap has no room for them. */
export function checkMemory({ frame, turn }: TreePosition, bytes: number): void {
  if (turn) {
    turn.received.bytes += bytes;
    turn.received.latestBytes = bytes;
  }
  const ordinal = turn && bytes >= LARGE_VALUE_BYTES ? ++turn.received.largeValues : undefined;
  // A replay refuses the value that the recorded turn refused, even if the heap now has room for it.
  if (ordinal !== undefined && ordinal === turn?.chance?.stop?.refusedValue) refuse(turn, NO_ROOM);
  if (frame.memory.hasRoomFor(bytes, (turn?.received.bytes ?? bytes) > LARGE_TURN_BYTES)) return;
  // A replayed turn gets the higher limit: it had room when recorded, and now shares the heap with the journal.
  const hadRoom = turn?.chance?.isBehind?.() || (ordinal ?? Infinity) < (turn?.chance?.stop?.refusedValue ?? 0);
  if (hadRoom && frame.memory.hasRoomFor(bytes, false)) return;
  if (turn) turn.refusedValue ??= ordinal;
  refuse(turn, NO_ROOM);
}

/** Makes room for a sub-invoke or a tool call, or stops the turn. Gives the bytes to release when that has ended. */
export function reserveMemory({ frame, turn }: TreePosition, ownBytes: number): number {
  // The argument came in the latest message from agent code. Half of that size was JSON text, which is now garbage.
  const bytes = ownBytes + Math.ceil((turn?.received.latestBytes ?? 0) / 2);
  if (turn) turn.received.latestBytes = 0;
  return frame.memory.reserve(bytes) ? bytes : refuse(turn, TOO_MANY);
}
