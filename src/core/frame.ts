import { randomUUID } from "node:crypto";
import { accountsOf } from "./budget-accounts.js";
import type { ResultSchema } from "./delegation.js";
import { HistoryLimit } from "./history-limit.js";
import type { Hook, HookEvent } from "./hook.js";
import { inPhaseOrder } from "./hook-order.js";
import { OccurrenceCounter } from "./identity.js";
import { Lifetime, lifetimeOf } from "./lifetime.js";
import type { Model, ModelChoice } from "./model.js";
import type { InvokeOptions, Options } from "./options.js";
import { PendingWork } from "./pending.js";
import type { Protocol } from "./protocol.js";
import { ReadonlyIndex } from "./readonly-index.js";
import type { Repl, ReplSession } from "./repl.js";
import { RunMemory } from "./run-memory.js";
import { applyOptions, type InheritedOptions, NO_OPTIONS, partsAt } from "./settings.js";
import type { Turn } from "./turn.js";
import { NO_USAGE } from "./usage.js";

/** The default parts, which `start.ts` passes in because core imports no provider or engine. */
export interface Defaults {
  resolveModel(choice: ModelChoice | undefined, fallback?: Model): Model;
  readonly repl: Repl;
  readonly protocol: Protocol;
}

/** Where running code stands in a tree of invokes. */
export interface TreePosition {
  readonly frame: Frame;
  /** Absent in hook handlers. */
  readonly turn?: Turn;
  /** Sub-invokes and tool calls that are started here end with this lifetime. */
  readonly lifetime: Lifetime;
  /** Present inside a tool's `run`. */
  readonly callId?: string;
}

export interface InvokeContext {
  readonly position?: TreePosition;
  /** The `withOptions` blocks entered since the running invoke, outermost first. */
  readonly layers: readonly Options[];
  /** The hooks whose handlers started the running code. They are not shown the work that it starts. */
  readonly skipped: readonly Hook[];
}

/** Whether the running code is that of a hook or a tool. */
export function initiatorOf({ position, skipped }: InvokeContext): "hook" | "tool" | undefined {
  if (position && skipped.length > position.frame.skipped.length) return "hook";
  return position?.callId === undefined ? undefined : "tool";
}

/** A hook and the outermost invoke that has it. The hook's fatal errors end that invoke's whole subtree. */
export interface InstalledHook {
  readonly hook: Hook;
  readonly owner: Frame;
}

/** The state of one invoke. */
export class Frame {
  readonly id = randomUUID();
  readonly parent: Frame | undefined;
  readonly parentTurn: number | undefined;
  readonly order: number;
  readonly initiator: "hook" | "tool" | undefined;
  /** The id of the tool call that started this invoke, if one did. */
  readonly callId: string | undefined;
  readonly root: Frame;
  readonly depth: number;
  readonly key: string | undefined;
  /** The options between its parent's and its own `settings`, outermost first. */
  readonly layers: readonly Options[];
  readonly settings: InheritedOptions;
  readonly repl: Repl;
  readonly protocol: Protocol;
  readonly hooks: readonly InstalledHook[];
  readonly skipped: readonly Hook[];
  readonly budgets: ReturnType<typeof accountsOf>;
  /** One for each `signal` that can cancel it. */
  readonly signals: readonly Lifetime[];
  /** Ends on cancellation, and after the last handler. */
  readonly lifetime: Lifetime;
  /** Ends when the loop does, which cancels whatever agent code left running. */
  readonly loopLifetime: Lifetime;
  /** An empty object that identifies the whole tree to REPLs. */
  treeKey: object;
  /** This and `historyLimit` are shared by the whole tree. */
  readonly memory: RunMemory;
  readonly historyLimit: HistoryLimit;
  readonly pending = new PendingWork();
  readonly occurrences = new OccurrenceCounter();
  readonly #modelChoice: ModelChoice | undefined;
  #model: Model | undefined;
  /** How many children each turn has started. */
  readonly #started: number[] = [];

