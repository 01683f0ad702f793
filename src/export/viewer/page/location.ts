// The URL hash holds the reader's place, search and list, so that links, reloads and the back button keep them.
import { partsByInvoke, run, type TracePosition } from "./run.js";

export interface PageState {
  position: TracePosition;
  query?: string;
  tab?: string;
}

export function hashOf({ position: { invoke, turn, part, offset }, query, tab }: PageState): string {
  const index = part && partsByInvoke[invoke]?.findIndex((each) => each.part === part);
  const fields = {
    invoke,
    turn,
    part: index,
    at: offset,
    find: query || undefined,
    list: tab === "tree" ? undefined : tab,
  };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
}

export function stateOf(hash: string): PageState {
  const fields = new URLSearchParams(hash.slice(1));
  const number = (name: string) => (/^\d+$/.test(fields.get(name) ?? "") ? Number(fields.get(name)) : undefined);
  const [invoke = 0, turn] = [number("invoke"), number("turn")];
  const found = partsByInvoke[invoke]?.[number("part") ?? -1];
  const position = found
    ? { invoke, turn: found.turn, part: found.part, offset: number("at") }
    : { invoke: run.invokes[invoke] ? invoke : 0, turn: run.invokes[invoke]?.turns[turn ?? -1] && turn };
  return { position, query: fields.get("find") ?? "", tab: fields.get("list") ?? "tree" };
}

/** What made the latest history entry, such as a key or the search. */
let lastMove: string | undefined;
let isKeyHeld = false;
let unwritten: string | undefined;

function flush() {
  if (unwritten !== undefined) history.replaceState(null, "", unwritten);
  unwritten = undefined;
}

// Browsers refuse changes to the history that come as fast as a held key repeats.
addEventListener(
  "keydown",
  ({ repeat }) => {
    isKeyHeld = repeat;
  },
  true,
);
addEventListener("keyup", () => {
  isKeyHeld = false;
  flush();
});
addEventListener("hashchange", () => {
  lastMove = unwritten = undefined;
});

/** Adds a history entry. A run of the same `move` shares one, so that Back returns to where the run began. */
export function remember(state: PageState, move?: string) {
  const hash = hashOf(state);
  if (move !== undefined && move === lastMove) {
    unwritten = hash;
    if (!isKeyHeld) flush();
    return;
  }
  flush();
  if (hash === hashOf(stateOf(location.hash))) return;
  history.pushState(null, "", hash);
  lastMove = move;
}
