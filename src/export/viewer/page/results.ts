import { sliceText } from "../../../values/text.js";
import { byId, h } from "./dom.js";
import { marked } from "./highlight.js";
import { fullTitle, nameOf, programLabel } from "./labels.js";
import { blocksByInvoke, invokeAt, run, type TracePosition, textOf } from "./run.js";
import { VirtualList } from "./virtual-list.js";

interface SearchMatch extends TracePosition {
  foldLabel?: string;
}

/** Matches the query literally, ignoring case. */
export const patternOf = (query: string): RegExp | undefined =>
  query.trim() === "" ? undefined : new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");

/** What an invoke's row says. */
const rowText = (invoke: number) =>
  [programLabel(invokeAt(invoke)), fullTitle(invokeAt(invoke))].filter(Boolean).join(" · ");

/** One result for each block whose text matches, each tool call whose name does, and each invoke whose program does. */
export function search(pattern: RegExp): SearchMatch[] {
  const offsets = run.texts.map((text) => text.search(pattern));
  return blocksByInvoke.flatMap((positions, invoke): SearchMatch[] => {
    const found = positions.flatMap((position) => {
      const offset = offsets[position.block.text] as number;
      if (offset >= 0 && position.block.kind !== "image") return [{ ...position, offset }];
      return position.block.label === "Argument" && (position.foldLabel ?? "").search(pattern) >= 0 ? [position] : [];
    });
    const heading = found.length === 0 ? rowText(invoke) : (programLabel(invokeAt(invoke)) ?? "");
    return [
      ...(heading.search(pattern) >= 0 ? [{ invoke }] : []),
      ...found.filter(({ block, turn }, at) => !block.echo || at === 0 || found[at - 1]?.turn !== turn),
    ];
  });
}

const BEFORE = 28;
const AFTER = 220;

function excerpt({ invoke, block, offset = 0 }: SearchMatch): string {
  const text = block ? textOf(block) : rowText(invoke);
  const start = Math.max(0, offset - BEFORE);
  return `${start > 0 ? "…" : ""}${sliceText(text, start, offset + AFTER)}`;
}

/** A list of positions to visit: the run's errors, or the matches of a search. */
export class ResultList {
  readonly list: VirtualList;
  #found: SearchMatch[] = [];
  #pattern: RegExp | undefined;

  constructor(id: string, go: (position: TracePosition, click?: MouseEvent) => void) {
    this.list = new VirtualList(byId(id), {
      rowHeight: 52,
      draw: (index) => this.#draw(index),
      choose: (index, click) => go(this.#found[index] as SearchMatch, click),
    });
  }

  set(found: SearchMatch[], pattern?: RegExp) {
    this.#found = found;
    this.#pattern = pattern;
    this.list.element.scrollTop = 0;
    this.list.element.classList.toggle("empty", found.length === 0);
    this.list.reset(found.length, -1);
  }

  /** Goes to the next or the previous result, wrapping around at the ends. */
  step(by: 1 | -1) {
    const { active, count } = this.list;
    this.list.moveTo((Math.max(active, by < 0 ? 0 : -1) + by + count) % count);
  }

  #draw(index: number): HTMLElement {
    const found = this.#found[index] as SearchMatch;
    const { invoke, turn, foldLabel, block } = found;
    const where = [turn !== undefined && `Turn ${turn}`, foldLabel, block?.label].filter(Boolean).join(" · ");
    return h(
      "div",
      { class: "row result", role: "option", "aria-posinset": index + 1, "aria-setsize": this.#found.length },
      h("div", "where", nameOf(invokeAt(invoke)), h("span", "quiet", where)),
      h("div", `excerpt ${block?.kind === "error" ? "bad" : ""}`, ...marked(excerpt(found), this.#pattern)),
    );
  }
}
