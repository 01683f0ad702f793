import { batches } from "./batches.js";
import { byId, clamp } from "./dom.js";
import { invokeHead, turnView } from "./invoke-view.js";
import { invokeAt, type Place } from "./run.js";

const TURNS_AT_ONCE = 12;

/** The pane that shows one invoke. */
export class Detail {
  readonly element = byId("detail");
  #place: Place = { invoke: 0 };
  /** Where the pane was scrolled to when `#place` was shown. */
  #shownAt = 0;
  readonly #nearEnd = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) (target as HTMLElement).click();
    },
    { root: this.element, rootMargin: "600px" },
  );

  show(place: Place, pattern: RegExp | undefined) {
    const { element } = this;
    const sought = { ...place, pattern };
    const hadFocus = element.contains(document.activeElement);
    const turns = batches(invokeAt(place.invoke).turns, TURNS_AT_ONCE, place.turn ?? 0, (turn, index) =>
      turnView(turn, index, sought),
    );
    element.replaceChildren(invokeHead(place.invoke, sought), turns);
    this.#nearEnd.disconnect();
    this.#nearEnd.observe(turns.lastElementChild as Element);

    const turn = turns.querySelector<HTMLElement>(`[data-turn="${place.turn}"]`);
    const block = element.querySelector<HTMLElement>(".sought");
    const topOf = (target: Element) => target.getBoundingClientRect().top - element.getBoundingClientRect().top;
    turn?.classList.add("current");
    element.scrollTop = 0;
    if (turn) element.scrollTop = topOf(turn);
    // The start of the turn stays in sight if the block fits on the same screen.
    const target = block?.querySelector(".text mark") ?? block;
    if (target && topOf(target) > element.clientHeight - 100) {
      element.scrollTop += topOf(target) - element.clientHeight / 2;
    }
    [this.#place, this.#shownAt] = [place, element.scrollTop];
    if (hadFocus) this.focus();
  }

  focus() {
    const { element } = this;
    const target = element.querySelector<HTMLElement>(".sought") ?? element.querySelector<HTMLElement>(".current");
    (target ?? element).focus({ preventScroll: true });
  }

  /** The place some turns on from the one that is being read. Before the first turn comes the invoke's head. */
  placeAfter(turns: number): Place {
    const { invoke } = this.#place;
    const turn = clamp(this.#turnInSight() + turns, -1, invokeAt(invoke).turns.length - 1);
    return turn < 0 ? { invoke } : { invoke, turn };
  }

  #turnInSight(): number {
    if (this.element.scrollTop === this.#shownAt) return this.#place.turn ?? -1;
    const { top } = this.element.getBoundingClientRect();
    const begun = [...this.element.querySelectorAll<HTMLElement>(".turn")].findLast(
      (turn) => turn.getBoundingClientRect().top <= top + 1,
    );
    return Number(begun?.dataset.turn ?? -1);
  }
}
