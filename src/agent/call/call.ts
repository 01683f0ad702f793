// One call of an agent, from its arguments to its result and the sample that it leaves.
import type { InvokeOptions } from "../../core/options.js";
import { invoke, readonly } from "../../index.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { dataOf } from "../../values/readonly-view.js";
import { type AgentDefinition, taskFor } from "../definition.js";
import { type DataShape, isTooLarge, mergeShapes, shapeOfData } from "../shape.js";
import type { TenantPrograms } from "../tenants.js";
import { type CallOverrides, invokeOptionsFor, surroundingsOf, withHooks } from "./call-options.js";
import { chooseProgram } from "./choose-program.js";
import { intercept } from "./intercept.js";
import { isData, type NamedData, UnwatchableError } from "./scope.js";
import { WatchedRun } from "./watched-run.js";

/** The scope is the same in most calls, so only small data in it is worth looking at each time. */
const MAX_SCOPE_VALUES = 500;

interface PreparedCall {
  readonly task: string;
  /** Read-only. */
  readonly inputs: NamedData;
  readonly options: InvokeOptions;
}

async function prepare(agent: AgentDefinition, given: unknown, own: CallOverrides): Promise<PreparedCall> {
  const schemas = await agent.schemas();
  const verdict = (await schemas.input?.check(given).catch((error) => ({ problem: messageOf(error) }))) ?? {
    value: given,
  };
  if ("problem" in verdict) throw new UsageError(`The inputs of ${agent.name} are wrong: ${verdict.problem}`);
  if (!isPlainObject(verdict.value) || Object.hasOwn(verdict.value, "task")) {
    throw new UsageError(`${agent.name} takes an object of named inputs, such as { invoice }, with none named "task".`);
  }
  try {
    const inputs = readonly(verdict.value);
    return { task: taskFor(agent, schemas), inputs, options: invokeOptionsFor(agent, own, inputs) };
  } catch (cause) {
    const found = /but data(.*?)\. Pass/s.exec(messageOf(cause))?.[1];
    if (!found) throw cause;
    throw new UsageError(`The inputs of ${agent.name} must be plain data, but inputs${found}. Put that in scope.`);
  }
}

/** A program may have a value of the scope written into it, so a change there counts as a change of the inputs does. */
const shapeOfScope = (scope: NamedData): DataShape[] =>
  Object.entries(scope).map(([name, value]) =>
    shapeOfData(`scope ${name}`, [isData(value) ? value : null], MAX_SCOPE_VALUES),
  );

export async function callAgent(
  agent: AgentDefinition,
  findTenant: () => Promise<TenantPrograms>,
  given: unknown,
  own: CallOverrides,
): Promise<unknown> {
  const call = await prepare(agent, given, own);
  const { task, inputs, options } = call;
  agent.stats.calls++;
  if (!agent.reuse) return invoke({ task, ...inputs }, options);
  const cannotLearn = (why: string) => agent.warn("JAZ_AGENT_NO_REUSE", `cannot learn from a call, because ${why}.`);
  const withoutReuse = (why: string) => {
    cannotLearn(why);
    return invoke({ task, ...inputs }, options);
  };
  const { scope, hides, obstacle, background } = surroundingsOf(agent, options);
  if (obstacle) return withoutReuse(obstacle);
  const inputShape = shapeOfData("inputs", [inputs]);
  if (isTooLarge(inputShape)) return withoutReuse("its inputs are too large or too deep");
  const shape: DataShape = Object.assign({}, inputShape, ...shapeOfScope(scope));

  const tenant = await findTenant();
  const programs = await tenant.cache.recent();
  const choice = chooseProgram(agent, tenant.cache, programs ?? [], { shape, inputNames: Object.keys(inputs) });
  const run = new WatchedRun(choice.reply, hides);
  let intercepted: ReturnType<typeof intercept>;
  try {
    intercepted = intercept(scope, run);
  } catch (error) {
    if (error instanceof UnwatchableError) return withoutReuse(`${error.message}; put plain functions in its scope`);
    throw error;
  }

  const watched = withHooks(options, [intercepted.hook, run.treeHook()], [run.rootHook()]);
  const result = await invoke({ task, ...inputs }, { ...watched, scope: intercepted.scope }).finally(() => {
    if (!run.hasFallenBack) return;
    agent.stats.fallbacks++;
    if (run.program && !run.isReplayed) tenant.cache.count(run.program.id, undefined);
  });
  if (run.program && !run.hasFallenBack) {
    agent.stats.reused++;
    if (!run.isReplayed) tenant.cache.count(run.program.id, mergeShapes(shape, run.resultShape));
    return result;
  }
  if (!programs || run.isReplayed || run.turns.length === 0 || !tenant.hasRoom) return result;
  // The caller may change its inputs and the result as soon as it has that.
  const { log, turns, modelCode, chars } = run;
  const copies = { inputs: log.copy("an input", dataOf(inputs)), result: log.copy("its result", result) };
  if (log.obstacle) cannotLearn(log.obstacle);
  else {
    const recorded = { calls: [...log.calls], turns, modelCode, chars, programId: choice.programId };
    tenant.add({ task, shape, scope, hides, options: background(), ...copies, ...recorded });
  }
  return result;
}
