import { setMaxListeners } from "node:events";
import { DivergenceError } from "../../journal/errors.js";
import { JazError, toError } from "../../values/errors.js";
import { type Client, persist } from "../connection.js";
import type { News, Outcome, Parcel, Place, Shift, ShiftEnd } from "../messages.js";
import { failure, openOutcome } from "../outcomes.js";
import { type Reader, Sender, severalAtOnce } from "../parcels.js";
import { type Veil, veilOf } from "../secrets.js";
import { openWork, type Work } from "../work.js";
import { defaultsWith, runAgent } from "./agent.js";
import { askers } from "./ask-client.js";
import { Checkpoints } from "./checkpoints.js";
import { sendChild } from "./children.js";
import { Errands } from "./errands.js";
import { Link } from "./link.js";
import type { Provisions } from "./module.js";
import { Precedents } from "./precedents.js";
import type { Purse } from "./purse.js";
import { questioner } from "./questions.js";
import type { Slots } from "./slots.js";
import { Stillness } from "./stillness.js";

const TICK_MS = 250;
/** For a run that differs from its precedents and is never still, as with an interval timer. */
const MAX_HELD_MS = 600_000;

/** What the shifts of one worker share. */
export interface Workplace {
  readonly client: Client;
  readonly taskQueue: string;
  readonly provisions: Provisions;
  readonly secrets: readonly string[];
  readonly reader: Reader;
  readonly slots: Slots;
  warn(text: string): void;
}

/** One activity: an invoke on this worker, from repeating its journal until it ends, is handed over or falls asleep. */
export class ShiftRun {
  readonly #veil: Veil;
  readonly #sender: Sender;
  readonly #link: Link;
  readonly #errands: Errands;
  readonly #checkpoints: Checkpoints;
  readonly #precedents = new Precedents((turn) => turn < this.#link.lastTurn);
  readonly #stillness = new Stillness();
  /** Stops agent code. */
  readonly #running = new AbortController();
  /** Stops all talk with Temporal. */
  readonly #talking = new AbortController();
  readonly #bookings = new Set<Promise<void>>();
  /** Set if the activity is to end without an outcome. */
  #leaving: ShiftEnd | Error | undefined;
  #heard = 0;
  #heldMs = 0;
  #listening = false;
  #warnedOfReuse = false;
  #reclaimSlot: (() => void) | undefined;

