import { realBuiltIn } from "../values/agent-code.js";
import { UsageError } from "../values/errors.js";
import type { OwnMember } from "../values/own-members.js";
import { expandPrompts } from "../values/prompt.js";
import { dataOf, isView } from "../values/readonly-view.js";
import { compileSchema } from "../values/schema.js";
import { agentInvoke } from "./agent-invoke.js";
import { AgentState } from "./agent-state.js";
import { contextAt, currentContext, inContext, layersIn } from "./context.js";
import { serveOtherCopies } from "./copy-bridge.js";
import { resultSchema } from "./delegation.js";
import { complete, emit, runHookCallback, send, spanContextOf, withExit } from "./dispatch.js";
import { withDetails } from "./failure.js";
import { type Defaults, Frame, type InstalledHook } from "./frame.js";
import { adoptTools } from "./given-tools.js";
import { runLoop } from "./loop.js";
import { markError } from "./mark-error.js";
import { checkOptions, type InvokeOptions } from "./options.js";
import { openTranscript } from "./prompting.js";
import type { Brief } from "./protocol.js";
import { type FinalResult, usesLanguageV1 } from "./repl.js";
import { checkFinalResult } from "./returns.js";
import { INVOKE_BYTES } from "./run-memory.js";
import { withSetup } from "./setup.js";
import { offerSubInvoke } from "./sub-invoke.js";
import { nameTools } from "./tool-names.js";
import { reserveMemory } from "./turn-memory.js";
import { NO_USAGE, type RunUsage, sumUsage } from "./usage.js";
import { checkVariables, namedInputs } from "./variables.js";
import { yieldIfBusy } from "./yield-if-busy.js";

interface InvokeRequest {
  readonly inputs: unknown;
  readonly options: InvokeOptions;
  /** True if agent code wrote the inputs and options. */
  readonly untrusted?: boolean;
  /** True for `return invoke(…)` in agent code. */
  readonly isTailCall?: boolean;
  /** What the agent has from the earlier messages of a conversation. */
  readonly state?: AgentState;
}

const INVOKE_ENDED = "The invoke that this belongs to has ended, so it can start no sub-invoke or tool call.";

/** Runs one invoke, as a child of whichever invoke the calling code works for. */
export async function startInvoke(defaults: Defaults, request: InvokeRequest): Promise<unknown> {
  const { options } = request;
  checkOptions("invoke", options);
  const context = currentContext();
  if (context.position && options.parentDepth) {
    throw new UsageError("parentDepth is for an invoke whose parent is in another process; leave it out here.");
  }
  const frame = new Frame(defaults, context, layersIn(context, options.useDefaults), options);
  if (request.untrusted && options.key !== undefined) frame.isAgentKey = true;
  request.state?.repl.handOver(frame);
  const reserved = context.position ? reserveMemory(context.position, INVOKE_BYTES) : 0;
  const turn = context.position?.turn;
  // In version 1 of the language, a delegate was not told its caller's type, and a child's error had no details.
  const isLanguageV1 = request.untrusted === true && usesLanguageV1(turn?.chance);
  const inheritedReturns =
    request.isTailCall && options.returns === undefined && !isLanguageV1 && frame.parent?.returns;
  if (inheritedReturns) frame.returns = inheritedReturns.forDelegate ?? inheritedReturns;
  const run = () => runInvoke(frame, request, { reserved, hasDetails: !isLanguageV1 });
  const running = inContext(contextAt({ frame, lifetime: frame.lifetime }), run);
  context.position?.frame.pending.add(running);
  turn?.pending.add(running);
  if (turn) running.catch((error: unknown) => markError(turn, error, true));
  return running;
}

serveOtherCopies(startInvoke);

async function runInvoke(
  frame: Frame,
  request: InvokeRequest,
  { reserved, hasDetails }: { reserved: number; hasDetails: boolean },
): Promise<unknown> {
  const { inputs, options, untrusted = Boolean(options.parentDepth), state = new AgentState() } = request;
  let supplied: FinalResult | undefined;
  try {
    const whole = new Set<string>();
    const proposal = {
      inputs: expandPrompts(namedInputs(inputs), whole),
      scope: expandPrompts(frame.settings.scope, whole),
      whole,
      byAgent: untrusted,
    };
    checkVariables(frame.repl, proposal.inputs, proposal.scope);
    const given = { returns: options.returns ?? frame.returns?.portable, model: options.model };
    const offered = offerSubInvoke(frame, { ...factsOf(frame, untrusted), inputs: proposal.inputs }, given);
    supplied = (offered instanceof Promise ? await offered : offered)?.supply;
    if (supplied) {
      // What it cost elsewhere is not known here.
      frame.usage = { ...NO_USAGE, costUsd: undefined };
      return valueOrThrow(supplied);
    }
    // A child's prompt shows its inputs, so it must not depend on how far the code that started it has got meanwhile.
    const suspended = frame.parent?.session?.whenSuspended?.();
    if (suspended) await suspended;
    // This await also gets a child off the stack of the agent code that started it.
    await yieldIfBusy(true);
    if (options.returns !== undefined) {
      const compiled = await compileSchema(realBuiltIn(options.returns), { name: "returns", untrusted });
      frame.returns = resultSchema(compiled, options.returns);
    }
    return await withSetup(frame, async () => valueOrThrow(await invokeSpan(frame, proposal, state)));
  } catch (error) {
    // Nothing is known here of an invoke that a hook ran elsewhere.
    if (supplied || !hasDetails) throw error;
    throw withDetails(error, { frame, state, isForAgent: request.untrusted === true });
  } finally {
    if (frame.parent) frame.parent.usage = sumUsage(frame.parent.usage, frame.usage);
    frame.memory.release(reserved);
    frame.lifetime.end(INVOKE_ENDED);
  }
}

