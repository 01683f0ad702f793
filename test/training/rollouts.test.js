import fc from "fast-check";
import { invoke, ServerError } from "jaz-ts";
import { iterationLimit } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";
import { NonMonotoneRolloutError, rollouts, toFlat, toPieces, toTurns } from "jaz-ts/training";
import { describe, expect, test } from "vitest";
import { read } from "../support/tiny-tokenizer.js";
import { logprobOf, served } from "../support/token-server.js";
import { watchWarnings } from "./support.js";

const trained = ({ ids, lossMask }) => read(ids.filter((_, at) => lossMask[at] === 1));
const TOKENS = { promptIds: [1, 2], sampledIds: [3], logprobs: [-1] };

async function recorded(replies, { hooks = [], ...options } = {}) {
  const { model, server } = await served(replies);
  const recorder = rollouts();
  await invoke({ task: "root" }, { model, hooks: [recorder, ...hooks], ...options }).catch(() => {});
  return { server, all: recorder.rollouts, root: recorder.rollouts.at(-1) };
}

test("the flat export is what the server last read and wrote, with loss on the sampled ids alone", async () => {
  const { root, server } = await recorded(["<think>look</think>print(1)", "return 2"], { key: "task-1" });
  expect(root).toMatchObject({ key: "task-1", depth: 1, model: "sglang/base", outcome: "returned", value: 2 });
  const flat = toFlat(root);
  expect(flat.ids).toEqual([...server.prompts[1], ...root.turns[1].sampledIds]);
  expect(trained(flat)).toBe("<think>look</think>print(1)<|end|>return 2<|end|>");
  expect(flat.logprobs).toEqual(flat.ids.map((id, at) => (flat.lossMask[at] ? logprobOf(id) : 0)));
  expect(toPieces(root)).toEqual([flat]);
  expect(toTurns(root).map(trained)).toEqual(["<think>look</think>print(1)<|end|>", "return 2<|end|>"]);
});

test("children that run at once each get their own rollout, with their parent and root", async () => {
  const { all, root } = await recorded(({ prompt }) => {
    const [child] = /kid-\d/.exec(read(prompt)) ?? [];
    if (!child) return 'return Promise.all([1, 2, 3].map((n) => invoke({ task: "kid" + "-" + n })))';
    return read(prompt).includes("<think>") ? `return "${child}"` : `<think>${child}</think>print(0)`;
  });
  expect(all).toHaveLength(4);
  for (const child of all.slice(0, 3)) {
    expect(child).toMatchObject({ parentId: root.invokeId, rootId: root.invokeId, depth: 2 });
    expect(trained(toFlat(child))).toBe(`<think>${child.value}</think>print(0)<|end|>return "${child.value}"<|end|>`);
  }
});

test.each([
  ["threw", "RangeError", ['throw new RangeError("no")'], []],
  ["aborted", "IterationLimitError", ["1", "2"], [iterationLimit({ max: 1 })]],
  ["failed", "ModelError", ["1"], []],
  ["aborted", "Error", ["1"], [{ name: "stop", queryComplete: () => ({ abort: new Error("stop") }) }]],
])("an invoke that %s with %s keeps its turn", async (outcome, name, replies, hooks) => {
  const { root } = await recorded(replies, { hooks });
  expect(root).toMatchObject({ outcome, error: { name }, value: undefined, turns: [{ turn: 0 }] });
});

test("each sample names the weights that sampled it", async () => {
  const { model } = await served(["await update()", "return 1"], { adminApiKey: "key" }, { adminKey: "key" });
  const recorder = rollouts();
  const update = () => model.updateWeightVersion({ new_version: "2" });
  await invoke({ update }, { model, hooks: [recorder] });
  expect(recorder.rollouts[0].weightVersions).toEqual(["default", "2"]);
  expect(toTurns(recorder.rollouts[0]).map(({ weightVersions }) => weightVersions)).toEqual([["default"], ["2"]]);
});

test("a notice for one query refuses the flat export, and the pieces train on each reply once", async () => {
  const view = (messages) => [...messages, { role: "user", content: "Hurry." }];
  const hooks = [{ name: "notice", queryEnter: ({ turn }) => (turn === 1 ? { view } : undefined) }];
  const { root } = await recorded(["0", "<think>a</think>1", "2", "return 3"], { hooks });
  expect(() => toFlat(root)).toThrow(NonMonotoneRolloutError);
  expect(() => toFlat(root)).toThrow(/turn 2 .*toPieces/);
  expect(toPieces(root).map(trained)).toEqual(["0<|end|><think>a</think>1<|end|>", "2<|end|>return 3<|end|>"]);
  expect(read(toPieces(root)[1].ids)).toContain("<think>a</think>1<|end|>");
});