  turn = 0;
  /** The turns before the checkpoint from which it started. Ids count them, so that they stay the same. */
  earlierTurns = 0;
  /** The turn whose reply was a saved program. */
  programTurn: number | undefined;
  /** The names of the tools among its variables. */
  toolNames: WeakMap<object, string> | undefined;
  session: ReplSession | undefined;
  blackboard: Readonly<Record<string, unknown>> = Object.freeze({});
  variables: Readonly<Record<string, unknown>> = {};
  /** An invoke that an agent started shares its parent's, since rows pass between the two in both directions. */
  readonlyData: ReadonlyIndex;
  fallbackModel: Model | undefined;
  /** Whether the agent has `__history__`. */
  hasHistory = true;
  hasRecursion = true;
  /** The `isLastTurn` functions that hooks returned from `invokeEnter`. */
  readonly lastTurnTests: ((event: HookEvent<"execComplete">) => boolean)[] = [];
  /** Agent code chose its `key`, which is then a label and takes no part in any id. */
  isAgentKey: true | undefined;
  /** The usage of its own model calls, replayed ones included, and of its sub-invokes that have ended. */
  usage = NO_USAGE;
  returns: ResultSchema | undefined;
  returnFailures = 0;
  /** The latest value that `returns` passed, which must not be transformed twice. */
  acceptedResult: { readonly value: unknown } | undefined;
  /**
   * Seeds the `callId`s, and derives from the invoke's place in the tree. Under a root with a key, it is stable across
   * runs.
   */
  callIdSeed = "";

  constructor(
    readonly defaults: Defaults,
    context: InvokeContext,
    inheritedLayers: readonly Options[],
    options: InvokeOptions,
  ) {
    const { position } = context;
    const parent = position?.frame;
    this.parent = parent;
    this.parentTurn = position?.turn?.index ?? parent?.turn;
    this.order = parent ? parent.#nextOrder(this.parentTurn ?? 0) : 0;
    this.initiator = initiatorOf(context);
    this.callId = position?.callId;
    this.root = parent?.root ?? this;
    this.treeKey = parent?.treeKey ?? {};
    this.memory = parent?.memory ?? new RunMemory();
    this.historyLimit = parent?.historyLimit ?? new HistoryLimit();
    this.readonlyData = new ReadonlyIndex(parent?.readonlyData);
    this.depth = (parent?.depth ?? options.parentDepth ?? 0) + 1;
    this.key = options.key;
    this.skipped = context.skipped;

    const layers = [...inheritedLayers, options];
    this.layers = layers;
    this.settings = layers.reduce(applyOptions, parent?.settings ?? NO_OPTIONS);
    const parts = partsAt(this.depth, this.settings, options);
    this.#modelChoice = parts.model;
    this.repl = parts.repl ?? defaults.repl;
    this.protocol = parts.protocol ?? defaults.protocol;
    const ownerOf = (hook: Hook) =>
      parent?.settings.hooks.includes(hook) ? parent.hooks.find((had) => had.hook === hook)?.owner : undefined;
    const hooks = inPhaseOrder(parts.hooks.filter((hook) => !this.skipped.includes(hook)));
    this.hooks = hooks.map((hook) => ({ hook, owner: ownerOf(hook) ?? this }));
    this.budgets = accountsOf(hooks);

    const signals = layers.flatMap(({ signal }) => (signal ? [lifetimeOf(signal)] : []));
    const inherited = parent?.signals ?? [];
    this.signals = signals.length > 0 ? [...new Set([...inherited, ...signals])] : inherited;
    this.lifetime = new Lifetime(...(position ? [position.lifetime] : []), ...signals);
    this.loopLifetime = new Lifetime(this.lifetime);
  }

  /** Looked up on first use, because an invoke whose result a hook supplies needs no model. */
  get model(): Model {
    this.#model ??= this.defaults.resolveModel(this.#modelChoice, this.fallbackModel);
    return this.#model;
  }

  /** Whether a hook here or below says that it may put off an approval. */
  get mayDefer(): boolean {
    const below = Object.values(this.settings.byDepth).flatMap(({ hooks = [] }) => hooks);
    return this.hooks.some(({ hook }) => hook.mayDefer) || below.some((hook) => hook.mayDefer);
  }

  #nextOrder(turn: number): number {
    const order = this.#started[turn] ?? 0;
    this.#started[turn] = order + 1;
    return order;
  }
}
