import { byId, clamp } from "./dom.js";
import { invokeHead, turnView } from "./invoke-view.js";
import { pagedList } from "./paged-list.js";
import { invokeAt, type TracePosition } from "./run.js";

const TURNS_AT_ONCE = 12;

/** The pane that shows one invoke. */
export class DetailPane {
  readonly element = byId("detail");
  #position: TracePosition = { invoke: 0 };
  /** The pane's `scrollTop` when `#position` was shown. */
  #shownAt = 0;
  readonly #nearEnd = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) (target as HTMLElement).click();
    },
    { root: this.element, rootMargin: "600px" },
  );

  show(position: TracePosition, pattern: RegExp | undefined) {
    const { element } = this;
    const viewTarget = { ...position, pattern };
    const hadFocus = element.contains(document.activeElement);
    const turns = pagedList(invokeAt(position.invoke).turns, TURNS_AT_ONCE, position.turn ?? 0, (turn, index) =>
      turnView(turn, index, viewTarget),
    );
    element.replaceChildren(invokeHead(position.invoke, viewTarget), turns);
    element.classList.toggle("in-trial", invokeAt(position.invoke).inTrial === true);
    this.#nearEnd.disconnect();
    this.#nearEnd.observe(turns.lastElementChild as Element);

    const turn = turns.querySelector<HTMLElement>(`[data-turn="${position.turn}"]`);
    const block = element.querySelector<HTMLElement>(".sought");
    const topOf = (target: Element) => target.getBoundingClientRect().top - element.getBoundingClientRect().top;
    turn?.classList.add("current");
    element.scrollTop = 0;
    if (turn) element.scrollTop = topOf(turn);
    // The start of the turn stays in sight if the block fits on the same screen.
    const target = block?.querySelector("mark.active") ?? block;
    if (target && topOf(target) > element.clientHeight - 100) {
      element.scrollTop += topOf(target) - element.clientHeight / 2;
    }
    [this.#position, this.#shownAt] = [position, element.scrollTop];
    if (hadFocus) this.focus();
  }

  focus() {
    const { element } = this;
    const target =
      element.querySelector<HTMLElement>(".block.sought, .sought > summary") ??
      element.querySelector<HTMLElement>(".current");
    (target ?? element).focus({ preventScroll: true });
  }

  /** The position `turns` turns after the one being read. The invoke's header comes before its first turn. */
  positionAfter(turns: number): TracePosition {
    const { invoke } = this.#position;
    const turn = clamp(this.#turnInSight() + turns, -1, invokeAt(invoke).turns.length - 1);
    return turn < 0 ? { invoke } : { invoke, turn };
  }

  #turnInSight(): number {
    if (this.element.scrollTop === this.#shownAt) return this.#position.turn ?? -1;
    const { top } = this.element.getBoundingClientRect();
    const begun = [...this.element.querySelectorAll<HTMLElement>(".turn")].findLast(
      (turn) => turn.getBoundingClientRect().top <= top + 1,
    );
    return Number(begun?.dataset.turn ?? -1);
  }
}