test("failed attempts and side queries are no turns", async () => {
  const aside = async (event) => void (event.attempt === 0 && (await event.query([{ role: "user", content: "?" }])));
  const model = scripted(["aside", new ServerError("busy"), { text: "return 1", tokens: TOKENS }]);
  const recorder = rollouts();
  await invoke({ task: "t" }, { model, hooks: [recorder, { name: "aside", queryEnter: aside }], retry: { waitMs: 0 } });
  expect(recorder.rollouts.map(toFlat)).toMatchObject([{ ids: [1, 2, 3], lossMask: [0, 0, 1], logprobs: [0, 0, -1] }]);
});

describe("a turn without tokens withdraws that rollout alone, with one warning", () => {
  const inChild = (effects) => (event) => (event.depth === 2 && event.turn > 0 ? effects : undefined);
  test.each([
    [/scripted gives no token ids.*tokens: false/, undefined, {}],
    [/a logprob for each/, { ...TOKENS, logprobs: [-1, -1] }, {}],
    [/a logprob for each/, { ...TOKENS, logprobs: [Number.NaN] }, {}],
    [/supplied the reply/, TOKENS, { querySend: inChild({ supply: { text: "return 1" } }) }],
    [/replaced the reply/, TOKENS, { queryComplete: inChild({ replace: { text: "return 1" } }) }],
  ])("%s", async (warning, tokens, handlers) => {
    const warnings = watchWarnings();
    const model = scripted(({ depth, turn }) => {
      if (depth === 1) return { text: 'return invoke({ task: "t" })', tokens: TOKENS };
      return { text: turn < 2 ? "0" : "return 1", tokens: turn === 0 ? TOKENS : tokens };
    });
    const recorder = rollouts();
    expect(
      await invoke({ task: "t" }, { model, hooks: [recorder, { name: "other", onEvent() {}, ...handlers }] }),
    ).toBe(1);
    expect(recorder.rollouts.map(({ depth }) => depth)).toEqual([1]);
    expect(warnings()).toEqual([expect.stringMatching(warning)]);
  });
});

test("whatever the prompts, every export shows each reply after exactly the prompt that it had", async () => {
  const ids = fc.array(fc.nat(2), { minLength: 1, maxLength: 3 });
  const steps = fc.array(fc.record({ kept: fc.option(fc.nat(6), { freq: 2 }), added: ids, sampledIds: ids }), {
    minLength: 1,
    maxLength: 6,
  });
  const property = fc.asyncProperty(steps, async (script) => {
    let sequence = [];
    const turns = script.map(({ kept, added, sampledIds }, turn) => {
      const promptIds = [...sequence.slice(0, kept ?? Infinity), ...added];
      sequence = [...promptIds, ...sampledIds];
      return { promptIds, sampledIds, logprobs: sampledIds.map(() => -1 - turn) };
    });
    const recorder = rollouts();
    const model = scripted(turns.map((tokens, at) => ({ text: at + 1 < turns.length ? "0" : "return 0", tokens })));
    await invoke({ task: "t" }, { model, hooks: [recorder] });
    for (const samples of [toPieces, toTurns].map((exported) => recorder.rollouts.flatMap(exported))) {
      expect(samples.flatMap((sample) => sample.turns)).toEqual([...turns.keys()]);
      expect(samples.flatMap(({ logprobs, lossMask }) => logprobs.filter((_, at) => lossMask[at]))).toEqual(
        turns.flatMap(({ logprobs }) => logprobs),
      );
      for (const [turn, { promptIds, sampledIds }] of turns.entries()) {
        const { ids, logprobs } = samples.find((sample) => sample.turns.includes(turn));
        expect(logprobs.indexOf(-1 - turn)).toBe(promptIds.length);
        expect(ids.slice(0, logprobs.lastIndexOf(-1 - turn) + 1)).toEqual([...promptIds, ...sampledIds]);
      }
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 30 });
});

test("mistakes in use are named", () => {
  expect(() => rollouts({ file: "a" })).toThrow(/no option "file"/);
  expect(() => rollouts({ tokens: "no" })).toThrow(/tokens option of rollouts must be true or false/);
  for (const wrong of [undefined, [], rollouts()]) expect(() => toFlat(wrong)).toThrow(/takes one rollout/);
});

test("a model is asked for tokens only when a recorder needs them", async () => {
  const wanted = [];
  const model = {
    id: "own",
    complete: async ({ wantsTokens }) => wanted.push(Boolean(wantsTokens)) && { text: "return 1", tokens: TOKENS },
  };
  for (const hooks of [[], [rollouts({ tokens: false })], [rollouts()]]) await invoke({ task: "t" }, { model, hooks });
  expect(wanted).toEqual([false, false, true]);
});
