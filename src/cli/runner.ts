import { configure, configured, inContext, withOptions } from "../core/context.js";
import type { Hook } from "../core/hook.js";
import type { Model } from "../core/model.js";
import type { Options } from "../core/options.js";
import { codeOnly } from "../protocol/code-only.js";
import { JazError } from "../values/errors.js";
import { compileSchema } from "../values/schema.js";
import { isTerminal } from "../values/terminal-text.js";
import type { Flags } from "./flags.js";
import { type Meter, meter } from "./meter.js";
import { readInputs } from "./named-inputs.js";
import { budgetFor, hooksFor, replFor } from "./run-options.js";
import { keyGuard } from "./setup/keys.js";
import { buildModel, type Choice, checkPriced, chooseModel, closeModel } from "./setup/model-choice.js";
import { fromSettings, readSettings, type Settings } from "./setup/settings.js";
import { liveView } from "./terminal/live.js";

/** What the settings and flags make of every invoke, whether one prompt, a script or the console starts it. */
export class Runner {
  readonly spent: Meter = meter();
  choice: Choice | undefined;
  inputs: Readonly<Record<string, unknown>> = {};
  /** The tools that every invoke is given. */
  scope: Readonly<Record<string, unknown>> = {};
  readonly #budget: readonly Hook[];
  #model: Model | undefined;
  #hooks: readonly Hook[] = [];
  #closeTools = async () => {};
  readonly #closing = new AbortController();
  readonly #runs = new Map<string, { ended: Promise<void>; end(): void }>();

  private constructor(
    readonly flags: Flags,
    readonly settings: Settings,
  ) {
    this.#budget = [this.spent, ...budgetFor(flags)];
  }

  /** Checks all that can be checked before anything is paid for, and sets the process's defaults. */
  static async open(flags: Flags): Promise<Runner> {
    if (flags.returns !== undefined) await compileSchema(flags.returns, { name: "--returns" });
    const settings = readSettings();
    const runner = new Runner(flags, settings);
    const repl = await replFor(flags, settings);
    const protocol = fromSettings(() => codeOnly(settings.protocolOptions));
    runner.inputs = await readInputs(flags.input ?? [], repl);
    const choice = chooseModel(flags, settings);
    if (choice) runner.use(choice);
    const hooks = [runner.#runCounter(), keyGuard, ...runner.#budget, ...(await hooksFor(flags))];
    if (flags.swe || flags.mcp) {
      const tools = await (await import("./tools.js")).openTools(flags, repl, Object.keys(runner.inputs));
      [runner.scope, runner.#closeTools] = [tools.scope, tools.close];
      hooks.push(...tools.hooks);
    }
    runner.#hooks = hooks;
    configure({ repl, protocol, hooks });
    return runner;
  }

  use(choice: Choice): void {
    const model = buildModel(choice);
    checkPriced(model, this.flags);
    configure({ model });
    closeModel(this.#model);
    this.#model = model;
    this.choice = choice;
  }

  /** Runs the user's work. The hooks are given again here, so that a later `configure` cannot lift a limit. */
  attend<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#watch({ hooks: this.#hooks, scope: this.scope, signal }, true, work);
  }

  /**
   * Starts an invoke of the command's own. It counts against every budget, but gets none of the user's variables,
   * tools or other hooks. `start` must call `invoke` before it awaits anything.
   */
  aside<T>(signal: AbortSignal, start: () => Promise<T>): Promise<T> {
    const { hooks = [], scope, byDepth } = configured();
    const limits = [...this.#budget, ...hooks.filter((hook) => "spent" in hook)];
    configure({ hooks: undefined, scope: undefined, byDepth: undefined });
    try {
      return inContext({ layers: [], skipped: [] }, () => this.#watch({ hooks: limits, signal }, false, start));
    } finally {
      configure({ hooks, scope, byDepth });
    }
  }

  /** Cancels the runs that are left, and waits for their hooks to finish. */
  async close(): Promise<void> {
    this.#closing.abort(new JazError("The command has ended."));
    await Promise.all([...this.#runs.values()].map(({ ended }) => ended));
    await this.#closeTools();
  }

  async #watch<T>({ hooks = [], ...options }: Options, showsCode: boolean, work: () => Promise<T>): Promise<T> {
    const live = this.flags.progress && isTerminal(process.stderr);
    const views = live ? [liveView(() => this.spent.usage, showsCode)] : [];
    try {
      const { signal } = this.#closing;
      return await withOptions({ signal }, () => withOptions({ ...options, hooks: [...hooks, ...views] }, work));
    } finally {
      for (const view of views) view.close();
    }
  }

  /** It is the first hook, so its teardown is the last. */
  #runCounter(): Hook {
    return {
      name: "runs",
      observer: true,
      first: true,
      setup: ({ invokeId }) => {
        let end = () => {};
        const ended = new Promise<void>((resolve) => (end = resolve));
        this.#runs.set(invokeId, { ended, end });
      },
      teardown: ({ invokeId }) => {
        this.#runs.get(invokeId)?.end();
        this.#runs.delete(invokeId);
      },
    };
  }
}
