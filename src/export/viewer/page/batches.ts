import { formatCount } from "../../../values/text.js";
import { button, h } from "./dom.js";

/** Draws `size` of the items, with the one at `around` among them, and buttons that draw more on either side. */
export function batches<T>(items: T[], size: number, around: number, draw: (item: T, index: number) => HTMLElement) {
  let from = around < size ? 0 : around - 1;
  let to = from;
  const drawn = (start: number, end: number) => items.slice(start, end).map((item, at) => draw(item, start + at));

  const earlier = button("more", () => {
    const added = drawn(Math.max(0, from - size), from);
    from -= added.length;
    earlier.after(...added);
    settle(earlier, added);
  });
  const showLater = () => {
    const added = drawn(to, to + size);
    to += added.length;
    later.before(...added);
    settle(later, added);
  };
  const later = button("more later", showLater);

  function settle(pressed: HTMLElement, [first]: HTMLElement[]) {
    // Keyboard users go on from the first new item, and not from a button that may vanish.
    if (document.activeElement === pressed && first) {
      if (first.tabIndex < 0) first.tabIndex = -1;
      first.focus({ preventScroll: true });
    }
    earlier.hidden = from === 0;
    earlier.textContent = `Show earlier (${formatCount(from)})`;
    later.hidden = to === items.length;
    later.textContent = `Show more (${formatCount(items.length - to)})`;
  }

  const view = h("div", "batches", earlier, later);
  showLater();
  return view;
}
