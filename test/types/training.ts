import { invoke, type Model, type ReplyTokens } from "jaz-ts";
import { copilotModel, localModel, sglangModel, vllmModel } from "jaz-ts/models";
import {
  type Rollout,
  rollouts,
  type Sample,
  toFlat,
  toPieces,
  toSkyRl,
  toTextSamples,
  toTurns,
  writeJsonLines,
} from "jaz-ts/training";

const policy = sglangModel("Qwen/Qwen3-8B", { temperature: 1, templateVariables: { enable_thinking: false } });
const local = localModel("./a.gguf", { lora: ["./b.gguf", { path: "./c.gguf", scale: 0.5 }] });
export const models: Model[] = [policy, local, vllmModel("m", { tokenizer: "./folder" }), copilotModel("gpt-5-mini")];

const recorder = rollouts();
await invoke({ task: "Count" }, { model: policy, hooks: [recorder] });
export const samples: Sample[] = [toFlat, toPieces, toTurns].flatMap((to) => recorder.rollouts.flatMap<Sample>(to));
await writeJsonLines(
  "data.jsonl",
  samples.map((sample) => ({ ...sample, reward: sample.outcome === "returned" ? 1 : 0 })),
);

await writeJsonLines(
  "data.jsonl",
  samples.map((sample, group) => ({ ...sample, group, reward: sample.outcome === "returned" })),
);

export interface NumberedSample extends Sample {
  group: number;
  reward: boolean;
}
export interface ScoredRollout extends Rollout {
  reward: number;
}
for (const rollout of recorder.rollouts) rollout.reward = 1;

const episode = recorder.episode({ group: "count" });
await invoke({ task: "Count" }, { model: policy, hooks: [episode] });
recorder.label(episode, { reward: 1 });
for (const rollout of recorder.rollouts) recorder.label(rollout, { group: rollout.key ?? "other" });
await writeJsonLines("text.jsonl", rollouts({ tokens: false }).rollouts.flatMap(toTextSamples));
export const rewards: number[] = toSkyRl(recorder.rollouts).rewards;

export const version: string = await policy.updateWeightsFromDisk({ model_path: "/new", flush_cache: false });
await policy.pauseGeneration();
export const tokens: ReplyTokens = { promptIds: [1], sampledIds: [2], logprobs: [-0.5] };

// @ts-expect-error a rollout is not a sample
await writeJsonLines("data.jsonl", recorder.rollouts);
// @ts-expect-error the path is required
await policy.updateWeightsFromDisk({ weight_version: "2" });
// @ts-expect-error there is no such mode
await policy.pauseGeneration({ mode: "stop" });
// @ts-expect-error a local model has no server
localModel("./a.gguf", { baseUrl: "http://localhost" });
// @ts-expect-error a reward goes to an episode or a rollout
rollouts({ reward: () => 1 });
// @ts-expect-error a reward is a number
recorder.label(episode, { reward: true });
// @ts-expect-error a batch is made of all the rollouts at once
recorder.rollouts.flatMap(toSkyRl);
