import { clamp, h } from "./dom.js";

const OVERSCAN_ROWS = 6;

interface VirtualListOptions {
  rowHeight: number;
  draw(index: number): HTMLElement;
  /** Called when the user moves to a row. `click` is absent if a key was used. */
  choose(index: number, click?: MouseEvent): void;
}

/** A list that draws only its visible rows. Focus stays on the list, and `aria-activedescendant` names the row. */
export class VirtualList {
  active = -1;
  count = 0;
  readonly #rows = h("div", { class: "rows", role: "presentation" });
  readonly #drawn = new Map<number, HTMLElement>();

  constructor(
    readonly element: HTMLElement,
    readonly options: VirtualListOptions,
  ) {
    element.append(this.#rows);
    element.addEventListener("scroll", () => this.#draw());
    element.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#draw()).observe(element);
  }

  reset(count: number, active: number) {
    this.count = count;
    this.active = active;
    this.#rows.style.height = `${count * this.options.rowHeight}px`;
    this.#rows.replaceChildren();
    this.#drawn.clear();
    this.#draw();
  }

  /** Marks a row as active and scrolls it into view. */
  show(index: number) {
    const { element, options } = this;
    this.active = index;
    const top = index * options.rowHeight;
    element.scrollTop = clamp(element.scrollTop, Math.min(top, top + options.rowHeight - element.clientHeight), top);
    this.#draw();
  }

  moveTo(index: number) {
    if (this.count === 0) return;
    this.show(clamp(index, 0, this.count - 1));
    this.options.choose(this.active);
  }

  #draw() {
    const { element, options } = this;
    const first = Math.max(0, Math.floor(element.scrollTop / options.rowHeight) - OVERSCAN_ROWS);
    const end = Math.min(this.count, first + Math.ceil(element.clientHeight / options.rowHeight) + 2 * OVERSCAN_ROWS);
    const wanted = new Set(Array.from({ length: Math.max(0, end - first) }, (_, at) => first + at));
    if (this.active >= 0) wanted.add(this.active);
    for (const [index, row] of this.#drawn) {
      if (wanted.has(index)) continue;
      row.remove();
      this.#drawn.delete(index);
    }
    // Rows stay in document order, which is the order in which a screen reader takes them.
    let next: HTMLElement | null = null;
    for (const index of [...wanted].sort((a, b) => b - a)) {
      next = this.#drawn.get(index) ?? this.#rows.insertBefore(this.#row(index), next);
      next.setAttribute("aria-selected", `${index === this.active}`);
    }
    const activeRow = this.#drawn.get(this.active);
    if (activeRow) element.setAttribute("aria-activedescendant", activeRow.id);
    else element.removeAttribute("aria-activedescendant");
  }

  #row(index: number): HTMLElement {
    const row = this.options.draw(index);
    row.id = `${this.element.id}-${index}`;
    row.style.top = `${index * this.options.rowHeight}px`;
    row.style.height = `${this.options.rowHeight}px`;
    row.addEventListener("click", (click) => {
      this.show(index);
      this.options.choose(index, click);
    });
    this.#drawn.set(index, row);
    return row;
  }

  #onKey(event: KeyboardEvent) {
    const page = Math.max(1, Math.floor(this.element.clientHeight / this.options.rowHeight) - 1);
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: Infinity,
      Home: -Infinity,
    };
    const move = moves[event.key];
    if (move === undefined || event.altKey) return;
    event.preventDefault();
    this.moveTo(this.active + move);
  }
}
