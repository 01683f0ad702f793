import type { Model } from "../../core/model.js";
import { budgetPool } from "../../hooks/budget/budget-pool.js";
import { BudgetExhaustedError } from "../../hooks/errors.js";
import { dollars, plural } from "../../hooks/format.js";
import { iterationLimit } from "../../hooks/limits/iteration-limit.js";
import { invoke, withOptions } from "../../index.js";
import { proxyVariableFor } from "../../models/http.js";
import { findListing } from "../../models/prices.js";
import { type ModelSource, serverOwnerOf } from "../../models/source.js";
import { AuthenticationError, ConnectionError, JazError, QuotaError, UsageError } from "../../values/errors.js";
import { painter, terminalText } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import type { Flags } from "../flags.js";
import { usageMeter } from "../meter.js";
import { EXIT, errorSentence, usageText } from "../report.js";
import { redactKeys } from "../setup/keys.js";
import { prepareModel } from "../setup/local-model.js";
import { buildModel, checkPriced, checkReady, chooseModel, closeModel, sourceOf } from "../setup/model-choice.js";
import { servedWindow } from "../setup/model-list.js";
import { probe } from "../setup/probe.js";
import { readSettings } from "../setup/settings.js";
import * as findings from "./findings.js";
import { type DoctorPlan, INVOKE_TURNS, NUMBERS, planFor, REPLY_TOKENS } from "./plan.js";

type ReportFinding = (check: string, finding: findings.Finding) => void;

interface CheckTarget {
  readonly model: Model;
  /** Undefined for providers with their own backend, such as `local` and `copilot`. */
  readonly source: ModelSource | undefined;
  readonly plan: DoctorPlan;
  readonly signal: AbortSignal;
}

const COLOURS = { ok: "green", note: "yellow", skip: "yellow", FAILED: "red" } as const;

const print = (line: string) => void process.stdout.write(`${line}\n`);
const failure = (error: unknown): findings.Finding => [
  error instanceof BudgetExhaustedError ? "skip" : "FAILED",
  errorSentence(error),
];

/** `jaz doctor`: tests the chosen model with a few small calls, and returns the exit code. */
export async function doctor(flags: Flags): Promise<number> {
  const choice = chooseModel(flags, readSettings());
  if (!choice) checkReady(choice);
  const model = buildModel(choice);
  checkPriced(model, flags);
  const source = sourceOf(choice);
  const hosted = source !== undefined && !["ollama", undefined].includes(serverOwnerOf(source));
  const plan = planFor(model, hosted);
  const budget = {
    ...plan.budget,
    calls: Math.min(plan.budget.calls, flags.maxCalls ?? Infinity),
    ...(flags.maxCost !== undefined && { usd: Math.min(flags.maxCost, plan.budget.usd ?? Infinity) }),
  };
  print(terminalText(`Checking ${model.id}${serverText(source)}.\n${costText(model, budget)}\n`));

  const statuses: string[] = [];
  const report: ReportFinding = (check, [status, text]) => {
    statuses.push(status);
    const label = painter(process.stdout)(COLOURS[status], status.padEnd(6));
    print(`${label}  ${check.padEnd(9)}  ${terminalText(redactKeys(text))}`);
  };
  const { signal } = new AbortController();
  await prepareModel(choice.id, signal);
  const meter = usageMeter();
  const started = performance.now();
  await withOptions({ hooks: [meter, budgetPool(budget)] }, () =>
    runChecks({ model, source, plan, signal }, report),
  ).finally(() => closeModel(model));
  const [failed, skipped] = ["FAILED", "skip"].map((status) => statuses.includes(status));
  print(terminalText(`\n${model.id} ${failed ? "failed the check" : skipped ? "was not fully checked" : "works"}.`));
  if (meter.usage.turns > 0) print(usageText(meter.usage, performance.now() - started, "call"));
  return failed || skipped ? EXIT.failed : EXIT.done;
}

function serverText(source: ModelSource | undefined): string {
  if (!source?.baseUrl) return "";
  const proxy = proxyVariableFor(source.baseUrl);
  return ` at ${new URL(source.baseUrl).origin}${proxy ? `, with the proxy in ${proxy}` : ""}`;
}

function costText({ exceedsCeiling }: Model, { calls, tokens, usd }: DoctorPlan["budget"]): string {
  const size = `This makes up to ${plural(calls, "small call")}`;
  const caveat = exceedsCeiling ? " The provider cannot be held to that, as it takes no limit on all of a reply." : "";
  if (usd === undefined)
    return `${size}, of at most ${formatCount(tokens)} tokens in all, at an unknown price.${caveat}`;
  return usd === 0 ? `${size}, which cost nothing.` : `${size}, which cost at most ${dollars(usd)} in all.${caveat}`;
}

async function runChecks(target: CheckTarget, report: ReportFinding): Promise<void> {
  const { model, source, plan, signal } = target;
  if (!(await checkFirstCall(target, report))) return;
  const ownServer = source && serverOwnerOf(source) === undefined;
  report("Window", findings.windowFinding(model, ownServer ? await servedWindow(source, signal) : undefined));
  const [first, second] = plan.cache;
  report("Ceiling", await probe(model, first).then(({ reply }) => findings.outputLimitFinding(reply), failure));
  report("Caching", await probe(model, second).then(({ reply }) => findings.cachingFinding(reply), failure));
  report("Invoke", await checkInvoke(model).catch(failure));
}

/** Returns whether the model answered. */
async function checkFirstCall({ model, source, plan }: CheckTarget, report: ReportFinding): Promise<boolean> {
  const started = performance.now();
  try {
    const result = await probe(model, plan.greeting);
    const { key, keySource = key && "JAZ_API_KEY" } = source?.access() ?? {};
    if (source) report("Key", ["ok", keySource ? `Accepted: ${keySource}.` : "The server needs none."]);
    report("Model", findings.modelFinding(performance.now() - started, source && findListing(source).retires));
    report("Streaming", findings.streamingFinding(result));
    report("Usage", findings.usageFinding(result.reply));
    report("Price", findings.priceFinding(model, result.reply));
    return true;
  } catch (error) {
    if (!(error instanceof JazError)) throw error;
    report(checkThatFailed(error), failure(error));
    return false;
  }
}

function checkThatFailed(error: Error): string {
  if (error instanceof AuthenticationError) return "Key";
  if (error instanceof QuotaError) return "Account";
  if (error instanceof UsageError) return "Setup";
  return error instanceof ConnectionError ? "Server" : "Model";
}

async function checkInvoke(model: Model): Promise<findings.Finding> {
  const meter = usageMeter();
  const short = { name: "shortReplies", querySend: () => ({ maxOutputTokens: REPLY_TOKENS }) };
  const hooks = [meter, short, iterationLimit({ max: INVOKE_TURNS })];
  const inputs = { task: "Add up the numbers", numbers: NUMBERS };
  const total = await invoke(inputs, { model, returns: Number, hooks, retry: { retries: 0 } });
  const expected = NUMBERS.reduce((sum, number) => sum + number);
  if (total !== expected)
    return ["FAILED", `Asked for a sum that is ${expected}, it returned ${total}; try a stronger model.`];
  return ["ok", `It wrote code that added four numbers, in ${plural(meter.usage.turns, "turn")}, under a budget.`];
}
