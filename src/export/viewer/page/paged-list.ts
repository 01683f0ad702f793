import { formatCount } from "../../../values/text.js";
import { button, h } from "./dom.js";

/** Draws `size` items, including the one at index `around`, and buttons that draw more on either side. */
export function pagedList<T>(items: T[], size: number, around: number, draw: (item: T, index: number) => HTMLElement) {
  let from = around < size ? 0 : around - 1;
  let to = from;
  const drawn = (start: number, end: number) => items.slice(start, end).map((item, at) => draw(item, start + at));

  const earlier = button("more", () => {
    const added = drawn(Math.max(0, from - size), from);
    from -= added.length;
    earlier.after(...added);
    updateButtons(earlier, added);
  });
  const showLater = () => {
    const added = drawn(to, to + size);
    to += added.length;
    later.before(...added);
    updateButtons(later, added);
  };
  const later = button("more later", showLater);

  function updateButtons(pressed: HTMLElement, [first]: HTMLElement[]) {
    // Move keyboard focus to the first new item, because the button may be hidden next.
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
