// The URL hash names the invoke and the turn, so that links, reloads and the back button keep the reader's place.
import { run, type TracePosition } from "./run.js";

/** Browsers refuse changes to the history that come as fast as a held key repeats. */
const DEBOUNCE_MS = 200;

let timer: number | undefined;
let pending: TracePosition | undefined;

export const hashOf = ({ invoke, turn }: TracePosition) =>
  `#invoke=${invoke}${turn === undefined ? "" : `&turn=${turn}`}`;

export function positionOf(hash: string): TracePosition {
  const [, invoke, turn] = /^#invoke=(\d+)(?:&turn=(\d+))?$/.exec(hash) ?? [];
  const found = run.invokes[Number(invoke)];
  if (!found) return { invoke: 0 };
  return { invoke: Number(invoke), turn: found.turns[Number(turn)] && Number(turn) };
}

export function cancelHashUpdate() {
  clearTimeout(timer);
  pending = undefined;
}

function write() {
  if (pending) history.replaceState(null, "", hashOf(pending));
  cancelHashUpdate();
}

/** A `jump` adds a history entry. Any other move replaces the current entry, after a delay. */
export function updateHash(position: TracePosition, jump: boolean) {
  if (jump) {
    write();
    if (location.hash !== hashOf(position)) history.pushState(null, "", hashOf(position));
    return;
  }
  clearTimeout(timer);
  pending = position;
  timer = setTimeout(write, DEBOUNCE_MS);
}
