import { ContentFilterError, ContextOverflowError, type Hook, type Model, type ModelReply } from "jaz-ts";
import { type AgentProgram, agent } from "jaz-ts/agent";
import { iterationLimit } from "jaz-ts/hooks";
import { range, sum } from "../random.js";
import { faultIn, type Instance, instancesOf, type Stream } from "./stream.js";

/** One call of an agent, with the learning and trials that followed it. */
export interface Outcome {
  readonly index: number;
  readonly inputs: unknown;
  readonly expected: unknown;
  readonly value?: unknown;
  readonly error?: string;
  /** Absent if the call passed. */
  readonly fault?: string;
  readonly effects?: Instance["effects"];
  readonly modelCalls: number;
  /** Input and output together. Null if the server left out a count. */
  readonly tokens: number | null;
  /** The id of the program whose answer the caller got. */
  readonly servedBy?: string;
  /** Whether a program began the call and the model took over. */
  readonly fellBack: boolean;
  /** The ids of the programs that were learnt from this call. */
  readonly learnt: readonly string[];
}

export interface StreamResult {
  readonly name: string;
  readonly kind: Stream["kind"];
  /** The indexes of the instances with the changed shape or the rare case. */
  readonly changed: readonly number[];
  readonly programs: readonly AgentProgram[];
  readonly withReuse: readonly Outcome[];
  readonly withoutReuse: readonly Outcome[];
}

interface RunOptions {
  readonly model: Model;
  readonly instances: number;
  readonly parallel: number;
  log(line: string): void;
  save(result: StreamResult): Promise<void>;
}

/** A small model may repeat one mistake for ever. */
const MAX_TURNS = 4;

/** The model's server failed after its retries, which says nothing about the agent. */
export class OutageError extends Error {}

function tokensIn(replies: readonly ModelReply[]): number | null {
  const total = sum(replies.map(({ usage }) => (usage ? usage.inputTokens + usage.outputTokens : Number.NaN)));
  return Number.isNaN(total) ? null : total;
}

/** An agent for the stream, whose calls must come one after another so that each gets its own counts. */
function measuredAgent({ name, task, input, returns }: Stream, model: Model, reuse: boolean) {
  const replies: ModelReply[] = [];
  let outage: unknown;
  // Counted at the model, because a failure of learning never reaches the caller.
  const metered: Model = {
    ...model,
    async complete(request) {
      try {
        const reply = await model.complete(request);
        replies.push(reply);
        outage = undefined;
        return reply;
      } catch (error) {
        const isAgentsFault = error instanceof ContextOverflowError || error instanceof ContentFilterError;
        if (!isAgentsFault && !request.signal.aborted) outage = error;
        throw error;
      }
    },
  };
  const run = agent({ name, task, input, returns, model: metered, reuse, hooks: [iterationLimit({ max: MAX_TURNS })] });
  const knownPrograms = new Set<string>();

  async function call({ inputs, scope, expected, effects }: Instance, index: number): Promise<Outcome> {
    const { reused, fallbacks } = run.stats;
    let programId: string | undefined;
    const hook: Hook = {
      name: "eval",
      queryExit({ original }) {
        programId ??= original?.program?.id;
      },
    };
    const ending = await run(inputs, { scope, hooks: [hook] }).then(
      (value) => ({ value }),
      (error) => ({ error: String(error) }),
    );
    await run.idle();
    if (outage) throw new OutageError(`${name}, call ${index + 1}: ${outage}`, { cause: outage });
    const learnt = (await run.programs()).map(({ id }) => id).filter((id) => !knownPrograms.has(id));
    for (const id of learnt) knownPrograms.add(id);
    const own = replies.splice(0);
    return {
      index,
      inputs,
      expected,
      effects,
      ...ending,
      modelCalls: own.length,
      tokens: tokensIn(own),
      servedBy: run.stats.reused > reused ? programId : undefined,
      fellBack: run.stats.fallbacks > fallbacks,
      learnt,
    };
  }
  return { call, programs: () => run.programs() };
}

const scored = (stream: Stream, instance: Instance, outcome: Outcome): Outcome => ({
  ...outcome,
  fault: outcome.error ? "threw" : faultIn(stream, instance, outcome.value),
});

function progressLine({ fault, modelCalls, servedBy, fellBack, learnt }: Outcome): string {
  const notes = [servedBy && "served", fellBack && "fell back", learnt.length > 0 && "learnt a program"];
  return [fault ?? "passed", `${modelCalls} model call${modelCalls === 1 ? "" : "s"}`, ...notes]
    .filter(Boolean)
    .join(", ");
}

/** After a failure it starts nothing new, and lets the work in flight end so that its replies are saved. */
async function mapInParallel<Item, Result>(
  items: readonly Item[],
  parallel: number,
  work: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const [waiting, results, errors] = [[...items.entries()], [] as Result[], [] as unknown[]];
  const worker = async () => {
    for (let next = waiting.shift(); next && errors.length === 0; next = waiting.shift()) {
      results[next[0]] = await work(next[1], next[0]);
    }
  };
  await Promise.all(range(parallel).map(() => worker().catch((error) => errors.push(error))));
  if (errors.length > 0) throw errors[0];
  return results;
}

function runWithoutReuse(stream: Stream, { model, instances, parallel, log }: RunOptions): Promise<Outcome[]> {
  return mapInParallel(instancesOf(stream, instances), parallel, async (instance, index) => {
    const outcome = scored(stream, instance, await measuredAgent(stream, model, false).call(instance, index));
    log(`${stream.name} without reuse [${index + 1}/${instances}]: ${progressLine(outcome)}`);
    return outcome;
  });
}

async function runWithReuse(stream: Stream, { model, instances, log }: RunOptions) {
  const { call, programs } = measuredAgent(stream, model, true);
  const calls: [Instance, Outcome][] = [];
  for (const [index, instance] of instancesOf(stream, instances).entries()) {
    const outcome = await call(instance, index);
    calls.push([instance, outcome]);
    log(`${stream.name} with reuse [${index + 1}/${instances}]: ${progressLine(scored(stream, instance, outcome))}`);
  }
  // Scored last, so that an effect which later learning has on an earlier call's world counts too.
  const withReuse = calls.map(([instance, outcome]) => scored(stream, instance, outcome));
  return { programs: await programs(), withReuse };
}

/** Runs every stream without reuse, and then with it. Streams share nothing, so `parallel` of them run at once. */
export async function evaluate(streams: readonly Stream[], options: RunOptions): Promise<StreamResult[]> {
  const { instances, parallel, save } = options;
  const baselines: [Stream, Outcome[]][] = [];
  for (const stream of streams) baselines.push([stream, await runWithoutReuse(stream, options)]);
  return mapInParallel(baselines, parallel, async ([stream, withoutReuse]) => {
    const changed = range(instances).filter((index) => stream.isChanged?.(index, instances));
    const { name, kind } = stream;
    const result = { name, kind, changed, ...(await runWithReuse(stream, options)), withoutReuse };
    await save(result);
    return result;
  });
}
