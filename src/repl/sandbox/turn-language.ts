import { type Caller, usesLanguageV1 } from "../../core/repl.js";
import { clip } from "../../values/text.js";
import type { Wire } from "../channel/wire.js";
import { printNote } from "../outcome.js";
import type { ReplTask } from "../task.js";
import { DAMAGE_MESSAGE, repairedNote } from "./notes.js";

interface NotifiedGuest {
  readonly scheduler: { readonly notices: Wire[] };
  notify(notice: Wire): void;
}

/** The built-ins are beyond repair. A rollback helps only if this turn damaged them; otherwise the REPL restarts. */
interface BuiltInDamage {
  readonly error: Error;
  readonly isFromThisTurn: boolean;
}

const REPAIR: Wire = ["repair"];

/** Gives each turn the version of the language that it needs, and built-ins that earlier code has not damaged. */
export class TurnLanguage {
  /** Undefined before the first turn. */
  #isLanguageV1: boolean | undefined;
  #turn: ReplTask | undefined;
  #damage: BuiltInDamage | undefined;

  constructor(private readonly guest: NotifiedGuest) {}

  startTurn(task: ReplTask): void {
    const before = this.#isLanguageV1;
    const isV1 = usesLanguageV1(task.caller.chance);
    this.#isLanguageV1 = isV1;
    this.#turn = task;
    this.#damage = undefined;
    if (isV1 !== (before ?? false)) this.guest.notify(["useLanguageV1", isV1]);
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
    if (!this.#isLanguageV1 && notices[0] !== REPAIR) notices.unshift(REPAIR);
  }
}
