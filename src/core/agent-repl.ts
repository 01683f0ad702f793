import { replFailure } from "../values/errors.js";
import { currentCaller } from "./caller.js";
import type { Frame } from "./frame.js";
import type { Caller, CellResult, ReplSession, RestoredVariables, SavedVariables, SaveRequest } from "./repl.js";

/** An agent's REPL. It serves one invoke or, in a conversation, one invoke after another. */
export class AgentRepl {
  #session: ReplSession | undefined;
  /** The invoke that the session serves now, or served last. The agent's functions keep this after `close`. */
  #served: { frame: Frame } | undefined;
  /** The variables that `bind` has set. */
  #bound: readonly string[] = [];
  /** The latest cell, which a cancelled invoke does not wait for. */
  #running: Promise<unknown> | undefined;

  get isOpen(): boolean {
    return this.#session !== undefined;
  }

  has(name: string): boolean {
    return this.#bound.includes(name);
  }

  /** Has an invoke share with the one before it what an open session is tied to. */
  handOver(frame: Frame): void {
    const before = this.#served?.frame;
    if (!before || !this.#session) return;
    if (before.repl !== frame.repl) return void this.close();
    frame.treeKey = before.treeKey;
    frame.readonlyData = before.readonlyData;
    // A variable may still hold a tool of an earlier message, and approvals go by its name.
    frame.toolNames = before.toolNames;
  }

  /** Opens the session, or gives an open one these variables in place of the earlier invoke's. */
  bind(frame: Frame, variables: Readonly<Record<string, unknown>>): void {
    const session = this.#session;
    session?.refresh?.();
    for (const name of this.#bound) if (!Object.hasOwn(variables, name)) session?.drop(name);
    for (const [name, value] of session ? Object.entries(variables) : []) session?.set(name, value);
    const served = Object.assign(this.#served ?? {}, { frame });
    this.#served = served;
    this.#bound = Object.keys(variables);
    try {
      const start = { variables, root: frame.treeKey, currentCaller: () => currentCaller(served.frame) };
      this.#session ??= frame.repl.open(start);
    } catch (cause) {
      throw replFailure(cause);
    }
    frame.session = this.#session;
  }

  get session(): ReplSession {
    return this.#session as ReplSession;
  }

  exec(code: string, turn: number, caller: Caller): Promise<CellResult> {
    const running = this.session.exec(code, turn, caller);
    // Not the cell's own promise, which would keep its result alive.
    this.#running = Promise.allSettled([running]).then(() => {});
    return running;
  }

  /** Undefined if the REPL cannot save. */
  async save(request: SaveRequest): Promise<SavedVariables | undefined> {
    await this.#running;
    return this.session.save?.(request, this.#ownCaller());
  }

  async restore(data: string, names: readonly string[]): Promise<RestoredVariables | undefined> {
    return this.session.restore?.(data, names, this.#ownCaller());
  }

  /** For the runtime's own work, which goes on after the invoke has ended. */
  #ownCaller(): Caller {
    const readonlyData = this.#served?.frame.readonlyData;
    return { busy: false, readonlyData, print() {}, run: (code) => code(), onCancel: () => () => {} };
  }

  close(): void {
    const session = this.#session;
    this.#session = this.#served = this.#running = undefined;
    this.#bound = [];
    session?.close();
  }
}
