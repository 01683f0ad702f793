import { type Caller, usesFirstLanguage } from "../../core/repl.js";
import { clip } from "../../values/text.js";
import type { Wire } from "../channel/wire.js";
import { printNote } from "../outcome.js";
import type { ReplTask } from "../task.js";
import { DAMAGE_MESSAGE, repairedNote } from "./notes.js";

interface NotifiedGuest {
  readonly scheduler: { readonly notices: Wire[] };
  notify(notice: Wire): void;
}

/** The built-ins are beyond repair. A snapshot is of use only if the turn that found that also did it. */
interface BuiltInDamage {
  readonly error: Error;
  readonly isFromThisTurn: boolean;
}

const REPAIR: Wire = ["repair"];

/** Gives each turn the version of the language that it needs, and built-ins that earlier code has not damaged. */
export class TurnLanguage {
  /** Undefined before the first turn. */
  #isFirstLanguage: boolean | undefined;
  #turn: ReplTask | undefined;
  #damage: BuiltInDamage | undefined;

  constructor(private readonly guest: NotifiedGuest) {}

  startTurn(task: ReplTask): void {
    const before = this.#isFirstLanguage;
    const isFirst = usesFirstLanguage(task.caller.chance);
    this.#isFirstLanguage = isFirst;
    this.#turn = task;
    this.#damage = undefined;
    if (isFirst !== (before ?? false)) this.guest.notify(["useFirstLanguage", isFirst]);
    if (before !== undefined) this.#repairFirst();
  }

  /** Returns the damage that the caller must undo, if any. */
  endTurn(): BuiltInDamage | undefined {
    this.#turn = undefined;
    // Code that was stopped, or that ran after the cell's own, has not been checked.
    this.#repairFirst();
    return this.#damage;
  }

  onRepair(caller: Caller, names: string): void {
    printNote(caller, repairedNote(clip(names, 300)));
  }

  onDamage(task: ReplTask, isFromThisTurn: boolean): void {
    const error = new TypeError(DAMAGE_MESSAGE);
    this.#damage ??= { error, isFromThisTurn };
    for (const damaged of [task, this.#turn]) damaged?.end(error);
  }

  /** Has the guest check its built-ins before anything else that it is sent. */
  #repairFirst(): void {
    const { notices } = this.guest.scheduler;
    if (!this.#isFirstLanguage && notices[0] !== REPAIR) notices.unshift(REPAIR);
  }
}
