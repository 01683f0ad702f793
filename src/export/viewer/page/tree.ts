import { formatCount } from "../../../values/text.js";
import { duration, totalCost, totalTokens } from "../format.js";
import type { TimeSpan } from "../page-data.js";
import { byId, h, icon } from "./dom.js";
import { type ErrorCounts, ownErrorCounts, subtreeErrorCounts } from "./errors.js";
import { errorCounts, nameOf, outcomeIcon, programBadge } from "./labels.js";
import type { Go } from "./results.js";
import { ancestorsOf, childrenOf, invokeAt, lengthOf, roots, run, tokensOf, wholeSpan } from "./run.js";
import { type Measure, setUpSorting, sortedBy } from "./sorting.js";
import { bar, ticks, turnAt } from "./timeline.js";
import { VirtualList } from "./virtual-list.js";

/** Deeper rows show their depth as a number instead. */
const MAX_INDENT = 4;

const MEASURES: Record<string, Measure<number>> = {
  "sort-time": (invoke) => lengthOf(invokeAt(invoke).span),
  "sort-tokens": (invoke) => tokensOf(invokeAt(invoke).totalUsage),
  "sort-cost": (invoke) => invokeAt(invoke).totalUsage.costUsd,
};

interface InvokeTreeRow {
  invoke: number;
  position: number;
  siblings: number;
  isBranch: boolean;
}

/** The invokes as a tree, each with its bar on the timeline and the totals of its subtree. */
export class InvokeTree {
  readonly list: VirtualList;
  #closed = new Set<number>();
  #rows: InvokeTreeRow[] = [];
  #selected = 0;
  #view: TimeSpan = wholeSpan;
  #measure: Measure<number> | undefined;

  constructor(readonly go: Go) {
    this.list = new VirtualList(byId("tree"), {
      rowHeight: 30,
      draw: (index) => this.#draw(this.#rows[index] as InvokeTreeRow),
      choose: (index, click) => this.#choose((this.#rows[index] as InvokeTreeRow).invoke, click),
    });
    this.list.element.addEventListener("keydown", (event) => this.#onKey(event));
    setUpSorting(MEASURES, (measure) => {
      this.#measure = measure;
      this.#layOut();
    });
    byId("zoom").addEventListener("click", () => this.zoom());
    byId("fold-all").addEventListener("click", () => this.foldAll());
    byId("fold-all").hidden = run.invokes.length === roots.length;
    new ResizeObserver(() => this.#drawAxis()).observe(byId("axis"));
    this.#layOut();
  }

  /** Expands the invoke's ancestors, and scrolls its row into view. */
  select(invoke: number) {
    this.#selected = invoke;
    if (ancestorsOf(invoke).filter((link) => this.#closed.delete(link.invoke)).length > 0) this.#layOut();
    this.list.show(this.#rows.findIndex((row) => row.invoke === invoke));
  }

  /** Toggles the timeline between the selected invoke's span and the whole run. */
  zoom() {
    const span = run.invokes[this.#selected]?.span ?? wholeSpan;
    this.#view = span === this.#view || lengthOf(span) === lengthOf(wholeSpan) ? wholeSpan : span;
    byId("zoom").setAttribute("aria-pressed", `${this.#view !== wholeSpan}`);
    this.#drawAxis();
    this.#layOut();
  }

  /** Closes every branch or, if any is closed, opens them all. */
  foldAll() {
    const branches =
      this.#closed.size > 0 ? [] : this.#rows.flatMap(({ invoke, isBranch }) => (isBranch ? [invoke] : []));
    // Collapsing to a single row is useless, so a lone root stays open if there is anything else to close.
    if (roots.length === 1 && branches.length > 1) branches.shift();
    this.#closed = new Set(branches);
    this.#layOut();
    const hiding =
      branches.length > 0 && ancestorsOf(this.#selected).findLast(({ invoke }) => this.#closed.has(invoke));
    if (hiding) this.go({ invoke: hiding.invoke });
    else this.list.show(this.list.active);
  }

  #layOut() {
    const stack: Omit<InvokeTreeRow, "isBranch">[] = [];
    const pushAll = (invokes: number[]) => {
      const sorted = sortedBy(invokes, this.#measure);
      for (let at = sorted.length; at > 0; at--) {
        stack.push({ invoke: sorted[at - 1] as number, position: at, siblings: sorted.length });
      }
    };
    this.#rows = [];
    pushAll(roots);
    for (let next = stack.pop(); next; next = stack.pop()) {
      const children = childrenOf(next.invoke);
      this.#rows.push({ ...next, isBranch: children.length > 0 });
      if (!this.#closed.has(next.invoke)) pushAll(children);
    }
    byId("fold-all").textContent = this.#closed.size > 0 ? "Expand all" : "Collapse all";
    const active = this.#rows.findIndex(({ invoke }) => invoke === this.#selected);
    this.list.reset(this.#rows.length, active);
  }

  #drawAxis() {
    byId("axis").replaceChildren(...ticks(this.#view, byId("axis").clientWidth));
  }

  #draw({ invoke: index, position, siblings, isBranch }: InvokeTreeRow): HTMLElement {
    const invoke = invokeAt(index);
    const { depth, span, totalUsage } = invoke;
    const errors = (this.#closed.has(index) ? subtreeErrorCounts : ownErrorCounts)[index] as ErrorCounts;
    const lead = h(
      "span",
      "lead",
      h("span", "caret", isBranch && icon("caret")),
      outcomeIcon(invoke),
      depth - 1 > MAX_INDENT && h("span", { class: "depth", title: `Depth ${depth}` }, formatCount(depth)),
      programBadge(invoke),
      nameOf(invoke),
      ...errorCounts(errors),
    );
    lead.style.setProperty("--indent", `${Math.min(depth - 1, MAX_INDENT)}`);
    return h(
      "div",
      {
        class: "row columns",
        role: "treeitem",
        "aria-level": depth,
        "aria-posinset": position,
        "aria-setsize": siblings,
        "aria-expanded": isBranch ? `${!this.#closed.has(index)}` : undefined,
      },
      lead,
      h("span", "track", bar(invoke, this.#view)),
      h("span", "figure time", span ? duration(lengthOf(span)) : "–"),
      h("span", "figure tokens", totalTokens(tokensOf(totalUsage), totalUsage)),
      h("span", "figure cost", totalCost(totalUsage)),
    );
  }

  #choose(invoke: number, click?: MouseEvent) {
    const target = click?.target as Element | undefined;
    const box = target?.closest(".track")?.getBoundingClientRect();
    const turn = box && click && turnAt(invokeAt(invoke), this.#view, (click.clientX - box.left) / box.width);
    this.go({ invoke, turn }, click);
    if (target?.closest(".lead > .caret")) this.#toggle(invoke);
  }

  #toggle(invoke: number) {
    if (!this.#closed.delete(invoke) && childrenOf(invoke).length > 0) this.#closed.add(invoke);
    this.#layOut();
  }

  #onKey(event: KeyboardEvent) {
    const row = this.#rows[this.list.active];
    if (!row || event.altKey || event.metaKey || !["ArrowLeft", "ArrowRight", " "].includes(event.key)) return;
    event.preventDefault();
    const open = row.isBranch && !this.#closed.has(row.invoke);
    const above = invokeAt(row.invoke).parent;
    if (event.key === " " || open === (event.key === "ArrowLeft")) this.#toggle(row.invoke);
    else if (open) this.list.moveTo(this.list.active + 1);
    else if (above) this.go({ invoke: above.invoke });
  }
}
