import { invoke, tool } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { scripted } from "jaz-ts/testing";
import { rollouts, toPieces, toSkyRl, toTextSamples } from "jaz-ts/training";
import { describe, expect, test } from "vitest";
import { watchWarnings } from "./support.js";

const withTokens = (text, depth, logprobs = [-0.5]) => ({
  text,
  tokens: { promptIds: [depth], sampledIds: [9], logprobs },
});
/** Delegates until it is `levels` deep. Its prompt is its depth. */
const nested = (levels, options) =>
  scripted(
    ({ depth }) => withTokens(depth < levels ? 'return invoke({ task: "t" })' : "return 'done'", depth),
    options,
  );
const run = (levels, ...hooks) => invoke({ task: "t" }, { model: nested(levels), hooks });
const labelsIn = (all) => all.map(({ depth, reward, group }) => `${depth} ${group} ${reward}`);

test("a late reward reaches the sub-invokes of its own attempt, also after the batch was taken out", async () => {
  const recorder = rollouts();
  const [first, second] = [recorder.episode({ group: "a" }), recorder.episode({ group: "b", reward: 1 })];
  await Promise.all([run(3, first), run(2, second)]);
  const batch = recorder.rollouts.splice(0);
  recorder.label(first, { reward: 0 });
  for (const labelled of [batch, batch.flatMap(toPieces), batch.flatMap(toTextSamples)]) {
    expect(labelsIn(labelled).sort()).toEqual(["1 a 0", "1 b 1", "2 a 0", "2 b 1", "3 a 0"]);
  }
});

test("the nearest label wins, in whatever order they were given", async () => {
  const recorder = rollouts();
  await run(3, recorder);
  const [, child, root] = recorder.rollouts;
  recorder.label(child, { reward: 0 });
  recorder.label(root, { reward: 1, group: "a" });
  expect(labelsIn(recorder.rollouts)).toEqual(["3 a 0", "2 a 0", "1 a 1"]);
  expect(recorder.rollouts.map(({ trajectoryId }) => trajectoryId)).toEqual(
    [child, child, root].map((r) => r.invokeId),
  );
});

test("a recorder beside its episodes records each turn once, and the inner episode wins", async () => {
  const recorder = rollouts();
  const hooks = [recorder.episode({ group: "a", reward: 1 }), recorder];
  const inner = () => run(3, recorder.episode({ reward: 0.5 }));
  await invoke({ inner }, { model: scripted([withTokens("return inner()", 1)]), hooks });
  expect(labelsIn(recorder.rollouts.flatMap(toTextSamples))).toEqual(["3 undefined 0.5", "2 undefined 0.5", "1 a 1"]);
  expect(recorder.rollouts.map(({ turns }) => turns.length)).toEqual([1, 1, 1]);
});

test.each([
  ["a function", (judge) => judge],
  ["a tool", (judge) => tool({ description: "Judges.", run: judge })],
])("a judge that %s invokes is recorded, but not rewarded as if it were the agent", async (_, wrap) => {
  const recorder = rollouts();
  const hooks = [recorder.episode({ group: "a", reward: 1 })];
  await invoke({ judge: wrap(() => run(3)) }, { model: scripted([withTokens("return judge()", 1)]), hooks });
  expect(labelsIn(recorder.rollouts)).toEqual(["3 undefined undefined", "2 undefined undefined", "1 a 1"]);
  expect(() => toSkyRl(recorder.rollouts)).toThrow(/leave it out if a tool or a hook started it/);
  expect(toSkyRl(recorder.rollouts.filter(({ group }) => group)).prompt_token_ids).toEqual([[1]]);
});

test("any value can be assigned as a label, as to a plain object, and it spoils no export", async () => {
  const recorder = rollouts();
  await run(2, recorder);
  const [child, root] = recorder.rollouts;
  Object.assign(root, { reward: 1, group: "a" });
  expect(labelsIn(recorder.rollouts.flatMap(toPieces))).toEqual(["2 undefined undefined", "1 a 1"]);
  Object.assign(child, { reward: Number.NaN, group: 7n });
  expect(labelsIn([child, ...toPieces(child)])).toEqual(["2 7 NaN", "2 undefined undefined"]);
  recorder.label(root, { reward: 0 });
  expect(labelsIn([child, root])).toEqual(["2 7 NaN", "1 a 0"]);
});

test("a conversation's label covers its messages and their sub-invokes, and a message may have its own", async () => {
  const recorder = rollouts();
  const [whole, one] = [recorder.episode({ group: "chat" }), recorder.episode()];
  const chat = conversation({}, { model: nested(2), hooks: [whole] });
  await chat.send("First");
  await chat.send("Second", { hooks: [one] });
  await chat.send("Third");
  await chat.close();
  recorder.label(one, { reward: 0 });
  recorder.label(whole, { reward: 1 });
  expect(recorder.rollouts.map(({ reward }) => reward)).toEqual([1, 1, 0, 0, 1, 1]);
  expect(toSkyRl(recorder.rollouts).is_last_step).toEqual([false, false, false, true, false, true]);
});

