import { AsyncLocalStorage } from "node:async_hooks";
import type { Hook } from "../core/hook.js";
import type { Model } from "../core/model.js";
import type { InvokeOptions, Options } from "../core/options.js";
import { configure, currentOptions, withOptions } from "../index.js";
import { codeOnly } from "../protocol/code-only.js";
import { JazError } from "../values/errors.js";
import { compileSchema } from "../values/schema.js";
import { isTerminal } from "../values/terminal-text.js";
import type { Flags } from "./flags.js";
import { readInputs } from "./inputs.js";
import { type UsageMeter, usageMeter } from "./meter.js";
import { replFor } from "./repl-choice.js";
import { budgetFor, hooksFor } from "./run-options.js";
import { keyGuard } from "./setup/keys.js";
import { buildModel, type ChosenModel, checkPriced, chooseModel, closeModel } from "./setup/model-choice.js";
import { type CliSettings, readSettings, withSettingsPath } from "./setup/settings.js";
import { liveView } from "./terminal/live-view.js";

/** The model, REPL, tools and hooks that the flags and settings select, for `-c`, scripts and the console alike. */
export class CliRunner {
  readonly meter: UsageMeter = usageMeter();
  choice: ChosenModel | undefined;
  inputs: Readonly<Record<string, unknown>> = {};
  /** The tools that every invoke is given. */
  scope: Readonly<Record<string, unknown>> = {};
  /** What `close` waits for once the runs have ended. */
  readonly beforeExit = new Set<() => Promise<void>>();
  readonly #budgetHooks: readonly Hook[];
  #model: Model | undefined;
  #hooks: readonly Hook[] = [];
  #closeTools = async () => {};
  readonly #closing = new AbortController();
  /** Runs a function in the async context of start-up, which has no invoke and no `withOptions` around it. */
  readonly #outsideUserCode = AsyncLocalStorage.snapshot();
  readonly #activeRuns = new Map<string, { ended: Promise<void>; end(): void }>();

  private constructor(
    readonly flags: Flags,
    readonly settings: CliSettings,
  ) {
    this.#budgetHooks = [this.meter, ...budgetFor(flags)];
  }

  /** Validates the flags and settings before any model call, and installs them as the process's defaults. */
  static async open(flags: Flags): Promise<CliRunner> {
    if (flags.returns !== undefined) await compileSchema(flags.returns, { name: "--returns" });
    const settings = readSettings();
    const runner = new CliRunner(flags, settings);
    const repl = await replFor(flags, settings);
    const protocol = withSettingsPath(() => codeOnly(settings.protocolOptions));
    runner.inputs = await readInputs(flags, repl);
    const choice = chooseModel(flags, settings);
    if (choice) runner.useModel(choice);
    const hooks = [runner.#runTracker(), keyGuard, ...runner.#budgetHooks, ...(await hooksFor(flags))];
    if (flags.swe || flags.mcp) {
      const tools = await (await import("./tools.js")).openTools(flags, repl, Object.keys(runner.inputs));
      [runner.scope, runner.#closeTools] = [tools.scope, tools.close];
      hooks.push(...tools.hooks);
    }
    runner.#hooks = hooks;
    configure({ repl, protocol, hooks });
    return runner;
  }

  useModel(choice: ChosenModel): void {
    const model = buildModel(choice);
    checkPriced(model, this.flags);
    configure({ model });
    closeModel(this.#model);
    this.#model = model;
    this.choice = choice;
  }

  /** Runs the user's code or prompt. It passes the hooks again, so that the user's `configure` cannot lift a limit. */
  runForUser<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#withLiveView({ hooks: this.#hooks, scope: this.scope, signal }, true, work);
  }

  /**
   * Runs an invoke that the command itself needs, such as the helper's or a ping. It counts against every budget, but
   * gets none of the user's variables, tools or other hooks. `start` must pass the options on to `invoke`.
   */
  runInternal<T>(signal: AbortSignal, start: (options: Omit<InvokeOptions, "returns">) => Promise<T>): Promise<T> {
    return this.#outsideUserCode(() => {
      const { hooks = [], scope: _scope, byDepth: _byDepth, ...parts } = currentOptions();
      const limits = [...this.#budgetHooks, ...hooks.filter((hook) => hook.budgetAccount)];
      return this.#withLiveView({ hooks: limits, signal }, false, () => start({ ...parts, useDefaults: false }));
    });
  }

  /** Cancels the active runs, waits for their hooks' teardown, and closes the tools. */
  async close(): Promise<void> {
    this.#closing.abort(new JazError("The command has ended."));
    await Promise.all([...this.#activeRuns.values()].map(({ ended }) => ended));
    await Promise.all([...this.beforeExit].map((finish) => finish()));
    await this.#closeTools();
  }

  async #withLiveView<T>({ hooks = [], ...options }: Options, showsCode: boolean, work: () => Promise<T>): Promise<T> {
    const live = this.flags.progress && isTerminal(process.stderr);
    const views = live ? [liveView(() => this.meter.usage, showsCode)] : [];
    try {
      const { signal } = this.#closing;
      return await withOptions({ signal }, () => withOptions({ ...options, hooks: [...hooks, ...views] }, work));
    } finally {
      for (const view of views) view.close();
    }
  }

  /** Tracks the active runs for `close`. Its phase is the first and teardown is in reverse order, so it ends last. */
  #runTracker(): Hook {
    return {
      name: "runs",
      observer: true,
      phase: "intercept",
      setup: ({ invokeId }) => {
        let end = () => {};
        const ended = new Promise<void>((resolve) => (end = resolve));
        this.#activeRuns.set(invokeId, { ended, end });
      },
      teardown: ({ invokeId }) => {
        this.#activeRuns.get(invokeId)?.end();
        this.#activeRuns.delete(invokeId);
      },
    };
  }
}
