import { sliceText } from "../../../values/text.js";
import { byId, h } from "./dom.js";
import { fullTitle, nameOf } from "./labels.js";
import { List } from "./list.js";
import { marked } from "./paint.js";
import { invokeAt, type Place, textOf } from "./run.js";
import type { Found } from "./search.js";

const BEFORE = 28;
const AFTER = 220;

function excerpt({ invoke, block, offset = 0 }: Found): string {
  const text = block ? textOf(block) : fullTitle(invokeAt(invoke));
  const start = Math.max(0, offset - BEFORE);
  return `${start > 0 ? "…" : ""}${sliceText(text, start, offset + AFTER)}`;
}

/** A list of places to visit: the run's errors, or the matches of a search. */
export class Results {
  readonly list: List;
  #found: Found[] = [];
  #pattern: RegExp | undefined;

  constructor(id: string, go: (place: Place, click?: MouseEvent) => void) {
    this.list = new List(byId(id), {
      rowHeight: 52,
      draw: (index) => this.#draw(index),
      choose: (index, click) => go(this.#found[index] as Found, click),
    });
  }

  set(found: Found[], pattern?: RegExp) {
    this.#found = found;
    this.#pattern = pattern;
    this.list.element.scrollTop = 0;
    this.list.element.classList.toggle("empty", found.length === 0);
    this.list.reset(found.length, -1);
  }

  /** Goes to the next or the previous one, and round at the ends. */
  step(by: 1 | -1) {
    const { active, count } = this.list;
    this.list.moveTo((Math.max(active, by < 0 ? 0 : -1) + by + count) % count);
  }

  #draw(index: number): HTMLElement {
    const found = this.#found[index] as Found;
    const { invoke, turn, within, block } = found;
    const where = [turn !== undefined && `Turn ${turn}`, within, block?.label].filter(Boolean).join(" · ");
    return h(
      "div",
      { class: "row result", role: "option", "aria-posinset": index + 1, "aria-setsize": this.#found.length },
      h("div", "where", nameOf(invokeAt(invoke)), h("span", "quiet", where)),
      h("div", `excerpt ${block?.kind === "error" ? "bad" : ""}`, ...marked(excerpt(found), this.#pattern)),
    );
  }
}
