import { byId } from "./dom.js";

/** A figure to sort by, which is undefined if it is unknown. */
export type Measure<Item> = (item: Item) => number | undefined;

/** Largest first, and unknown last. With no measure the order stays. */
export const sortedBy = <Item>(items: Item[], measure: Measure<Item> | undefined): Item[] =>
  measure ? items.toSorted((a, b) => (measure(b) ?? -1) - (measure(a) ?? -1)) : items;

/** Sets up the buttons that head a list's columns, by their ids. A second press restores the first order. */
export function setUpSorting<Item>(measures: Record<string, Measure<Item>>, sort: (by?: Measure<Item>) => void) {
  let chosen: string | undefined;
  for (const id of Object.keys(measures)) {
    byId(id).addEventListener("click", () => {
      chosen = chosen === id ? undefined : id;
      for (const each of Object.keys(measures)) byId(each).setAttribute("aria-pressed", `${each === chosen}`);
      sort(measures[chosen ?? ""]);
    });
  }
}
