import type { HookEvent, PromptEffects, PromptEvent } from "../../core/hook.js";
import { inputWindowOf, type Model } from "../../core/model.js";
import { plural } from "../../hooks/format.js";
import { quote } from "../quote.js";
import { reviveError } from "../stored-errors.js";
import { storeValue } from "../stored-values.js";
import type { Trace, TraceInvoke } from "../trace.js";
import { changeSince } from "../upgrade/same-opening.js";
import { divergence, Follower, hasResult, type Rules } from "./cursor.js";
import { difference, openingDifference, placeOf, textOf } from "./difference.js";
import { Invokes } from "./matching.js";
import { openingAsRecorded } from "./recorded-wording.js";
import type { Running } from "./running.js";
import { type PoolNumbers, Spending } from "./spending.js";
import { recordedModel } from "./stand-in.js";
import { warnOfUnmatched } from "./unmatched.js";

interface Setting {
  readonly rules: Rules;
  readonly pools: PoolNumbers;
  /** The ids of the roots that this process has run already. */
  readonly taken: Set<string>;
}

/** Finds the record of each invoke, and holds the invoke to it. */
export class Player {
  readonly #roots: Invokes;
  /** The recorded roots that this process has neither tried nor warned of. */
  readonly #neverRun: Set<TraceInvoke>;
  readonly #spending: Spending;
  readonly #followers = new WeakMap<Running, Follower>();

  constructor(
    private readonly trace: Trace,
    private readonly setting: Setting,
  ) {
    this.#roots = new Invokes(trace.roots.filter(({ id }) => !setting.taken.has(id)));
    this.#neverRun = new Set(trace.roots);
    this.#spending = new Spending(trace, setting.pools);
  }

  follower(running: Running): Follower {
    const follower = this.#followers.get(running) ?? new Follower(running, this.setting.rules);
    this.#followers.set(running, follower);
    return follower;
  }

  /** With no model chosen, the record's own stands in. */
  modelFor(running: Running): Model | undefined {
    const id = () => running.recorded?.turns[0]?.queries[0]?.model ?? this.trace.models[0]?.id;
    return this.trace.roots.length > 0 ? recordedModel(this.trace, id) : undefined;
  }

