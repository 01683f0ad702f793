import type { JournalLine } from "../../journal/storage/lines.js";
import type { ChildPosition, WorkflowLogEntry } from "../messages.js";

/** A key that is the same for all children of one turn of one invoke. */
const siblingKeyOf = (place: ChildPosition) => place.flat().slice(0, -1).join();
const turnOf = (place: ChildPosition) => place[0]?.[0] ?? 0;
const orderOf = (place: ChildPosition) => place.at(-1)?.[1] ?? 0;

/**
 * Keeps a replay from starting a child twice. A plain function may return something else on replay, which changes a
 * child's inputs and so its id. Starting that child would redo the original's work, tool calls included.
 */
export class ChildReplayGuard {
  /** Whether the invoke has started any sub-invoke, as a workflow or in its own process. */
  hasChildren = false;
  /** Set once a replayed turn is allowed to start a child that it did not start originally. */
  #allowsNewChildren = false;
  /** The ids of earlier children that the replay has not requested again, by sibling key and then by order. */
  readonly #unclaimed = new Map<string, Map<number, string>>();
  readonly #positions = new Map<string, ChildPosition>();
  /** The approvals answered since the last journal lines, which the replay has not yet requested again. */
  readonly #unusedAnswers = new Set<string>();

  /** `isPast` says whether the journal has a later turn of the workflow's root invoke. */
  constructor(private readonly isPast: (turn: number) => boolean) {}

  /** Call this with each log entry in order, and the entry's journal lines if it has any. */
  read(entry: WorkflowLogEntry, lines: readonly string[]): void {
    // Lines after an answer mean that its call went ahead. A replay takes that call from the journal without asking.
    if ("lines" in entry) this.#unusedAnswers.clear();
    if ("answered" in entry) this.#unusedAnswers.add(entry.answered);
    // Parsing only these lines avoids a second full parse of a long journal.
    for (const text of lines) if (/"type":"(invoke|fork)"/.test(text)) this.#readLine(JSON.parse(text));
    if (!("started" in entry) || !entry.place) return;
    const { started, place } = entry;
    const siblings = this.#unclaimed.get(siblingKeyOf(place)) ?? new Map<number, string>();
    // Release 0.1.0 could start a second child in the place of a first, and went on with the second.
    this.#unclaimed.set(siblingKeyOf(place), siblings.set(orderOf(place), started));
    this.#positions.set(started, place);
    this.hasChildren = true;
  }

  #readLine(line: JournalLine): void {
    if (line.type === "invoke" && line.parent) this.hasChildren = true;
    if (line.type !== "fork" || line.settled !== undefined) return;
    // A fork discarded the replies that started these children, so the new replies must not reuse them.
    for (const [id, place] of this.#positions) if (turnOf(place) >= line.turn) this.claim(id);
  }

  /**
   * Whether the log has an answer that this replay has not claimed, as when the call now has another argument. The
   * invoke must not be suspended then: each replay would change the argument again, so no answer would ever apply.
   */
  get hasUnusedAnswers(): boolean {
    return this.#unusedAnswers.size > 0;
  }

  /** Records that the replay requested this child or approval again. */
  claim(id: string): void {
    this.#unusedAnswers.delete(id);
    const place = this.#positions.get(id);
    const siblings = place && this.#unclaimed.get(siblingKeyOf(place));
    if (place && siblings?.get(orderOf(place)) === id) siblings.delete(orderOf(place));
  }

  /**
   * Whether a new child must not start yet: an earlier sibling is unclaimed, or the child's turn is past. Unless the
   * replay diverged, such a child was still queued when that turn ended, and will be cancelled again.
   */
  holdsBack(place: ChildPosition): boolean {
    if (!this.#allowsNewChildren && this.isPast(turnOf(place))) return true;
    return Boolean(this.#unclaimed.get(siblingKeyOf(place))?.size);
  }

  /**
   * Pairs new children with unclaimed earlier siblings: first those at the same position, and then the rest in order.
   * Returns a map from each new id to the earlier id.
   */
  pair(children: ReadonlyMap<string, ChildPosition>): Map<string, string> {
    const pairs = new Map<string, string>();
    for (const samePosition of [true, false]) {
      for (const [id, place] of children) {
        const siblings = this.#unclaimed.get(siblingKeyOf(place));
        const earlier = samePosition ? siblings?.get(orderOf(place)) : siblings?.values().next().value;
        if (earlier === undefined || pairs.has(id)) continue;
        pairs.set(id, earlier);
        this.claim(earlier);
      }
    }
    return pairs;
  }

  allowNewChildren(): void {
    this.#allowsNewChildren = true;
  }
}
