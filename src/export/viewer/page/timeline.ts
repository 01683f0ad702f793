import { duration } from "../format.js";
import type { PageInvoke, TimeSpan } from "../page-data.js";
import { h, svg } from "./dom.js";
import { invokeAt, lengthOf } from "./run.js";

const WIDTH = 1000;
/** The narrowest stroke, so that a very short span is still visible. */
const MIN_WIDTH = 7;
const TICK_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((seconds) => seconds * 1000))
  .concat([1, 2, 4, 8, 12, 24].map((hours) => hours * 3_600_000));

/** One path for any number of spans, with those that touch joined. */
function strokes(name: string, spans: TimeSpan[], view: TimeSpan, y = 12) {
  const x = (time: number) => ((time - view[0]) / (lengthOf(view) || 1)) * WIDTH;
  const joined: TimeSpan[] = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    if (end < view[0] || start > view[1]) continue;
    const from = Math.min(Math.max(0, x(start)), WIDTH - MIN_WIDTH);
    const to = Math.min(WIDTH, Math.max(x(end), from + MIN_WIDTH));
    const last = joined.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else joined.push([from, to]);
  }
  const d = joined.map(([from, to]) => `M${from.toFixed(1)} ${y}H${to.toFixed(1)}`).join("");
  return d !== "" && svg("path", { class: name, d });
}

/** Draws an invoke's timeline bar. Later strokes cover earlier ones. */
export function bar({ span, turns, outcome, inTrial }: PageInvoke, view: TimeSpan) {
  const work = (kind: "model" | "code" | "tool") => turns.flatMap((turn) => turn.work[kind]);
  const waits = turns.flatMap(({ children }) => children.map((child) => invokeAt(child).span));
  const errors = turns.filter(({ failed }) => failed).map((turn) => turn.span);
  const hasFailed = outcome === "failed" || outcome === "throw";
  const known = (spans: (TimeSpan | undefined)[]) => spans.filter((each) => each !== undefined);
  const endsOf = (spans: (TimeSpan | undefined)[]) => known(spans).map(([, end]): TimeSpan => [end, end]);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 24`, preserveAspectRatio: "none", "aria-hidden": "true" },
    strokes("life", known([span]), view),
    strokes("code", work("code"), view),
    strokes("wait", known(waits), view),
    strokes("model", work("model"), view),
    strokes("tool", work("tool"), view),
    !inTrial && strokes("fault minor", endsOf(errors), view),
    !inTrial && hasFailed && strokes("fault", endsOf([span]), view),
  );
}

/** The turn that was under way at a fraction of the timeline's width. */
export function turnAt({ turns }: PageInvoke, view: TimeSpan, fraction: number): number | undefined {
  const time = view[0] + fraction * lengthOf(view);
  const index = turns.findLastIndex(({ span }) => span !== undefined && span[0] <= time);
  return index < 0 ? undefined : index;
}

/** Labels at round times, counted from the start of the view. */
export function ticks(view: TimeSpan, pixels: number): HTMLElement[] {
  const length = lengthOf(view);
  const minStep = length / Math.max(1, pixels / 50);
  const step = TICK_STEPS.find((each) => each >= minStep) ?? Math.ceil(minStep / 86_400_000) * 86_400_000;
  const count = length === 0 ? 0 : Math.floor((length * (1 - 40 / Math.max(40, pixels))) / step) + 1;
  return Array.from({ length: count }, (_, at) => {
    const label = duration(at * step).replace(/\.?0+ s$| 0[sm]$/, (end) => (/^ /.test(end) ? "" : " s"));
    const tick = h("span", "tick", at === 0 ? "0" : label);
    tick.style.left = `${((at * step) / length) * 100}%`;
    return tick;
  });
}