const markOutput = (text: string) => currentContext().position?.turn?.markWording(text);

function valueOrThrow(result: FinalResult): unknown {
  if (result.kind === "throw") throw result.error;
  return result.value;
}

function factsOf({ key, isAgentKey, parentTurn, order, initiator, repl, budgets }: Frame, byAgent: boolean) {
  const startedBy = initiator ?? (byAgent ? "agent" : "host");
  return {
    key,
    isAgentKey,
    parentTurn,
    order,
    startedBy,
    language: repl.language,
    capabilities: repl.capabilities,
    budgets,
  } as const;
}

interface ProposedVariables {
  inputs: Readonly<Record<string, unknown>>;
  scope: Readonly<Record<string, unknown>>;
  readonly whole: Set<string>;
  readonly byAgent: boolean;
}

function invokeSpan(
  frame: Frame,
  { inputs, scope, whole, byAgent }: ProposedVariables,
  state: AgentState,
): Promise<FinalResult> {
  const span = spanContextOf(frame);
  const facts = { ...factsOf(frame, byAgent), conversation: state.continuation?.conversation };
  const stages = async () => {
    const agentVariables = byAgent ? { ...scope, ...inputs } : {};
    const named: OwnMember[] = [];
    const fields = () => ({ ...facts, inputs, scope });
    await emit(span, "invokeEnter", fields, (effects) => {
      frame.hasRecursion &&= effects.recursion !== false;
      frame.hasHistory &&= effects.history !== false;
      frame.fallbackModel ??= effects.fallbackModel;
      if (effects.isLastTurn) frame.lastTurnTests.push(effects.isLastTurn);
      for (const entry of Object.entries(effects.toolNames ?? {})) named.push(entry);
      if (!effects.inputs) return;
      const changed = expandPrompts(effects.inputs, whole);
      checkVariables(frame.repl, changed, scope);
      inputs = changed;
    });
    const hostNames = Object.keys({ ...scope, ...inputs }).filter((name) => !Object.hasOwn(agentVariables, name));
    [inputs, scope] = [adoptTools(inputs), adoptTools(scope)];
    frame.variables = { ...scope, ...inputs };
    if (byAgent && frame.parent) frame.readonlyData = frame.parent.readonlyData;
    for (const view of Object.values(frame.variables).filter(isView)) frame.readonlyData.add(dataOf(view as object));
    nameTools(frame, [...named, ...hostNames.map((name) => [name, frame.variables[name]] as const)]);

    const supplied = await send(span, "invoke", fields);
    const listed = (values: object) =>
      Object.entries(values).map(([name, value]) => ({ name, value, whole: whole.has(name) }));
    const { hasRecursion: recursion, hasHistory: history } = frame;
    const brief = { recursion, history, repl: frame.repl, returns: frame.returns?.type, markOutput };
    const variables = { inputs: listed(inputs), scope: listed(scope), variableNames: Object.keys(frame.variables) };
    const given = supplied ?? (await runAgent(frame, { ...brief, ...variables }, state));
    // The caller's own code need not give a result, so there is none for hooks to check.
    if (facts.conversation?.isCode) return given;

    const result = await checkFinalResult(frame, given);
    const verifiers: [InstalledHook, (result: FinalResult) => unknown][] = [];
    const completion = { ...facts, result, supplied: supplied !== undefined };
    const completed = await complete(span, "invoke", completion, ({ verify }, installed) => {
      if (verify) verifiers.push([installed, verify]);
    });
    const final = Object.freeze(await checkFinalResult(frame, completed));
    for (const [installed, verify] of verifiers) {
      await runHookCallback(span, installed, "verify", () => verify(final));
      span.lifetime.check();
    }
    return final;
  };
  // Work that this invoke started must end before the invoke's Exit stage, so that spans nest.
  const thenSettle = () => stages().finally(() => frame.pending.settled());
  const ending = () => ({ ...facts, usage: Object.freeze(frame.usage) });
  return withExit(span, "invokeExit", ending, thenSettle, ({ usage }) => {
    if (usage) frame.usage = sumUsage(NO_USAGE, usage as RunUsage);
  });
}

async function runAgent(frame: Frame, facts: Brief, state: AgentState): Promise<FinalResult> {
  const { continuation } = state;
  const invoke = agentInvoke(frame.repl, (request) => startInvoke(frame.defaults, request));
  const openRepl = async (brief: Brief) => {
    if (frame.repl.prepare) await frame.lifetime.race(frame.repl.prepare());
    await state.openRepl(frame, {
      ...frame.variables,
      ...frame.protocol.variables?.(brief),
      ...(brief.recursion && { invoke }),
      ...(brief.history && { __history__: state.history }),
    });
  };
  try {
    // A conversation's next message says what could not be restored, so the REPL comes first.
    if (continuation?.from.variables) await openRepl(facts);
    const { brief, opening, restore } = await openTranscript(frame, facts, continuation);
    if (restore) state.startFrom(frame, restore);
    else state.startWith(opening);
    if (!state.isReplCurrent) await openRepl(brief);
    return await runLoop(frame, state);
  } finally {
    frame.loopLifetime.end(INVOKE_ENDED);
    frame.session = undefined;
    if (!continuation) state.repl.close();
  }
}
