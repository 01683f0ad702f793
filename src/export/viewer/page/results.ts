// The lists of positions to visit: the run's errors, its model calls, and the matches of a search.
import { sliceText } from "../../../values/text.js";
import { byId, h } from "./dom.js";
import type { RunError } from "./errors.js";
import { marked } from "./highlight.js";
import { nameOf } from "./labels.js";
import { invokeAt, isSamePosition, type PartPosition, type TracePosition, textOf, turnTitle } from "./run.js";
import { rowText } from "./search.js";
import { VirtualList } from "./virtual-list.js";

export type Go = (position: TracePosition, click?: MouseEvent) => void;

export class ResultList<Result extends TracePosition> {
  readonly list: VirtualList;
  #results: Result[] = [];

  constructor(id: string, go: Go, rows: { height: number; draw(result: Result): HTMLElement }) {
    const draw = (index: number) => {
      const row = rows.draw(this.#results[index] as Result);
      return Object.assign(row, { role: "option", ariaPosInSet: `${index + 1}`, ariaSetSize: `${this.list.count}` });
    };
    const choose = (index: number, click?: MouseEvent) => go(this.#results[index] as Result, click);
    this.list = new VirtualList(byId(id), { rowHeight: rows.height, draw, choose });
  }

  set(results: Result[]) {
    this.#results = results;
    this.list.element.scrollTop = 0;
    this.list.element.classList.toggle("empty", results.length === 0);
    this.list.reset(results.length, -1);
  }

  /** Marks the row of a position that was reached in another way, if it has one. */
  select(position: TracePosition) {
    this.list.show(this.#results.findIndex((result) => isSamePosition(result, position)));
  }

  /** Goes to the next or the previous result, wrapping around at the ends. */
  step(by: 1 | -1) {
    const { active, count } = this.list;
    this.list.moveTo((Math.max(active, by < 0 ? 0 : -1) + by + count) % count);
  }
}

export const EXCERPT_ROW_HEIGHT = 52;
const CHARS_BEFORE = 28;
const CHARS_AFTER = 220;
const STATUS_LABELS = { fatal: "Fatal", recovered: "Recovered" };

export function placeOf({ invoke, turn, fold, part }: TracePosition & Partial<PartPosition>): string {
  return [turn !== undefined && turnTitle(invoke, turn), fold?.label, part?.label].filter(Boolean).join(" · ");
}

export function excerptRow(found: TracePosition & Pick<RunError, "status">, pattern?: RegExp): HTMLElement {
  const { invoke, part, offset = 0, status } = found;
  const text = part && part.kind !== "fold" ? textOf(part) : rowText(invoke);
  const start = Math.max(0, offset - CHARS_BEFORE);
  const excerpt = `${start > 0 ? "…" : ""}${sliceText(text, start, offset + CHARS_AFTER)}`;
  const badge = status && h("span", `badge ${status}`, STATUS_LABELS[status]);
  return h(
    "div",
    "row result",
    h("div", "where", badge, nameOf(invokeAt(invoke)), h("span", "quiet", placeOf(found))),
    h("div", `excerpt ${status === "fatal" ? "bad" : ""}`, ...marked(excerpt, pattern)),
  );
}
