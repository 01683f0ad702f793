import { sliceText } from "../../../values/text.js";
import { plural } from "../format.js";
import type { Fold, PagePart, TextBlock } from "../page-data.js";
import { button, h, icon } from "./dom.js";
import { marked, paintLines, runsOf } from "./highlight.js";
import { messageFinder, placesOfNew } from "./messages.js";
import { pagedList } from "./paged-list.js";
import { type TracePosition, textOf } from "./run.js";

/** How much of a text shows at first, and how much each press adds. */
const FIRST = { lines: 16, chars: 2000 };
const FIRST_CODE = { lines: 60, chars: 5000 };
const CHUNK = { lines: 2000, chars: 100_000 };
/** How many lines of code are shown above the line of an error, if it is too far down to show them all. */
const LINES_ABOVE_ERROR = 12;
const BLOCKS_AT_ONCE = 20;

/** Where the reader navigated to, and the search pattern to mark. */
export interface ViewTarget extends TracePosition {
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

const offsetOfLine = (text: string, line: number) => (line > 1 ? text.split("\n", line - 1).join("\n").length + 1 : 0);

/** The part of a text that shows at first: its start, or what surrounds a match or the line of an error. */
function firstRange(text: string, { kind, errorLine }: TextBlock, match: number | undefined): [number, number] {
  const size = kind === "code" ? FIRST_CODE : FIRST;
  const offset = Math.min(match ?? offsetOfLine(text, errorLine ?? 1), text.length);
  const end = chunkEnd(text, 0, size);
  if (offset + 80 <= end || end === text.length) return [0, end];
  if (match === undefined && errorLine) {
    return [
      Math.max(offsetOfLine(text, errorLine - LINES_ABOVE_ERROR), offset - size.chars),
      chunkEnd(text, offset, FIRST),
    ];
  }
  const near = Math.max(0, offset - 200);
  const lineStart = text.indexOf("\n", near) + 1;
  const start = lineStart > 0 && lineStart <= offset ? lineStart : near;
  return [offset > size.chars ? start : 0, chunkEnd(text, offset, size)];
}

/** A labelled text. A long one is shown in part, and grows on request. */
function blockView(block: TextBlock, target: ViewTarget, label = block.label): HTMLElement {
  if (block.kind === "image") return imageView(block);
  const text = textOf(block).replace(/\n$/, "");
  const isTarget = target.part === block;
  const match = isTarget ? target.offset : undefined;
  let [from, to] = firstRange(text, block, match);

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
    h("div", "label", label),
    h("div", "box", copyButton(textOf(block)), earlier, body, later),
  );

  function draw() {
    const numbered = block.kind === "code";
    const marking = { pattern: target.pattern, activeAt: match === undefined ? undefined : match - from };
    const lines = paintLines(runsOf(sliceText(text, from, to), block.grammar), marking, numbered);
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

export const indexIn = (fold: Fold, { part }: ViewTarget) => fold.blocks.indexOf(part as TextBlock);

/** All the messages of a model call, in order, with the first new one among those that are drawn. */
function messageList(fold: Fold, target: ViewTarget): HTMLElement {
  const { places, count } = placesOfNew(fold);
  const messageAt = messageFinder(target.invoke, fold);
  const around = places[Math.max(0, indexIn(fold, target))] ?? 0;
  return pagedList(Array.from({ length: count }), BLOCKS_AT_ONCE, around, (_, place) => {
    const block = messageAt(place);
    const isNew = places.length < count && fold.blocks.includes(block);
    return blockView(block, target, `${place + 1}. ${block.label}${isNew ? " · new" : ""}`);
  });
}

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
  const classes = ["fold", fold.failed && "failed", fold.messages && "prompt", target.part === fold && "sought"];
  const view = h("details", classes.filter(Boolean).join(" "), summary);
  const fill = () => {
    if (!view.open || view.children.length > 1) return;
    const draw = (block: TextBlock) => blockView(block, target);
    view.append(
      fold.messages ? messageList(fold, target) : pagedList(fold.blocks, BLOCKS_AT_ONCE, indexIn(fold, target), draw),
    );
  };
  view.open = target.part === fold || indexIn(fold, target) >= 0;
  view.addEventListener("toggle", fill);
  fill();
  return view;
}

export const partViews = (parts: PagePart[], target: ViewTarget) =>
  parts.map((part) => (part.kind === "fold" ? foldView(part, target) : blockView(part, target)));
