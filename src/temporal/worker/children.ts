import { isDeepStrictEqual } from "node:util";
import { fingerprint } from "../../core/identity.js";
import { currentOptions, type Hook, type HookEvent, type SubInvokeEvent } from "../../index.js";
import { FatalError, toError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { BUILT_IN_TYPES } from "../../values/schema/constructors.js";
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

/** An invoke in this process with no host function, tool or hook between it and the root. The root has no `parent`. */
interface AgentLineage {
  readonly parent?: AgentLineage;
  readonly step: [turn: number, order: number];
}

type Inherited = ReturnType<typeof currentOptions>;

/** The hook that runs an agent's sub-invokes as child workflows, where all that they need can be serialized. */
export function childWorkflowsHook(context: ParentContext): Hook {
  const lineages = new Map<string, AgentLineage>();
  let rootOptions: Inherited = {};
  function lineageOf({ parentId, parentTurn = 0, order, startedBy }: HookEvent<"invokeEnter"> | SubInvokeEvent) {
    const parent = lineages.get(parentId ?? "");
    return parent && startedBy === "agent" ? ({ parent, step: [parentTurn, order] } satisfies AgentLineage) : undefined;
  }
  return {
    name: "childWorkflows",
    invokeEnter(event) {
      const isRoot = event.parentId === undefined;
      const lineage = isRoot ? ({ step: [0, 0] } satisfies AgentLineage) : lineageOf(event);
      if (lineage) lineages.set(event.invokeId, lineage);
      if (!isRoot) return undefined;
      rootOptions = currentOptions();
      return { toolNames: Object.fromEntries(context.config.named) };
    },
    invokeExit: ({ invokeId }) => void lineages.delete(invokeId),
    onSubInvoke(event) {
      const [lineage, options] = [lineageOf(event), currentOptions()];
      if (!lineage || !hasSameParts(options, rootOptions)) return undefined;
      try {
        const args = serializeArgs(context.config, event, options);
        return args && startChildWorkflow(context, event, args, lineage).then(resultOf).catch(thrown);
      } catch (error) {
        return thrown(error);
      }
    },
  };
}

function startChildWorkflow(
  { task, workflowId, writer, requests }: ParentContext,
  { stableId, depth, signal }: SubInvokeEvent,
  args: InvokeArgs<string>,
  lineage: AgentLineage,
) {
  // The id is deterministic, so a replayed parent finds the child that it started before.
  const key = fingerprint(stableId(mapArgs(args, fingerprint))).slice(0, 20);
  const start = `${task.job.prefix}/${key}`;
  const request = () => {
    const ref = writer.toRef(JSON.stringify([mapArgs(args, (text) => writer.toRef(text, 16 * 2 ** 10))]));
    const child = { job: task.job, key, depth, parent: workflowId, work: ref, index: 0 };
    return { start, task: child, place: positionOf(lineage) };
  };
  return requests.run(start, { kind: "child", request }, signal) as Promise<ChildWorkflowEnd>;
}

const thrown = (error: unknown) => ({ supply: { kind: "throw", error: toError(error) } as const });

function resultOf({ result, fatal }: ChildWorkflowEnd) {
  try {
    return { supply: { kind: "return", value: result() } as const };
  } catch (cause) {
    if (!fatal) throw cause;
    // A child workflow has only the job-wide hooks, so its fatal error ends the root here too. An error of which only
    // the name could be serialized has lost the class that says so.
    const error = toError(cause);
    return {
      abort: error instanceof FatalError ? error : (Object.setPrototypeOf(error, FatalError.prototype) as Error),
    };
  }
}

/** Hooks, a REPL or other parts that were added below the root exist only in this process. */
function hasSameParts(options: Inherited, ofRoot: Inherited): boolean {
  return (
    options.hooks?.length === ofRoot.hooks?.length &&
    (["repl", "protocol", "maxReturnFailures"] as const).every((part) => options[part] === ofRoot[part]) &&
    [...(options.descriptions ?? [])].length === [...(ofRoot.descriptions ?? [])].length &&
    isDeepStrictEqual(options.retry, ofRoot.retry) &&
    Object.entries(options.byDepth ?? {}).every(([depth, parts]) => parts === ofRoot.byDepth?.[Number(depth)])
  );
}

function canSerialize(returns: unknown): boolean {
  if (typeof returns === "string") return !UNSERIALIZABLE_TYPE.test(returns);
  if (typeof returns !== "function")
    return returns === undefined || (isPlainObject(returns) && !("~standard" in returns));
  return (
    BUILT_IN_TYPES.has(returns.name) && Reflect.get(globalThis, returns.name) === returns && canSerialize(returns.name)
  );
}

function serializeArgs(config: WorkerConfig, event: SubInvokeEvent, options: Inherited) {
  const { names, options: given } = config;
  const { inputs, returns } = event;
  if (!canSerialize(returns)) return undefined;
  const serializer = (value: unknown, path: string) => serialize(value, path, names);
  const fromModule = ([name, value]: [string, unknown]) => name in given.scope && Object.is(given.scope[name], value);
  const scope = Object.fromEntries(Object.entries(options.scope ?? {}).filter((variable) => !fromModule(variable)));
  const inherited = options.model === given.model ? undefined : options.model;
  const model = event.model ?? inherited;
  try {
    return {
      model: model === undefined ? undefined : serializer(model, "model"),
      inheritsModel: event.model === undefined,
      scope: serializeVariables(scope, "scope", serializer),
      inputs: serializeVariables(inputs, "inputs", serializer),
      ...serializeReturns(returns, serializer),
    } satisfies InvokeArgs<string>;
  } catch (error) {
    if (error instanceof NotSerializableError) return undefined;
    throw error;
  }
}

function positionOf(child: AgentLineage): ChildPosition {
  const steps: [number, number][] = [];
  for (let at = child; at.parent; at = at.parent) steps.push(at.step);
  return steps.reverse();
}