  #siblingsOf({ parent, parentTurn }: Running): Invokes | undefined {
    return parent ? this.follower(parent).turn(parentTurn)?.children : this.#roots;
  }

  /**
   * Finds the record of an invoke whose prompt is written. `overtaking` says that an invoke which was started before it
   * has not got this far.
   */
  reserve(running: Running, { messages: written }: PromptEvent, overtaking: boolean): PromptEffects | undefined {
    const { entered, order, prompted: now } = running;
    if (!now || this.setting.rules.foreign) return undefined;
    const identity = { key: entered.key, startedBy: entered.startedBy, opening: now.messages };
    const record = this.#siblingsOf(running)?.take(identity, { order: overtaking ? order : undefined, now });
    running.reserved = record;
    return record && openingAsRecorded(running, record, { written, now });
  }

  /** For an invoke that ended before its first query. */
  release(running: Running): void {
    if (running.reserved) this.#siblingsOf(running)?.putBack(running.reserved);
    running.reserved = undefined;
  }

  /** Has an invoke follow its record, if it has one. */
  async open(running: Running, overtaking: boolean): Promise<void> {
    const { parent, parentTurn, entered, opening = [], order, reserved, prompted: now } = running;
    running.reserved = undefined;
    const above = parent && this.follower(parent);
    const follower = this.follower(running);
    const siblings = this.#siblingsOf(running);
    const identity = { key: entered.key, startedBy: entered.startedBy, opening };
    const nearest = () => siblings?.nearest({ ...running, key: entered.key });
    const expected = above ? above.guards(parentTurn) : !this.setting.rules.resuming;
    const comparable = opening.length > 0 && !follower.rules.foreign ? now : undefined;
    let recorded = reserved ?? siblings?.take(identity, { order: overtaking ? order : undefined, now: comparable });
    // One whose result a hook supplied has no opening, and asks nothing of the record.
    if (!recorded && opening.length > 0) {
      const loose = follower.rules.foreign || (follower.lenient && expected);
      if (loose) recorded = siblings?.takeThis(nearest());
      if (!recorded && expected) await this.#unrecorded(running, nearest);
    }
    if (recorded) {
      Object.assign(running, { recorded, id: recorded.id });
      above?.turn(parentTurn)?.reached(recorded);
      if (!hasResult(recorded)) follower.doomedMs = above?.waitIn(parentTurn);
      follower.goesOn = above ? above.frees(parentTurn, recorded) : this.setting.rules.resuming && !hasResult(recorded);
      if (!above) this.setting.taken.add(recorded.id);
    }
    this.#spending.carry(running);
    const differs = recorded?.key !== undefined && textOf(recorded.opening) !== textOf(opening);
    if (recorded && differs && (!comparable || changeSince(recorded, comparable))) {
      follower.diverge(`the prompt has changed:${openingDifference(recorded, running)}`, { turn: 0 });
    }
    follower.rewind(0);
  }

  async #unrecorded(running: Running, nearest: () => TraceInvoke | undefined): Promise<void> {
    const { parent, parentTurn, entered, order } = running;
    const { rules } = this.setting;
    const unlike = () => {
      const near = nearest();
      if (near?.opening.length) return `. The nearest:${openingDifference(near, running)}`;
      return entered.key === undefined ? "." : `, with the key ${quote(entered.key)}.`;
    };
    if (!parent) {
      const held = `Of its ${plural(this.trace.roots.length, "run")}, none that is left to replay is like this one`;
      if (rules.onDivergence === "throw") throw divergence(rules, held + unlike());
      return;
    }
    const above = this.follower(parent);
    const turn = above.turn(parentTurn)?.turn;
    // A turn that was cut short may have cancelled this child before it was recorded.
    const cutShort =
      above.isWhole(parentTurn) && !above.stop && (turn?.ending !== "continue" || turn.error !== undefined);
    const unseen = cutShort && !turn?.children.some((child) => child.order === order && child.opening.length > 0);
    if (unseen && (await above.park(above.waitIn(parentTurn) ?? 0, entered.signal))) return;
    await above.admit(parentTurn, entered.signal, () => `a child was started that is not recorded${unlike()}`);
  }

  /** After a new root has started. It warns once. */
  warnOfUnmatched(): void {
    const unmatched = [...this.#neverRun].filter((root) => this.#roots.has(root));
    this.#neverRun.clear();
    warnOfUnmatched(this.setting.rules.name, unmatched);
  }

  /** Lets this process resume a root that it could not finish. */
  putBack(root: TraceInvoke): void {
    this.setting.taken.delete(root.id);
    this.#roots.putBack(root);
    this.#neverRun.delete(root);
  }

  /** Compares what the model is about to be told of its last turn. */
  observe(running: Running): void {
    const { turn, transcript, recorded } = running;
    const before = recorded?.turns[turn - 1];
    const [reply, observation] = transcript.slice(-2).map(({ content }) => content) as [string, string];
    const differs = (what: string) => this.follower(running).diverge(what, { turn });
    if (!before) return;
    if (before.ending === "return" || before.ending === "throw") {
      differs(
        `the model is asked again, though the turn before it had ended the invoke:${difference("", observation)}`,
      );
    } else if (before.observation === undefined) return;
    else if (before.observation !== observation && !running.endedAsRecorded) {
      differs(`what the model is told of the turn before has changed:${difference(before.observation, observation)}`);
    } else if ((before.editedReply ?? before.reply) !== reply) {
      const recorded = before.editedReply ?? before.reply ?? "";
      differs(`a hook has changed the reply before it in another way:${difference(recorded, reply)}`);
    }
    this.follower(running).rewind(turn);
  }

  /**
   * The window under which a recorded turn was asked, so that the transcript is compacted where it was then. The window
   * known now may differ: it comes from a list that changes, or is learnt from the server at the first live call.
   */
  inputWindowIn({ recorded }: Running, turn: number): number | undefined {
    const answered = recorded?.turns[turn]?.queries.filter(({ reply }) => reply) ?? [];
    if (answered.length === 0 || this.setting.rules.foreign) return undefined;
    const changing = answered.find(({ side, edit }) => side || edit);
    if (!changing) return Infinity;
    return changing.inputWindow ?? inputWindowOf(this.trace.models.find(({ id }) => id === changing.model) ?? {});
  }

  /** The error of a child that was stopped during this turn's code, by something that may not happen again. */
  failureIn(running: Running, turn: number): Error | undefined {
    const { recorded, parent } = running;
    if (this.follower(running).goesOn) return undefined;
    const stopped = parent && recorded?.outcome === "failed" && recorded.turns[turn]?.ending === "unfinished";
    return stopped && recorded.error && !this.setting.rules.foreign ? reviveError(recorded.error) : undefined;
  }

  /** Checks that an invoke ends where its record does. */
  complete(running: Running, { result, turn, supplied }: HookEvent<"invokeComplete">): void {
    const { recorded } = running;
    const follower = this.follower(running);
    if (!recorded || supplied) return;
    if (recorded.turns[turn]?.observation !== undefined) {
      follower.diverge(`it was not reached, because the turn before ended ${placeOf(running)}.`, { turn: turn + 1 });
    } else if (follower.script?.slips && hasResult(recorded) && result.kind === "return") {
      const [before, now] = [recorded.turns[turn]?.value?.preview ?? "", storeValue(result.value).preview];
      const what = "things could not settle in the recorded order, and the result has changed:";
      if (before !== now) follower.diverge(what + difference(before, now), { turn: turn + 1 });
    }
  }
}
