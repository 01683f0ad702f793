import { sliceText } from "../../../values/text.js";
import { plural } from "../format.js";
import type { Fold, PagePart, TextBlock } from "../page-data.js";
import { button, h, icon } from "./dom.js";
import { marked, paintLines, runsOf } from "./highlight.js";
import { pagedList } from "./paged-list.js";
import { type TracePosition, textOf } from "./run.js";

/** How much of a text shows at first, and how much each press adds. */
const FIRST = { lines: 16, chars: 2000 };
const FIRST_CODE = { lines: 60, chars: 5000 };
const CHUNK = { lines: 2000, chars: 100_000 };

/** The block and offset that the reader navigated to, and the search pattern to mark. */
export interface ViewTarget extends Pick<TracePosition, "block" | "offset"> {
  pattern?: RegExp;
}

/** The end of the chunk that starts at `from`. A short remainder is included, since it is not worth a button. */
function chunkEnd(text: string, from: number, { lines, chars }: typeof CHUNK): number {
  const chunkLength = (times: number) =>
    text
      .slice(from, from + chars * times)
      .split("\n", lines * times)
      .join("\n").length;
  return from + chunkLength(1.5) === text.length ? text.length : from + chunkLength(1);
}

function copyButton(text: string) {
  const say = (word: string) => {
    copy.dataset.said = word;
    setTimeout(() => delete copy.dataset.said, 1500);
  };
  const write = async () => navigator.clipboard.writeText(text);
  const copy = button(
    { class: "copy", title: "Copy", "aria-label": "Copy" },
    () => write().then(say.bind(null, "Copied"), say.bind(null, "Not allowed")),
    icon("copy"),
  );
  return copy;
}

function imageView(block: TextBlock): HTMLElement {
  return h(
    "div",
    "block",
    h("div", "label", block.label),
    h("img", { src: textOf(block), alt: "An image from the run" }),
  );
}

/** A labelled text. A long one shows its start, or the part around a match, and grows on request. */
function blockView(block: TextBlock, target: ViewTarget): HTMLElement {
  if (block.kind === "image") return imageView(block);
  const text = textOf(block).replace(/\n$/, "");
  const first = block.kind === "code" ? FIRST_CODE : FIRST;
  const isTarget = target.block === block;
  const offset = isTarget ? Math.min(target.offset ?? 0, text.length) : 0;
  let [from, to] = [0, chunkEnd(text, 0, first)];
  if (offset + 80 > to && to < text.length) {
    const near = Math.max(0, offset - 200);
    const lineStart = text.indexOf("\n", near) + 1;
    if (offset > first.chars) from = lineStart > 0 && lineStart <= offset ? lineStart : near;
    to = chunkEnd(text, offset, first);
  }

  const body = h("pre", "text");
  const grow = (change: () => void) => () => {
    change();
    draw();
    if ((document.activeElement as HTMLElement).hidden) view.focus({ preventScroll: true });
  };
  const earlier = button(
    "more",
    grow(() => {
      from = Math.max(0, from - CHUNK.chars);
    }),
  );
  const later = button(
    "more",
    grow(() => {
      to = chunkEnd(text, to, CHUNK);
    }),
  );
  const view = h(
    "div",
    { class: `block ${block.kind}${isTarget ? " sought" : ""}`, tabindex: -1 },
    h("div", "label", block.label),
    h("div", "box", copyButton(textOf(block)), earlier, body, later),
  );

  function draw() {
    const numbered = block.kind === "code";
    const lines = paintLines(runsOf(sliceText(text, from, to), block.grammar), target.pattern, numbered);
    let number = numbered ? text.slice(0, from).split("\n").length - 1 : 0;
    body.replaceChildren();
    for (const nodes of lines) {
      const about = { class: `line${++number === block.errorLine ? " stopped" : ""}`, "data-line": number };
      const line = body.appendChild(h("div", numbered ? about : ""));
      for (const node of nodes) line.append(node);
    }
    earlier.hidden = from === 0;
    earlier.textContent = `Show earlier (${plural(from, "character")})`;
    later.hidden = to === text.length;
    later.textContent = `Show more (${plural(text.length - to, "character")})`;
  }
  draw();
  return view;
}

export const indexIn = (fold: Fold, { block }: ViewTarget) => (block ? fold.blocks.indexOf(block) : -1);

/** Draws a fold. Its blocks are drawn only when it is first opened. */
export function foldView(fold: Fold, target: ViewTarget): HTMLElement {
  const summary = h(
    "summary",
    "",
    icon("caret"),
    h("span", "title", fold.label),
    h("span", "gist", ...marked(fold.summary ?? "", target.pattern)),
    h("span", "note", fold.note),
  );
  const view = h("details", `fold${fold.failed ? " failed" : ""}`, summary);
  const fill = () => {
    if (!view.open || view.children.length > 1) return;
    view.append(pagedList(fold.blocks, 20, indexIn(fold, target), (block) => blockView(block, target)));
  };
  view.open = indexIn(fold, target) >= 0;
  view.addEventListener("toggle", fill);
  fill();
  return view;
}

export const partViews = (parts: PagePart[], target: ViewTarget) =>
  parts.map((part) => (part.kind === "fold" ? foldView(part, target) : blockView(part, target)));
