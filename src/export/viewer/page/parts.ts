import type { Fold, Part } from "../page-data.js";
import { batches } from "./batches.js";
import { blockView, type Sought } from "./block.js";
import { h, icon } from "./dom.js";
import { marked } from "./paint.js";

export const placeIn = (fold: Fold, { block }: Sought) => (block ? fold.blocks.indexOf(block) : -1);

/** Its blocks are drawn when it is first opened. */
export function foldView(fold: Fold, sought: Sought): HTMLElement {
  const summary = h(
    "summary",
    "",
    icon("caret"),
    h("span", "title", fold.label),
    h("span", "gist", ...marked(fold.summary ?? "", sought.pattern)),
    h("span", "note", fold.note),
  );
  const view = h("details", `fold${fold.failed ? " failed" : ""}`, summary);
  const fill = () => {
    if (!view.open || view.children.length > 1) return;
    view.append(batches(fold.blocks, 20, placeIn(fold, sought), (block) => blockView(block, sought)));
  };
  view.open = placeIn(fold, sought) >= 0;
  view.addEventListener("toggle", fill);
  fill();
  return view;
}

export const partViews = (parts: Part[], sought: Sought) =>
  parts.map((part) => (part.kind === "fold" ? foldView(part, sought) : blockView(part, sought)));