  constructor(
    private readonly place: Workplace,
    private readonly shift: Shift,
    private readonly workflow: { workflowId: string; runId: string },
  ) {
    setMaxListeners(0, this.#talking.signal);
    this.#veil = veilOf(place.secrets, shift.task.job.prefix);
    this.#sender = new Sender(shift.task.job, this.#veil);
    const events = { onHandOver: () => this.handOver(), onBreak: (error: unknown) => this.lose(error) };
    const { epoch } = shift;
    this.#link = new Link({ ...place, ...events, workflow, epoch, sender: this.#sender, signal: this.#talking.signal });
    this.#errands = new Errands(this.#link, this.#precedents, () => this.#followErrands());
    this.#checkpoints = new Checkpoints(this.#link);
  }

  /** Leaves as soon as no call is under way. */
  handOver(): void {
    this.#checkpoints.halt(() => this.#leave({}));
  }

  cancel(): void {
    this.#running.abort("its job or its parent was stopped.");
  }

  /** Another activity has taken over, or is about to. */
  lose(cause: unknown): void {
    if (!this.#talking.signal.aborted) this.#leaving = toError(cause);
    this.#link.close();
    this.#talking.abort(cause);
    this.#running.abort("another worker has taken over.");
  }

  async run(purse: Purse | undefined): Promise<ShiftEnd> {
    const { client, taskQueue } = this.place;
    const watch = setInterval(() => this.#tick(), TICK_MS);
    try {
      const outcome = await this.#work(purse).catch((error: unknown) => {
        if (!(error instanceof JazError)) throw error;
        return this.#failure(error);
      });
      await Promise.all([this.#link.flush(), ...this.#bookings]);
      if (this.#leaving instanceof Error) throw this.#leaving;
      const end = this.#leaving ?? { lines: this.#link.takeLines(), outcome };
      await this.#sender.send(client, taskQueue, this.#talking.signal);
      return end;
    } finally {
      clearInterval(watch);
      this.#talking.abort();
      this.#reclaimSlot?.();
      this.#reclaimSlot = undefined;
    }
  }

  #failure(error: Error): Outcome {
    return failure(error, { sender: this.#sender, veil: this.#veil, names: this.place.provisions.names });
  }

  async #work(purse: Purse | undefined): Promise<Outcome> {
    const { provisions } = this.place;
    const { task } = this.shift;
    const [errands, sender, veil] = [this.#errands, this.#sender, this.#veil];
    const works: Work[] = JSON.parse(await this.#open(task.work));
    const work = await openWork(works[task.index] as Work, (parcel) => this.#open(parcel), provisions.names);
    const lines = await this.#readLog();
    // Going live discards the later turns, and the model's new replies would start their sub-invokes again.
    const keepsToJournal = provisions.onDivergence === "live" && this.#precedents.hasChildren;
    const journal = this.#link.journal(lines, keepsToJournal ? "ignore" : provisions.onDivergence);

    const setting = { task, provisions, sender, veil, errands, ...this.workflow };
    const defaults = defaultsWith({
      depthAbove: task.depth - 1,
      named: provisions.named,
      send: (frame, inputs, options) => sendChild(setting, frame, inputs, options),
    });
    askers.set(defaults, questioner(setting));
    let budgetRemains = true;
    const budget = purse?.hook({
      onBooking: (booked) => {
        this.#bookings.add(booked);
        booked.then(() => this.#bookings.delete(booked));
      },
      onSpent: () => {
        budgetRemains = false;
      },
    });
    const hooks = { outer: [this.#checkpoints.hook, journal, this.#stillness.hook], inner: budget ? [budget] : [] };
    // The last lines go with the activity's result, which saves an update.
    const onExit = () => this.#link.close();
    const outcome = await runAgent(work, { ...setting, defaults, hooks, signal: this.#running.signal, onExit });
    return outcome.error?.name === "BudgetExhaustedError" ? { ...outcome, budgetRemains } : outcome;
  }

  async #open(parcel: Parcel): Promise<string> {
    const { reader } = this.place;
    this.#sender.know(parcel);
    return this.#veil.restore(await this.#read(() => reader.open(parcel)));
  }

  /** Downloads are shared between shifts, so the end of one must not cancel them. */
  #read<T>(read: () => Promise<T>): Promise<T> {
    const { client } = this.place;
    return persist(client, this.#talking.signal, () => client.withAbortSignal(new AbortController().signal, read));
  }

  /** All is fetched first, since a run that is repeated takes a long wait for a sign that it has diverged. */
  async #readLog(): Promise<string[]> {
    const lines: string[][] = [];
    const entries = await this.#read(() => this.place.reader.entriesOf(this.shift.log));
    await severalAtOnce(entries, async (entry, at) => {
      if ("lines" in entry) lines[at] = (await this.#open(entry.lines)).split("\n");
      else if ("started" in entry) this.#errands.started.add(entry.started);
      else if ("ended" in entry) await this.#hear({ id: entry.ended, outcome: entry.outcome });
      else await this.#hear({ id: entry.answered, answer: entry.answer });
    });
    for (const [at, entry] of entries.entries()) this.#precedents.read(entry, lines[at] ?? []);
    return lines.flat();
  }

  async #hear(news: News): Promise<void> {
    const open = (parcel: Parcel) => this.#open(parcel);
    if ("answer" in news) return this.#errands.settle(news.id, news.answer);
    const result = await openOutcome(news.outcome, open, this.place.provisions.names);
    this.#errands.settle(news.id, { result, fatal: news.outcome.fatal === true });
  }

  #followErrands(): void {
    this.#stillness.stir();
    const waiting = this.#errands.count > 0 && !this.#talking.signal.aborted;
    if (waiting) this.#reclaimSlot ??= this.place.slots.lend();
    else this.#reclaimSlot = void this.#reclaimSlot?.();
    if (waiting && !this.#listening) this.#listen().catch((error: unknown) => this.lose(error));
  }

  async #listen(): Promise<void> {
    this.#listening = true;
    while (this.#errands.count > 0) {
      const { news } = await this.#link.listen(this.#heard);
      for (const one of news) await this.#hear(one);
      this.#heard += news.length;
      this.#stillness.stir();
    }
    this.#listening = false;
  }

  #tick(): void {
    const still = this.#checkpoints.isQuiet && this.#stillness.waitsOnlyFor(this.#errands.count);
    const held = this.#errands.heldBack;
    this.#heldMs = held ? this.#heldMs + TICK_MS : 0;
    if (!held && still) this.#sleepIfDue();
    if (!held) return;
    const overdue = this.#heldMs > MAX_HELD_MS;
    const stuck = overdue || (still && this.#stillness.hasLasted("usual"));
    if (this.place.provisions.onDivergence === "throw") {
      if (stuck) this.#diverge(held);
      return;
    }
    // Until then, the code may yet ask for an earlier child with the very inputs that it had.
    const blocked = this.#checkpoints.isQuiet && this.#stillness.isBlockedOn(this.#errands.count);
    if (overdue || (blocked && this.#stillness.hasLasted("beforeReuse"))) this.#reuseChildren();
    if (stuck) this.#errands.startHeldBack();
  }

  #reuseChildren(): void {
    if (this.#errands.reuseForHeldBack() === 0 || this.#warnedOfReuse) return;
    this.#warnedOfReuse = true;
    this.place.warn(
      `${this.workflow.workflowId} was repeated from its journal and asked for a sub-invoke with other inputs. ` +
        "It gets the result for the first inputs. Make a tool() of any function whose result varies.",
    );
  }

  #sleepIfDue(): void {
    const patience = this.place.slots.crowded ? "crowded" : this.#errands.hasQuestions ? "usual" : "forChildren";
    if (this.#precedents.hasUnusedAnswers || !this.#stillness.hasLasted(patience)) return;
    const heard = this.#heard;
    this.#checkpoints.halt(() => this.#leave({ heard }));
  }

  #diverge(place: Place): void {
    const error = new DivergenceError(
      `${this.workflow.workflowId} was repeated from its journal, and turn ${place[0]?.[0]} asked for a sub-invoke ` +
        "that it had not asked for the first time. Make a tool() of any function whose result varies, " +
        'or set onDivergence to "live" in the workers\' module.',
    );
    this.#checkpoints.halt(() => this.#leave({ outcome: { ...this.#failure(error), fatal: true } }));
  }

  /** To the journal this is a crash at a harmless moment: nothing is written of the run's being stopped. */
  #leave(end: ShiftEnd): void {
    if (this.#leaving || this.#running.signal.aborted) return;
    this.#leaving = end;
    this.#link.flush().then(() => {
      this.#link.close();
      this.#running.abort("it goes on later, or on another worker.");
    });
  }
}
