// The address names the invoke and the turn, so that links, reloads and the back button keep the reader's place.
import { type Place, run } from "./run.js";

/** Browsers refuse changes to the history that come as fast as a held key repeats. */
const SETTLE_MS = 200;

let timer: number | undefined;
let unwritten: Place | undefined;

export const addressOf = ({ invoke, turn }: Place) => `#invoke=${invoke}${turn === undefined ? "" : `&turn=${turn}`}`;

export function placeOf(address: string): Place {
  const [, invoke, turn] = /^#invoke=(\d+)(?:&turn=(\d+))?$/.exec(address) ?? [];
  const found = run.invokes[Number(invoke)];
  if (!found) return { invoke: 0 };
  return { invoke: Number(invoke), turn: found.turns[Number(turn)] && Number(turn) };
}

export function forgetUnwritten() {
  clearTimeout(timer);
  unwritten = undefined;
}

function write() {
  if (unwritten) history.replaceState(null, "", addressOf(unwritten));
  forgetUnwritten();
}

/** A `jump` can be undone by the back button; a step replaces the last. */
export function remember(place: Place, jump: boolean) {
  if (jump) {
    write();
    if (location.hash !== addressOf(place)) history.pushState(null, "", addressOf(place));
    return;
  }
  clearTimeout(timer);
  unwritten = place;
  timer = setTimeout(write, SETTLE_MS);
}
