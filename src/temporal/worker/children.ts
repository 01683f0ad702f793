import type { Frame } from "../../core/frame.js";
import { fingerprint } from "../../core/identity.js";
import type { InvokeOptions } from "../../core/options.js";
import { realBuiltIn } from "../../values/agent-code.js";
import { isPlainObject } from "../../values/kinds.js";
import { BUILT_INS } from "../../values/schema/constructors.js";
import { type InvokeArgs, mapArgs, serializeReturns, serializeVariables } from "../invoke-args.js";
import type { ChildPosition, InvokeTask } from "../messages.js";
import type { PayloadWriter } from "../payloads.js";
import { NotSerializableError, serialize } from "../serialize.js";
import type { WorkerConfig } from "./module.js";
import type { ChildWorkflowEnd, PendingRequests } from "./pending-requests.js";

/** Matches the text of a type that mentions a function or a symbol, whose values cannot be serialized. */
const UNSERIALIZABLE_TYPE = /=>|\w\(|\b(Function|[Ss]ymbol)\b/;

interface ParentContext {
  readonly task: InvokeTask;
  readonly workflowId: string;
  readonly config: WorkerConfig;
  readonly writer: PayloadWriter;
  readonly requests: PendingRequests;
}

/** Starts a sub-invoke as a child workflow. Returns undefined if the sub-invoke must run in this process. */
export function startChildWorkflow(context: ParentContext, frame: Frame, inputs: object, options: InvokeOptions) {
  const { task, workflowId, config, writer, requests } = context;
  const args = hasRootSettings(frame) ? serializeArgs(config, frame, inputs, options) : undefined;
  const { parent, parentTurn, depth, lifetime } = frame;
  if (!args || !parent) return undefined;
  lifetime.check();
  // The id is deterministic, so a replayed parent finds the child that it started before.
  const identity = [parent.path, parentTurn, mapArgs(args, fingerprint)];
  const key = fingerprint(parent.occurrences.idFor(identity)).slice(0, 20);
  const start = `${task.job.prefix}/${key}`;
  const request = () => {
    const ref = writer.toRef(JSON.stringify([mapArgs(args, (text) => writer.toRef(text, 16 * 2 ** 10))]));
    const child = { job: task.job, key, depth, parent: workflowId, work: ref, index: 0 };
    return { start, task: child, place: positionOf(frame) };
  };
  return requests
    .run(start, { kind: "child", request }, (stop) => lifetime.onEnd(stop))
    .then((end) => resultOf(end as ChildWorkflowEnd, frame));
}

/** A child workflow has only the job-wide hooks, so a fatal error from one ends the root invoke too. */
function resultOf({ result, fatal }: ChildWorkflowEnd, { root }: Frame): unknown {
  try {
    return result();
  } catch (error) {
    if (fatal) root.lifetime.end(error as Error);
    throw error;
  }
}

/** Hooks, a REPL or other settings that were added below the root exist only in this process. */
function hasRootSettings({ settings, skipped, initiator, root }: Frame): boolean {
  const ofRoot = root.settings;
  return (
    skipped.length === 0 &&
    initiator === undefined &&
    settings.hooks.length === ofRoot.hooks.length &&
    (["repl", "protocol", "retry", "maxReturnFailures"] as const).every((part) => settings[part] === ofRoot[part]) &&
    Object.entries(settings.byDepth).every(([depth, parts]) => parts === ofRoot.byDepth[Number(depth)])
  );
}

function canSerialize(returns: unknown): boolean {
  if (typeof returns === "string") return !UNSERIALIZABLE_TYPE.test(returns);
  if (typeof returns !== "function")
    return returns === undefined || (isPlainObject(returns) && !("~standard" in returns));
  return BUILT_INS.has(returns.name) && Reflect.get(globalThis, returns.name) === returns && canSerialize(returns.name);
}

function serializeArgs(config: WorkerConfig, { settings }: Frame, inputs: object, options: InvokeOptions) {
  const { names, options: given } = config;
  const returns = realBuiltIn(options.returns);
  if (!canSerialize(returns)) return undefined;
  const serializer = (value: unknown, path: string) => serialize(value, path, names);
  const fromModule = ([name, value]: [string, unknown]) => name in given.scope && Object.is(given.scope[name], value);
  const scope = Object.fromEntries(Object.entries(settings.scope).filter((variable) => !fromModule(variable)));
  const inherited = settings.model === given.model ? undefined : settings.model;
  const model = options.model ?? inherited;
  try {
    return {
      model: model === undefined ? undefined : serializer(model, "model"),
      inheritsModel: options.model === undefined,
      scope: serializeVariables(scope, "scope", serializer),
      inputs: serializeVariables(inputs, "inputs", serializer),
      ...serializeReturns(returns, serializer),
    } satisfies InvokeArgs<string>;
  } catch (error) {
    if (error instanceof NotSerializableError) return undefined;
    throw error;
  }
}

function positionOf(child: Frame): ChildPosition {
  const steps: [number, number][] = [];
  for (let frame = child; frame.parent; frame = frame.parent) steps.push([frame.parentTurn ?? 0, frame.order]);
  return steps.reverse();
}
