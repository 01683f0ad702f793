import { ContextOverflowError, invoke } from "jaz-ts";
import { model } from "jaz-ts/models";
import { rollouts, toFlat, toPieces } from "jaz-ts/training";
import { describe, expect, test } from "vitest";
import { logprobOf, textOf, vllmChatServer } from "../support/vllm-chat-server.js";
import { PIXEL, watchWarnings } from "./support.js";

const trained = ({ ids, lossMask }) => textOf(ids.filter((_, at) => lossMask[at]));
const TOKEN_FIELDS = ["return_token_ids", "logprobs", "return_weight_versions"];
const askedFor = ({ requests }) => requests.map((body) => TOKEN_FIELDS.filter((field) => body[field]));

async function recorded(replies, { refuse, edit, recorder = rollouts(), inputs, ...options } = {}) {
  const server = await vllmChatServer(replies, { refuse, edit });
  const policy = model("openai/policy", { baseUrl: server.baseUrl, ...options });
  const value = await invoke({ task: "t", ...inputs }, { model: policy, hooks: [recorder] });
  return { server, value, rollout: recorder.rollouts[0] };
}

describe.each([true, false])("with stream: %s", (stream) => {
  test("the sample is what the server read and sampled, with its logprobs and weights", async () => {
    const { server, rollout } = await recorded(["print('é')", "return 2"], { stream });
    expect(server.requests.map((body) => Boolean(body.stream))).toEqual([stream, stream]);
    const sample = toFlat(rollout);
    expect(textOf(sample.ids)).toBe(`${textOf(server.prompts[1])}return 2$`);
    expect(trained(sample)).toBe("print('é')$return 2$");
    expect(sample.logprobs).toEqual(sample.ids.map((id, at) => (sample.lossMask[at] ? logprobOf(id) : 0)));
    expect(sample).toMatchObject({ model: "openai/policy", weightVersions: ["7"] });
  });

  test("reasoning that the next prompt drops is trained on in a piece of its own", async () => {
    const { rollout } = await recorded(["<think>look</think>print(1)", "return 2"], { stream });
    expect(toPieces(rollout).map(trained)).toEqual(["<think>look</think>print(1)$", "return 2$"]);
  });

  test("a reply with ids missing is not trained on, and the run goes on", async () => {
    const warnings = watchWarnings();
    const edit = (choice) => {
      choice.token_ids &&= choice.token_ids.filter((id) => textOf([id]) !== "<");
    };
    const { value, rollout } = await recorded(["<think>a</think>return 2"], { stream, edit });
    expect([value, rollout]).toEqual([2, undefined]);
    expect(warnings()).toEqual([expect.stringMatching(/openai\/policy gives no token ids, or not all/)]);
  });
});

test.each([
  ["are turned off", { providerOptions: { openai: { logprobs: false } } }],
  ["are fewer than the ids", { edit: (choice) => choice.finish_reason && choice.logprobs.content.pop() }],
  [
    "hold vLLM's placeholder",
    { edit: ({ logprobs }) => logprobs && Object.assign(logprobs.content[0], { logprob: -9999 }) },
  ],
])("when logprobs %s, the ids are kept and no logprob is made up", async (_, options) => {
  const sample = toFlat((await recorded(["return 2"], options)).rollout);
  expect([trained(sample), sample.logprobs]).toEqual(["return 2$", []]);
});

test("a field that the server names in a refusal is dropped for good, and the others stay", async () => {
  const refuse = (body) => body.return_weight_versions && "Extra inputs are not permitted: return_weight_versions";
  const { server, rollout } = await recorded(["1", "return 2"], { refuse });
  expect(askedFor(server)).toEqual([TOKEN_FIELDS, TOKEN_FIELDS.slice(0, 2), TOKEN_FIELDS.slice(0, 2)]);
  expect(trained(toFlat(rollout))).toBe("1$return 2$");
});

test("a server that refuses the fields without naming one still runs the task", async () => {
  const warnings = watchWarnings();
  const { server, value } = await recorded(["1", "return 2"], { refuse: (body) => body.logprobs && "Bad request" });
  expect([value, askedFor(server)]).toEqual([2, [TOKEN_FIELDS, [], TOKEN_FIELDS, []]]);
  expect(warnings()).toEqual([expect.stringMatching(/gives no token ids/)]);
});

test("a refusal with another cause is reported, and does not turn the ids off", async () => {
  const server = await vllmChatServer(["return 2"], {
    refuse: ({ messages }) => /spoilt/.test(messages[1].content) && "No.",
  });
  const recorder = rollouts();
  const options = { model: model("openai/policy", { baseUrl: server.baseUrl }), hooks: [recorder] };
  await expect(invoke({ task: "spoilt" }, options)).rejects.toThrow(/HTTP 400: No/);
  await invoke({ task: "t" }, options);
  expect(recorder.rollouts.map(toFlat).map(trained)).toEqual(["return 2$"]);
});

test.each([
  ["before any ids came", 0, [TOKEN_FIELDS, [], TOKEN_FIELDS, TOKEN_FIELDS]],
  ["after ids came", 1, [TOKEN_FIELDS, TOKEN_FIELDS, TOKEN_FIELDS]],
])("a passing refusal %s does not turn them off for good", async (_, refused, expected) => {
  watchWarnings();
  let count = 0;
  const server = await vllmChatServer(Array(3).fill("return 2"), { refuse: () => count++ === refused && "Reloading" });
  const options = { model: model("openai/policy", { baseUrl: server.baseUrl }), hooks: [rollouts()] };
  for (const task of "abc") await invoke({ task }, options).catch(() => {});
  expect(askedFor(server)).toEqual(expected);
});

test("a prompt that is too long is not sent a second time without the fields", async () => {
  const server = await vllmChatServer([], { refuse: () => "This model's maximum context length is 100 tokens." });
  const options = { model: model("openai/policy", { baseUrl: server.baseUrl }), hooks: [rollouts()] };
  await expect(invoke({ task: "t" }, options)).rejects.toThrow(ContextOverflowError);
  expect(askedFor(server)).toEqual([TOKEN_FIELDS]);
});

test.each([
  ["with no recorder", { recorder: { name: "other", onEvent() {}, rollouts: [] } }],
  ["for text alone", { recorder: rollouts({ tokens: false }) }],
  ["for a prompt with an image", { inputs: { photo: PIXEL } }],
])("no ids are requested %s", async (_, options) => {
  watchWarnings();
  expect(askedFor((await recorded(["return 2"], options)).server)).toEqual([[]]);
});
