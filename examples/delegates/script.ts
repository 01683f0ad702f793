import type { Message } from "jaz-ts";

const lookUp = (parcel: string) => `
const shelved = ({ output }) => output.includes("Parcel ${parcel} went");
const entry = __history__.find(shelved) ?? earlierTurns.find(shelved);
desk.answer(entry.output.match(/shelf (\\w+)/)[1]);
print(desk.next());`;

/** Stands in for a model. Like one, it goes by the messages alone. */
export function nextReply(messages: readonly Message[]): string {
  const seen = messages.length > 2 ? (messages.at(-1)?.content ?? "") : "";
  const parcel = /where is parcel (P\d+)/.exec(seen)?.[1];
  if (parcel) return lookUp(parcel);
  if (seen.includes("The desk is closed")) return "return earlierTurns.length + __history__.length";
  // The context warning gives the code for a hand-over.
  return /^return await invoke.*\)/m.exec(seen)?.[0] ?? "print(desk.next())";
}
