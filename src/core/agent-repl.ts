import { replFailure } from "../values/errors.js";
import { currentCaller, savingCaller } from "./caller.js";
import type { Frame } from "./frame.js";
import type { Caller, CellResult, ReplSession, RestoredVariables, SavedVariables } from "./repl.js";

/** An agent's REPL. It serves one invoke or, in a conversation, one invoke after another. */
export class AgentRepl {
  #session: ReplSession | undefined;
  /** The invoke that the session serves now, or served last. The agent's functions keep this after `close`. */
  #served: { frame: Frame } | undefined;
  /** The variables that `bind` has set. */
  #bound: readonly string[] = [];
  /** Variables that the host has set and a later process will not set again. They outlast the invoke, and are saved. */
  readonly #byValue = new Set<string>();
  /** The latest cell, which a cancelled invoke does not wait for. */
  #running: Promise<unknown> | undefined;

  get isOpen(): boolean {
    return this.#session !== undefined;
  }

  has(name: string): boolean {
    return this.#bound.includes(name);
  }

  /** Passes the state that an open session depends on to the next invoke, or closes it if that has another REPL. */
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
  bind(frame: Frame, variables: Readonly<Record<string, unknown>>, byValue: readonly string[]): void {
    const session = this.#session;
    session?.refresh?.();
    for (const name of this.#bound)
      if (!Object.hasOwn(variables, name) && !this.#byValue.has(name)) session?.drop(name);
    for (const [name, value] of session ? Object.entries(variables) : []) session?.set(name, value);
    const served = Object.assign(this.#served ?? {}, { frame });
    this.#served = served;
    this.#bound = Object.keys(variables);
    for (const name of this.#bound) this.#byValue.delete(name);
    for (const name of byValue) this.#byValue.add(name);
    try {
      const start = { variables, root: frame.treeKey, currentCaller: () => currentCaller(served.frame) };
      this.#session ??= frame.repl.open(start);
    } catch (cause) {
      throw replFailure(cause);
    }
    frame.session = this.#session;
  }

  private get session(): ReplSession {
    return this.#session as ReplSession;
  }

  exec(code: string, turn: number, caller: Caller): Promise<CellResult> {
    const running = this.session.exec(code, turn, caller);
    // Not the cell's own promise, which would keep its result alive.
    this.#running = Promise.allSettled([running]).then(() => {});
    return running;
  }

  /** For a hook's `setVariables`. No later process sets such a variable again, so it is saved by value. */
  set(name: string, value: unknown): void {
    if (!this.has(name)) this.#byValue.add(name);
    this.session.set(name, value);
  }

  drop(name: string): void {
    this.#byValue.delete(name);
    this.session.drop(name);
  }

  /** Undefined if the REPL cannot save. */
  async save(maxBytes: number): Promise<SavedVariables | undefined> {
    await this.#running;
    return this.#asRuntime((caller) => this.session.save?.({ byValue: [...this.#byValue], maxBytes }, caller));
  }

  async restore(data: string, names: readonly string[]): Promise<RestoredVariables | undefined> {
    return this.#asRuntime((caller) => this.session.restore?.(data, names, caller));
  }

  #asRuntime<T>(work: (caller: Caller) => T): T {
    const caller = savingCaller(this.#served?.frame as Frame);
    return caller.run(() => work(caller));
  }

  close(): void {
    const session = this.#session;
    this.#session = this.#served = this.#running = undefined;
    this.#bound = [];
    this.#byValue.clear();
    session?.close();
  }
}
