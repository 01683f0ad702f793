// One call of an agent, from its arguments to its result and the sample that it leaves.
import { invoke } from "../../index.js";
import { holdsAny } from "../../values/plain-data.js";
import { isReadOnce } from "../data/objects.js";
import { ScopeState } from "../data/scope-state.js";
import { mergeShapes } from "../data/shape.js";
import { inSlices } from "../data/slices.js";
import { copyWalk, DataTooLargeError } from "../data/snapshot.js";
import { type AgentDefinition, taskFor, warnOfNoReuse } from "../definition.js";
import type { CallSample } from "../learning/sample.js";
import type { TenantPrograms } from "../tenants.js";
import { type CallOverrides, invokeOptionsFor, resolveCall, withHooks } from "./call-options.js";
import { chooseProgram } from "./choose-program.js";
import { checkInputs, readonlyInputs } from "./inputs.js";
import { interceptingHook } from "./intercept.js";
import { LiveRun } from "./live-run.js";

type CallData = Pick<CallSample, "inputs" | "result">;

/**
 * Copies the inputs and the result for later trials, since the caller may change both once the call returns. If they
 * cannot be used, returns the reason instead.
 */
async function copiesOf(data: CallData, run: LiveRun, state: ScopeState): Promise<CallData | string> {
  if (holdsAny(data.result, isReadOnce)) return "its result holds a stream or an iterator";
  const changed = state.changeIn(run.modelCode);
  const reason = run.log.noReuseReason ?? (changed && `${changed} in its scope changed during it`);
  const tooLarge = (error: unknown) => (error instanceof DataTooLargeError ? error.message : "its data cannot be read");
  return reason || inSlices(copyWalk(data)).catch(tooLarge);
}

export async function callAgent(
  agent: AgentDefinition,
  findTenant: () => Promise<TenantPrograms>,
  given: unknown,
  own: CallOverrides,
): Promise<unknown> {
  const schemas = await agent.schemas();
  const [task, inputs] = [taskFor(agent, schemas), await checkInputs(agent.name, schemas.input, given)];
  const originals = Object(given);
  const views = readonlyInputs(inputs, originals);
  const options = invokeOptionsFor(agent, own, views);
  agent.stats.calls++;
  const resolved = agent.reuse ? resolveCall(agent, own, options) : undefined;
  if (resolved?.noReuseReason) warnOfNoReuse(agent, resolved.noReuseReason);
  if (!resolved || resolved.noReuseReason) return invoke({ task, ...views }, options);

  const tenant = await findTenant();
  const record = await tenant.cache.recent();
  const scopeState = new ScopeState(resolved.scope);
  const choice = await chooseProgram(agent, tenant.cache, record?.programs ?? [], { inputs, scopeState });
  const isSampled = record !== undefined && tenant.cache.wantsSample(record);
  const run = new LiveRun(choice?.reply, resolved.hides, isSampled);
  const hooked = withHooks(options, [interceptingHook(run, scopeState), run.treeHook()], [run.rootHook()]);
  const result = await invoke({ task, ...views }, hooked).finally(() => {
    if (!run.hasFallenBack) return;
    agent.stats.fallbacks++;
    if (run.program && !run.isReplayed) tenant.cache.countFallback(run.program.id);
  });

  if (run.program && !run.hasFallenBack) {
    agent.stats.reused++;
    if (choice && !run.isReplayed) tenant.cache.countServed(choice.id, mergeShapes(choice.shape, run.outcomeShape));
  } else if (record && !run.isReplayed && run.turns.length > 0) {
    const copies = isSampled && tenant.hasRoom ? await copiesOf({ inputs, result }, run, scopeState) : undefined;
    if (typeof copies === "object") {
      const { log, turns, modelCode, chars, hasFallenBack } = run;
      const recorded = { calls: log.settledCalls(), turns, modelCode, chars, hasFallenBack, programId: choice?.id };
      const { hides, backgroundOptions } = resolved;
      tenant.add({ task, originals, scopeState, hides, options: backgroundOptions(), ...copies, ...recorded });
    } else if (copies) warnOfNoReuse(agent, copies);
    else tenant.cache.countUnsampled();
  }
  return result;
}
