import { realBuiltIn } from "../values/agent-code.js";
import { replFailure } from "../values/errors.js";
import { expandPrompts } from "../values/prompt.js";
import { compileSchema } from "../values/schema.js";
import { agentInvoke } from "./agent-invoke.js";
import { contextAt, currentContext, inContext } from "./context.js";
import { callBack, complete, emit, send, spanContextOf, withExit } from "./dispatch.js";
import { enforceReturns } from "./exec.js";
import { type Defaults, Frame, type InstalledHook } from "./frame.js";
import { adoptTools } from "./given-tools.js";
import { runLoop } from "./loop.js";
import { markError } from "./mark-error.js";
import { checkOptions, type InvokeOptions } from "./options.js";
import { openTranscript } from "./prompting.js";
import type { Brief } from "./protocol.js";
import type { FinalResult, HistoryEntry, ReplSession } from "./repl.js";
import { INVOKE_BYTES } from "./run-memory.js";
import { serveOtherCopies } from "./runner.js";
import { withSetup } from "./setup.js";
import { nameTools } from "./tool-names.js";
import { currentCaller } from "./turn.js";
import { reserveMemory } from "./turn-memory.js";
import { checkVariables, namedInputs } from "./variables.js";
import { yieldIfBusy } from "./yield-if-busy.js";

export interface Request {
  readonly inputs: unknown;
  readonly options: InvokeOptions;
  /** Agent code wrote the options. */
  readonly untrusted?: boolean;
}

/** Runs one invoke, as a child of whichever invoke the calling code works for. */
export async function startInvoke(defaults: Defaults, request: Request): Promise<unknown> {
  checkOptions("invoke", request.options);
  const context = currentContext();
  const frame = new Frame(defaults, context, request.options);
  const reserved = context.position ? reserveMemory(context.position, INVOKE_BYTES) : 0;
  const running = inContext(contextAt({ frame, lifetime: frame.lifetime }), () => runInvoke(frame, request, reserved));
  context.position?.frame.pending.add(running);
  const turn = context.position?.turn;
  turn?.pending.add(running);
  if (turn) running.catch((error: unknown) => markError(turn.caller, error, true));
  return running;
}

serveOtherCopies(startInvoke);

async function runInvoke(frame: Frame, { inputs, options, untrusted }: Request, reserved: number): Promise<unknown> {
  try {
    const whole = new Set<string>();
    const proposal = {
      inputs: expandPrompts(namedInputs(inputs), whole),
      scope: expandPrompts(frame.settings.scope, whole),
      whole,
      byAgent: untrusted === true,
    };
    checkVariables(frame.repl, proposal.inputs, proposal.scope);
    const elsewhere = frame.parent && frame.defaults.spread?.send(frame, proposal.inputs, options);
    if (elsewhere) return await elsewhere;
    // This await also gets a child off the stack of the agent code that started it.
    await yieldIfBusy(true);
    if (options.returns !== undefined)
      frame.returns = await compileSchema(realBuiltIn(options.returns), { name: "returns", untrusted });
    return await withSetup(frame, async () => {
      const result = await invokeSpan(frame, proposal);
      if (result.kind === "throw") throw result.error;
      return result.value;
    });
  } finally {
    frame.memory.release(reserved);
    frame.lifetime.end("The invoke that this belongs to has ended, so it can start no sub-invoke or tool call.");
  }
}

interface Proposal {
  inputs: Readonly<Record<string, unknown>>;
  scope: Readonly<Record<string, unknown>>;
  readonly whole: Set<string>;
  readonly byAgent: boolean;
}

function invokeSpan(frame: Frame, { inputs, scope, whole, byAgent }: Proposal): Promise<FinalResult> {
  const site = spanContextOf(frame);
  const { key, parentTurn, order } = frame;
  const startedBy = frame.initiator ?? (byAgent ? "agent" : "host");
  const facts = { key, parentTurn, order, startedBy, language: frame.repl.language } as const;
  const stages = async () => {
    const agents = byAgent ? { ...scope, ...inputs } : {};
    const features = { recursion: true, history: true };
    const fields = () => ({ ...facts, inputs, scope });
    await emit(site, "invokeEnter", fields, (effects) => {
      features.recursion &&= effects.recursion !== false;
      features.history &&= effects.history !== false;
      frame.fallbackModel ??= effects.fallbackModel;
      if (!effects.inputs) return;
      const changed = expandPrompts(effects.inputs, whole);
      checkVariables(frame.repl, changed, scope);
      inputs = changed;
    });
    const hosts = Object.keys({ ...scope, ...inputs }).filter((name) => !Object.hasOwn(agents, name));
    [inputs, scope] = [adoptTools(inputs), adoptTools(scope)];
    frame.variables = { ...scope, ...inputs };
    const named = frame.parent ? [] : (frame.defaults.spread?.named ?? []);
    nameTools(frame, [...named, ...hosts.map((name) => [name, frame.variables[name]] as const)]);

    const supplied = await send(site, "invoke", fields);
    const listed = (values: object) =>
      Object.entries(values).map(([name, value]) => ({ name, value, whole: whole.has(name) }));
    const brief = { ...features, repl: frame.repl, returns: frame.returns?.type };
    const given = supplied ?? (await runAgent(frame, { ...brief, inputs: listed(inputs), scope: listed(scope) }));

    const result = await checkFinalResult(frame, given);
    const verifiers: [InstalledHook, (result: FinalResult) => unknown][] = [];
    const completion = { ...facts, result, supplied: supplied !== undefined };
    const completed = await complete(site, "invoke", completion, ({ verify }, installed) => {
      if (verify) verifiers.push([installed, verify]);
    });
    const final = Object.freeze(await checkFinalResult(frame, completed));
    for (const [installed, verify] of verifiers) {
      await callBack(site, installed, "verify", () => verify(final));
      site.lifetime.check();
    }
    return final;
  };
  // What this invoke started has ended before its Exit, so spans nest.
  const thenSettle = () => stages().finally(() => frame.pending.settled());
  return withExit(site, "invokeExit", () => facts, thenSettle);
}

/** With no turn left in which to mend it, a value of the wrong type is the invoke's error. */
async function checkFinalResult(frame: Frame, result: FinalResult): Promise<FinalResult> {
  const checked = await enforceReturns(frame, result);
  return checked.kind === "continue" ? { kind: "throw", error: checked.error as Error } : checked;
}

async function runAgent(frame: Frame, facts: Brief): Promise<FinalResult> {
  const { brief, opening } = await openTranscript(frame, facts);
  const history: HistoryEntry[] | undefined = brief.history ? [] : undefined;
  const invoke = agentInvoke(frame.repl, (request) => startInvoke(frame.defaults, request));
  const session = openSession(frame, {
    ...frame.protocol.variables?.(brief),
    ...(brief.recursion && { invoke }),
    ...(history && { __history__: history }),
  });
  try {
    return await runLoop(frame, { opening, session, history });
  } finally {
    frame.work.end("The invoke that this belongs to has ended, so it can start no sub-invoke or tool call.");
    session.close();
  }
}

function openSession(frame: Frame, ours: object): ReplSession {
  try {
    return frame.repl.open({ variables: { ...frame.variables, ...ours }, currentCaller: () => currentCaller(frame) });
  } catch (cause) {
    throw replFailure(cause);
  }
}
