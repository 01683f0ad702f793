import { sliceText } from "../../../values/text.js";
import { plural } from "../format.js";
import type { Block } from "../page-data.js";
import { button, h, icon } from "./dom.js";
import { runsOf } from "./highlight.js";
import { paintLines } from "./paint.js";
import { type Place, textOf } from "./run.js";

/** How much of a text shows at first, and how much each press adds. */
const FIRST = { lines: 16, chars: 2000 };
const FIRST_CODE = { lines: 60, chars: 5000 };
const STEP = { lines: 2000, chars: 100_000 };

/** What the reader came for. */
export interface Sought extends Pick<Place, "block" | "offset"> {
  pattern?: RegExp;
}

/** Where a stretch that begins at `from` ends. A short remainder is not worth a button, so it is taken in. */
function reach(text: string, from: number, { lines, chars }: typeof STEP): number {
  const stretch = (times: number) =>
    text
      .slice(from, from + chars * times)
      .split("\n", lines * times)
      .join("\n").length;
  return from + stretch(1.5) === text.length ? text.length : from + stretch(1);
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

function imageView(block: Block): HTMLElement {
  return h(
    "div",
    "block",
    h("div", "label", block.label),
    h("img", { src: textOf(block), alt: "An image from the run" }),
  );
}

/** A labelled text. A long one shows its start, or the part around a match, and grows on request. */
export function blockView(block: Block, sought: Sought): HTMLElement {
  if (block.kind === "image") return imageView(block);
  const text = textOf(block).replace(/\n$/, "");
  const first = block.kind === "code" ? FIRST_CODE : FIRST;
  const wanted = sought.block === block;
  const offset = wanted ? Math.min(sought.offset ?? 0, text.length) : 0;
  let [from, to] = [0, reach(text, 0, first)];
  if (offset + 80 > to && to < text.length) {
    const near = Math.max(0, offset - 200);
    const lineStart = text.indexOf("\n", near) + 1;
    if (offset > first.chars) from = lineStart > 0 && lineStart <= offset ? lineStart : near;
    to = reach(text, offset, first);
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
      from = Math.max(0, from - STEP.chars);
    }),
  );
  const later = button(
    "more",
    grow(() => {
      to = reach(text, to, STEP);
    }),
  );
  const view = h(
    "div",
    { class: `block ${block.kind}${wanted ? " sought" : ""}`, tabindex: -1 },
    h("div", "label", block.label),
    h("div", "box", copyButton(textOf(block)), earlier, body, later),
  );

  function draw() {
    const numbered = block.kind === "code";
    const lines = paintLines(runsOf(sliceText(text, from, to), block.grammar), sought.pattern, numbered);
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
