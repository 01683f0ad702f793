import { randomUUID } from "node:crypto";
import type { OwnMember } from "../values/own-members.js";
import type { CompiledSchema } from "../values/schema.js";
import { type Context, configured, currentContext, initiatorOf } from "./context.js";
import { HistoryLimit } from "./history-limit.js";
import type { Hook } from "./hook.js";
import { Occurrences } from "./identity.js";
import { Lifetime, lifetimeOf } from "./lifetime.js";
import type { Model, ModelChoice } from "./model.js";
import type { InvokeOptions, Options } from "./options.js";
import { PendingWork } from "./pending.js";
import type { Protocol } from "./protocol.js";
import type { Repl } from "./repl.js";
import { RunMemory } from "./run-memory.js";
import { applyOptions, NO_SETTINGS, partsAt, type Settings } from "./settings.js";

/** What the public face gives core, which knows no provider or engine. */
export interface Defaults {
  resolveModel(choice: ModelChoice | undefined, fallback?: Model): Model;
  readonly repl: Repl;
  readonly protocol: Protocol;
  readonly spread?: RemoteDispatcher;
}

/** For a tree of invokes of which this process runs only a part. */
export interface RemoteDispatcher {
  /** The depth of the invoke, in another process, that started this part. */
  readonly depthAbove: number;
  /** The names that tools have in every part. */
  readonly named: readonly OwnMember[];
  /** Has an agent's sub-invoke run elsewhere, and gives its result. Gives undefined if it must run here. */
  send(frame: Frame, inputs: object, options: InvokeOptions): Promise<unknown> | undefined;
}

/** A hook with the outermost invoke that has it, whose subtree its fatal errors end. */
export interface InstalledHook {
  readonly hook: Hook;
  readonly owner: Frame;
}

const rankOf = (hook: Hook) => Number(hook.last === true) - Number(hook.first === true);

/** The options that lie between a running invoke, or the process's defaults, and the code in this context. */
const layersIn = ({ position, layers }: Context): Options[] => [...(position ? [] : [configured()]), ...layers];

/** The options that an invoke started here would inherit, from `configure`, `withOptions` and the running invoke. */
export function currentOptions(): Omit<Options, "signal"> {
  const context = currentContext();
  const settings = [...layersIn(context), {}].reduce(applyOptions, context.position?.frame.settings ?? NO_SETTINGS);
  const { scope, retry } = settings;
  const copy = { ...settings, scope: { ...scope }, retry: structuredClone(retry) };
  return Object.fromEntries(Object.entries(copy).filter(([, value]) => value !== undefined));
}

/** The state of one invoke. */
export class Frame {
  readonly id = randomUUID();
  readonly parent: Frame | undefined;
  readonly parentTurn: number | undefined;
  readonly order: number;
  readonly initiator: "hook" | "tool" | undefined;
  /** The tool call that started it. */
  readonly callId: string | undefined;
  readonly root: Frame;
  readonly depth: number;
  readonly key: string | undefined;
  readonly settings: Settings;
  readonly repl: Repl;
  readonly protocol: Protocol;
  readonly hooks: readonly InstalledHook[];
  readonly skipped: readonly Hook[];
  /** One for each `signal` that can cancel it. */
  readonly signals: readonly Lifetime[];
  /** Ends on cancellation, and after the last handler. */
  readonly lifetime: Lifetime;
  /** Ends with the loop, and takes along whatever agent code left running. */
  readonly work: Lifetime;
  /** These two are shared by the whole tree. */
  readonly memory: RunMemory;
  readonly historyLimit: HistoryLimit;
  readonly pending = new PendingWork();
  readonly occurrences = new Occurrences();
  readonly #modelChoice: ModelChoice | undefined;
  #model: Model | undefined;
  /** How many children each turn has started. */
  readonly #started: number[] = [];

  turn = 0;
  blackboard: Readonly<Record<string, unknown>> = Object.freeze({});
  variables: Readonly<Record<string, unknown>> = {};
  fallbackModel: Model | undefined;
  returns: CompiledSchema | undefined;
  returnFailures = 0;
  /** The latest value that `returns` passed, which must not be transformed twice. */
  accepted: { readonly value: unknown } | undefined;
  /** Names this invoke by its place in the tree. Under a root with a key, it is the same in every run. */
  path = "";

  constructor(
    readonly defaults: Defaults,
    context: Context,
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
    this.memory = parent?.memory ?? new RunMemory();
    this.historyLimit = parent?.historyLimit ?? new HistoryLimit();
    this.depth = (parent?.depth ?? defaults.spread?.depthAbove ?? 0) + 1;
    this.key = options.key;
    this.skipped = context.skipped;

    const layers = [...layersIn(context), options];
    this.settings = layers.reduce(applyOptions, parent?.settings ?? NO_SETTINGS);
    const parts = partsAt(this.depth, this.settings, options);
    this.#modelChoice = parts.model;
    this.repl = parts.repl ?? defaults.repl;
    this.protocol = parts.protocol ?? defaults.protocol;
    const ownerOf = (hook: Hook) =>
      parent?.settings.hooks.includes(hook) ? parent.hooks.find((had) => had.hook === hook)?.owner : undefined;
    this.hooks = parts.hooks
      .filter((hook) => !this.skipped.includes(hook))
      .sort((a, b) => rankOf(a) - rankOf(b))
      .map((hook) => ({ hook, owner: ownerOf(hook) ?? this }));

    const signals = layers.flatMap(({ signal }) => (signal ? [lifetimeOf(signal)] : []));
    const inherited = parent?.signals ?? [];
    this.signals = signals.length > 0 ? [...new Set([...inherited, ...signals])] : inherited;
    this.lifetime = new Lifetime(...(position ? [position.lifetime] : []), ...signals);
    this.work = new Lifetime(this.lifetime);
  }

  /** Looked up on first use, because an invoke whose result a hook supplies needs no model. */
  get model(): Model {
    this.#model ??= this.defaults.resolveModel(this.#modelChoice, this.fallbackModel);
    return this.#model;
  }

  #nextOrder(turn: number): number {
    const order = this.#started[turn] ?? 0;
    this.#started[turn] = order + 1;
    return order;
  }
}
