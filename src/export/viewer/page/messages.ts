// The messages of a model call. Its fold holds only the new ones, and refers to the call before it for the rest.
import type { Fold, TextBlock } from "../page-data.js";
import { partsByInvoke } from "./run.js";

type Piece = NonNullable<Fold["messages"]>[number];

const sizeOf = (piece: Piece) => (typeof piece === "number" ? 1 : piece[1] - piece[0]);

/** The place of each new message among all the messages. */
export function placesOfNew({ messages = [] }: Fold): { places: number[]; count: number } {
  const places: number[] = [];
  let count = 0;
  for (const piece of messages) {
    if (typeof piece === "number") places.push(count);
    count += sizeOf(piece);
  }
  return { places, count };
}

/** A function that finds the message at a place of the fold's call. */
export function messageFinder(invoke: number, fold: Fold): (place: number) => TextBlock {
  const calls = (partsByInvoke[invoke] ?? []).flatMap(({ part }) =>
    part.kind === "fold" && part.messages ? [part] : [],
  );
  const latestFirst = calls.slice(0, calls.indexOf(fold) + 1).reverse();
  return (wanted) => {
    let place = wanted;
    for (const { messages = [], blocks } of latestFirst) {
      const piece = messages.find((each) => {
        if (place < sizeOf(each)) return true;
        place -= sizeOf(each);
        return false;
      }) as Piece;
      if (typeof piece === "number") return blocks[piece] as TextBlock;
      place += piece[0];
    }
    throw new Error("The first call refers to an earlier one.");
  };
}