test("a bad label is named, and changes nothing", async () => {
  const recorder = rollouts();
  const episode = recorder.episode({ group: "a", reward: 1 });
  await run(1, episode);
  for (const [labels, message] of [
    [{ group: "b", reward: Number.NaN }, /finite number, not NaN/],
    [{ reward: undefined }, /not undefined/],
    [{ reward: Promise.resolve(1) }, /a promise; await it/],
    [{ reward: 0, group: 7 }, /group must be a string.*not 7/],
    [{ score: 1 }, /no option "score"/],
    [1, /must be an object with any of: reward, group/],
  ]) {
    expect(() => recorder.label(episode, labels)).toThrow(message);
  }
  for (const target of [{ ...recorder.rollouts[0] }, rollouts().episode(), undefined]) {
    expect(() => recorder.label(target, { reward: 0 })).toThrow(/an episode or a rollout of this recorder/);
  }
  expect(labelsIn(recorder.rollouts)).toEqual(["1 a 1"]);
});

describe("a batch for SkyRL", () => {
  test("keeps each group and each attempt together, so that an attempt counts once", async () => {
    const recorder = rollouts();
    const attempts = [
      [2, "a", 1],
      [1, "b", 0.5],
      [1, "a", 0],
    ];
    for (const [levels, group, reward] of attempts) await run(levels, recorder.episode({ group, reward }));
    const [child, root, ...others] = recorder.rollouts;
    const id = (instance_id, repetition_id) => ({ instance_id, repetition_id });
    expect(toSkyRl([child, ...others, root])).toMatchObject({
      prompt_token_ids: [[2], [1], [1], [1]],
      rewards: [1, 1, 0, 0.5],
      trajectory_ids: [id("a", 0), id("a", 0), id("a", 1), id("b", 0)],
      is_last_step: [false, true, true, true],
    });
  });

  test.each([
    [[-2], [[-1, 0, -2]]],
    [[], null],
  ])("masks the observations, and has logprobs only if all are known (%j)", async (logprobs, expected) => {
    const recorder = rollouts();
    const model = scripted([
      { text: "0", tokens: { promptIds: [1, 2], sampledIds: [3], logprobs: [-1] } },
      { text: "return 0", tokens: { promptIds: [1, 2, 3, 4], sampledIds: [5], logprobs } },
    ]);
    await invoke({ task: "t" }, { model, hooks: [recorder.episode({ group: "a", reward: 1 })] });
    expect(toSkyRl(recorder.rollouts)).toMatchObject({
      ...{ prompt_token_ids: [[1, 2]], response_ids: [[3, 4, 5]], loss_masks: [[1, 0, 1]] },
      ...{ rollout_logprobs: expected, stop_reasons: ["stop"] },
    });
  });

  test.each([1, 2])("refuses the rest of an attempt whose rollout at depth %i was withdrawn", async (withdrawn) => {
    watchWarnings();
    const recorder = rollouts();
    const model = scripted(({ depth }) => {
      const text = depth === 1 ? 'return invoke({ task: "t" })' : "return 0";
      return depth === withdrawn ? text : withTokens(text, depth);
    });
    await invoke({ task: "t" }, { model, hooks: [recorder.episode({ group: "a", reward: 0 })] });
    await run(2, recorder.episode({ group: "a", reward: 1 }));
    const saved = JSON.parse(JSON.stringify(recorder.rollouts));
    expect(() => toSkyRl(saved)).toThrow(/only part of its attempt/);
    expect(toSkyRl(saved.filter(({ isTrajectoryComplete }) => isTrajectoryComplete)).rewards).toEqual([1, 1]);
  });

  test("refuses an attempt that is still running", async () => {
    const recorder = rollouts();
    const exportNow = () => toSkyRl(recorder.rollouts);
    const code = 'await invoke({ task: "t" }); try { exportNow() } catch (error) { return error.message }';
    const model = scripted(({ depth }) => withTokens(depth === 1 ? code : "return 0", depth));
    const hooks = [recorder.episode({ group: "a", reward: 1 })];
    expect(await invoke({ exportNow }, { model, hooks })).toMatch(/only part of its attempt/);
    expect(exportNow().is_last_step).toEqual([false, true]);
  });

  test("refuses what would train on a wrong reward or on another tokenizer's ids", async () => {
    const recorder = rollouts();
    await run(2, recorder);
    const [child, root] = recorder.rollouts;
    expect(() => toSkyRl([child, root])).toThrow(/has no reward/);
    recorder.label(root, { reward: 1 });
    expect(() => toSkyRl([child, root])).toThrow(/has no group/);
    recorder.label(root, { group: "a" });
    expect(() => toSkyRl([{ ...child, reward: 0 }, root])).toThrow(/differ in reward/);
    expect(() => toSkyRl([{ ...child, model: "other" }, root])).toThrow(/from other and scripted/);
    expect(() => toSkyRl(root)).toThrow(/takes a list of rollouts/);
    expect(() => toSkyRl([])).toThrow(/no rollouts/);
  });
});

test("a sample that was exported keeps the label that it had", async () => {
  const recorder = rollouts();
  const episode = recorder.episode({ group: "a", reward: 0 });
  await run(1, episode);
  const samples = [toPieces, toTextSamples].flatMap((exported) => exported(recorder.rollouts[0]));
  recorder.label(episode, { reward: 1 });
  expect(labelsIn([...samples, ...recorder.rollouts])).toEqual(["1 a 0", "1 a 0", "1 a 1"]);
});
