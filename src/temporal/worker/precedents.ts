import type { JournalLine } from "../../journal/storage/lines.js";
import type { Entry, Place } from "../messages.js";

/** The same for all children of one turn of one invoke. */
const broodOf = (place: Place) => place.flat().slice(0, -1).join();
const turnOf = (place: Place) => place[0]?.[0] ?? 0;
const orderOf = (place: Place) => place.at(-1)?.[1] ?? 0;

/**
 * What an invoke had asked for before it was repeated. A plain function may give something else the second time, and
 * a child with other inputs would then do again what the first one did, tool calls included.
 */
export class Precedents {
  /** Whether the invoke has started any sub-invoke, as a workflow or beside itself. */
  hasChildren = false;
  /** Set once a past turn may start a child that it did not start the first time. */
  #waived = false;
  /** The ids of the children that were started before and have not been asked for again, by brood and by order. */
  readonly #owed = new Map<string, Map<number, string>>();
  readonly #places = new Map<string, Place>();
  /** The latest answers, until their questions are asked again. */
  readonly #unheeded = new Set<string>();

  /** `isPast` says whether the journal goes on after a turn of the workflow's own invoke. */
  constructor(private readonly isPast: (turn: number) => boolean) {}

  /** Takes the log's entries in order, each with its journal lines if it has any. */
  read(entry: Entry, lines: readonly string[]): void {
    // A call that has gone on since its answer is served from the journal, and not asked about.
    if ("lines" in entry) this.#unheeded.clear();
    if ("answered" in entry) this.#unheeded.add(entry.answered);
    // Parsing only these spares a second pass over all of a long journal.
    for (const text of lines) if (/"type":"(invoke|fork)"/.test(text)) this.#readLine(JSON.parse(text));
    if (!("started" in entry) || !entry.place) return;
    const { started, place } = entry;
    const siblings = this.#owed.get(broodOf(place)) ?? new Map<number, string>();
    // Release 0.1.0 could start a second child in the place of a first, and went on with the second.
    this.#owed.set(broodOf(place), siblings.set(orderOf(place), started));
    this.#places.set(started, place);
    this.hasChildren = true;
  }

  #readLine(line: JournalLine): void {
    if (line.type === "invoke" && line.parent) this.hasChildren = true;
    if (line.type !== "fork" || line.settled !== undefined) return;
    // The replies that started these were discarded, so they stand for nothing that the new code asks for.
    for (const [id, place] of this.#places) if (turnOf(place) >= line.turn) this.reach(id);
  }

  /** Whether an answer went unused because its call now has another argument, as it would on each further repeat. */
  get hasUnusedAnswers(): boolean {
    return this.#unheeded.size > 0;
  }

  reach(id: string): void {
    this.#unheeded.delete(id);
    const place = this.#places.get(id);
    const siblings = place && this.#owed.get(broodOf(place));
    if (place && siblings?.get(orderOf(place)) === id) siblings.delete(orderOf(place));
  }

  /** A new child of a past turn was still waiting to start when that ended, and will be cancelled again. */
  holdsBack(place: Place): boolean {
    return (!this.#waived && this.isPast(turnOf(place))) || Boolean(this.#owed.get(broodOf(place))?.size);
  }

  /**
   * Pairs new children with earlier ones of their turn that nothing has asked for again: first those at the same
   * position, and then the rest in order. Gives the earlier id by the new id.
   */
  pair(children: ReadonlyMap<string, Place>): Map<string, string> {
    const pairs = new Map<string, string>();
    for (const samePosition of [true, false]) {
      for (const [id, place] of children) {
        const siblings = this.#owed.get(broodOf(place));
        const earlier = samePosition ? siblings?.get(orderOf(place)) : siblings?.values().next().value;
        if (earlier === undefined || pairs.has(id)) continue;
        pairs.set(id, earlier);
        this.reach(earlier);
      }
    }
    return pairs;
  }

  waive(): void {
    this.#waived = true;
  }
}
