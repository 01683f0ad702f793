import type { Frame } from "../../core/frame.js";
import { fingerprint } from "../../core/identity.js";
import type { InvokeOptions } from "../../core/options.js";
import { realBuiltIn } from "../../values/agent-code.js";
import { isPlainObject } from "../../values/kinds.js";
import { BUILT_INS } from "../../values/schema/constructors.js";
import type { Place, Task } from "../messages.js";
import type { Sender } from "../parcels.js";
import { pack, Stuck } from "../travel.js";
import { mapWork, packReturns, packVariables, type Work } from "../work.js";
import type { ChildEnd, Errands } from "./errands.js";
import type { Provisions } from "./module.js";

/** A type that only a live value can have, as far as its text tells. */
const LIVE_TYPE = /=>|\w\(|\b(Function|[Ss]ymbol)\b/;

interface Setting {
  readonly task: Task;
  readonly workflowId: string;
  readonly provisions: Provisions;
  readonly sender: Sender;
  readonly errands: Errands;
}

/** Starts a sub-invoke as a child workflow, if all that it needs can travel. */
export function sendChild(setting: Setting, frame: Frame, inputs: object, options: InvokeOptions) {
  const { task, workflowId, provisions, sender, errands } = setting;
  const work = isLikeItsRoot(frame) ? workOf(provisions, frame, inputs, options) : undefined;
  const { parent, parentTurn, depth, lifetime } = frame;
  if (!work || !parent) return undefined;
  lifetime.check();
  // The same when the parent is repeated, which so finds the child that it started before.
  const alike = [parent.path, parentTurn, mapWork(work, fingerprint)];
  const key = fingerprint(parent.occurrences.idFor(alike)).slice(0, 20);
  const start = `${task.job.prefix}/${key}`;
  const request = () => {
    const parcel = sender.wrap(JSON.stringify([mapWork(work, (text) => sender.wrap(text, 16 * 2 ** 10))]));
    const child = { job: task.job, key, depth, parent: workflowId, work: parcel, index: 0 };
    return { start, task: child, place: placeOf(frame) };
  };
  return errands
    .run(start, { kind: "child", request }, (stop) => lifetime.onEnd(stop))
    .then((end) => resultOf(end as ChildEnd, frame));
}

/** The hooks of a child that travelled are those of the whole job, so their fatal errors end all of it. */
function resultOf({ result, fatal }: ChildEnd, { root }: Frame): unknown {
  try {
    return result();
  } catch (error) {
    if (fatal) root.lifetime.end(error as Error);
    throw error;
  }
}

/** Hooks, a REPL or the like that were added on the way down exist only in this process. */
function isLikeItsRoot({ settings, skipped, initiator: agency, root }: Frame): boolean {
  const usual = root.settings;
  return (
    skipped.length === 0 &&
    agency === undefined &&
    settings.hooks.length === usual.hooks.length &&
    (["repl", "protocol", "retry", "maxReturnFailures"] as const).every((part) => settings[part] === usual[part]) &&
    Object.entries(settings.byDepth).every(([depth, parts]) => parts === usual.byDepth[Number(depth)])
  );
}

function canTravel(returns: unknown): boolean {
  if (typeof returns === "string") return !LIVE_TYPE.test(returns);
  if (typeof returns !== "function")
    return returns === undefined || (isPlainObject(returns) && !("~standard" in returns));
  return BUILT_INS.has(returns.name) && Reflect.get(globalThis, returns.name) === returns && canTravel(returns.name);
}

function workOf(provisions: Provisions, { settings }: Frame, inputs: object, options: InvokeOptions) {
  const { names, options: given } = provisions;
  const returns = realBuiltIn(options.returns);
  if (!canTravel(returns)) return undefined;
  const packer = (value: unknown, path: string) => pack(value, path, names);
  const everywhere = ([name, value]: [string, unknown]) => name in given.scope && Object.is(given.scope[name], value);
  const scope = Object.fromEntries(Object.entries(settings.scope).filter((variable) => !everywhere(variable)));
  const inherited = settings.model === given.model ? undefined : settings.model;
  const model = options.model ?? inherited;
  try {
    return {
      model: model === undefined ? undefined : packer(model, "model"),
      inheritsModel: options.model === undefined,
      scope: packVariables(scope, "scope", packer),
      inputs: packVariables(inputs, "inputs", packer),
      ...packReturns(returns, packer),
    } satisfies Work<string>;
  } catch (error) {
    if (error instanceof Stuck) return undefined;
    throw error;
  }
}

function placeOf(child: Frame): Place {
  const steps: [number, number][] = [];
  for (let frame = child; frame.parent; frame = frame.parent) steps.push([frame.parentTurn ?? 0, frame.order]);
  return steps.reverse();
}
