import { ContextOverflowError, codeOnly, invoke, ModelError } from "jaz-ts";
import { budgetPool, compaction, concurrencyLimit, contextWindowWarning } from "jaz-ts/hooks";
import { model as providerModel } from "jaz-ts/models";
import { scripted } from "jaz-ts/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { modelServer } from "../support/model-server.js";
import { failureOf, lastMessage, recorder, reply } from "./support.js";

const TASK = "Find the seventh walrus";
const NOTES = "secret holds the answer";
const tokensIn = (messages) => Math.ceil(messages.reduce((sum, { content }) => sum + content.length, 0) / 4);
const asksForNotes = (messages) => messages.at(-1).content.endsWith("Now write the notes.");
const noisy = (turn, turns, chars) => {
  if (turn === 0) return "const secret = 7";
  return turn < turns
    ? `print("turn ${turn} ".padEnd(${chars}, "x"))`
    : "return [secret, __history__[1].output.length]";
};

/** A scripted model that refuses what does not fit in `limit` tokens. */
function smallModel({ limit = 4_000, turns = 50, chars = 2_000, notes = () => NOTES, ...facts }) {
  const model = scripted(({ messages, turn }) => {
    if (tokensIn(messages) > limit) {
      model.overflows++;
      return new ContextOverflowError("too long", { status: 400 });
    }
    const text = asksForNotes(messages) ? notes() : noisy(turn, turns, chars);
    return text instanceof Error ? text : reply(text, tokensIn(messages));
  }, facts);
  const requests = (side) => model.requests.filter(({ messages }) => asksForNotes(messages) === side);
  return Object.assign(model, { overflows: 0, turns: () => requests(false), summaries: () => requests(true) });
}
const run = (model, hooks = [compaction()]) => invoke({ task: TASK }, { model, hooks, returns: "[number, number]" });

describe("compaction", () => {
  test("fifty noisy turns fit a small window, with the task, the return type, the variables and the history", async () => {
    const model = smallModel({ contextWindow: 4_000 });
    expect(await run(model)).toEqual([7, 2_001]);
    expect(model.overflows).toBe(0);
    expect(model.summaries().length).toBeLessThan(17);
    const opening = model.requests[0].messages;
    expect(opening[1].content).toMatch(/seventh walrus.*\[number, number\]/s);
    for (const { messages, turn } of model.turns()) {
      expect(messages.slice(0, 2)).toEqual(opening);
      expect(messages.slice(1).every(({ role }, index) => role === (index % 2 ? "assistant" : "user"))).toBe(true);
      if (turn > 1) expect(messages.at(-1).content).toContain(`turn ${turn - 1} x`);
    }
    expect(model.requests.at(-1).messages[2]).toEqual({ role: "assistant", content: NOTES });
    expect(lastMessage(model.summaries().at(-1))).toMatch(new RegExp(`${TASK}.*${NOTES}`, "s"));
  });

  test("between compactions the transcript only grows, so that providers can cache it", async () => {
    const model = smallModel({ contextWindow: 4_000 });
    await run(model);
    const sent = model.turns().map(({ messages }) => JSON.stringify(messages).slice(0, -1));
    const breaks = sent.filter((text, index) => index > 0 && !text.startsWith(sent[index - 1]));
    expect(breaks).toHaveLength(model.summaries().length);
  });

  test("recovers from a provider's own report of overflow, with no window known", async () => {
    let [turn, overflows] = [0, 0];
    const server = await modelServer(({ body: { messages } }) => {
      if (tokensIn(messages) <= 4_000) return asksForNotes(messages) ? NOTES : noisy(turn++, 30, 2_000);
      overflows++;
      const error = { message: "This model's maximum context length is 4000 tokens.", code: "context_length_exceeded" };
      return { status: 400, body: { error } };
    });
    expect(await run(providerModel("openai/test", { baseUrl: server.baseUrl }))).toEqual([7, 2_001]);
    expect(overflows).toBe(1);
  });

  test.each([
    ["the declared window is wrong", { contextWindow: 100_000 }],
    ["one output is larger than the window", { chars: 100_000, turns: 6 }],
    ["one output is larger than the declared window", { contextWindow: 4_000, chars: 100_000, turns: 6 }],
    ["the notes are endless", { contextWindow: 4_000, notes: () => "word ".repeat(50_000) }],
    ["the notes are empty", { contextWindow: 4_000, notes: () => " " }],
    ["no notes can be had", { contextWindow: 4_000, notes: () => new ModelError("no", { status: 400 }) }],
  ])("finishes when %s", async (_, options) => {
    expect((await run(smallModel({ turns: 25, ...options })))[0]).toBe(7);
  });

  test("a model's reasoning stays out of its notes", async () => {
    const model = smallModel({ contextWindow: 4_000, turns: 10, notes: () => `<think>hm</think>\n${NOTES}` });
    await run(model);
    expect(model.requests.at(-1).messages[2].content).toBe(NOTES);
  });

  test("an opening that does not fit fails at once with the provider's error", async () => {
    const model = smallModel({ limit: 100 });
    expect(await failureOf(run(model))).toBeInstanceOf(ContextOverflowError);
    expect(model.requests).toHaveLength(1);
  });

  test("a run that fits is left alone", async () => {
    const model = smallModel({ limit: 1e6, contextWindow: 1e6, turns: 10 });
    await run(model);
    expect(model.requests.at(-1).messages).toHaveLength(22);
    expect(model.summaries()).toEqual([]);
  });

  test("keepTurns and instructions are followed", async () => {
    const model = smallModel({ contextWindow: 4_000, chars: 200, turns: 60 });
    await run(model, [compaction({ keepTurns: 2, instructions: "Take notes." })]);
    const [summary] = model.summaries();
    expect(summary.messages[0].content).toMatch(/^Take notes\./);
    expect(model.turns().find(({ turn }) => turn === summary.turn).messages).toHaveLength(2 + 2 + 4);
  });

  test("notes are budgeted and seen by other hooks, and need no second slot", async () => {
    const [model, pool, { hook, of }] = [
      smallModel({ contextWindow: 4_000, turns: 15 }),
      budgetPool({ calls: 99 }),
      recorder(),
    ];
    await run(model, [pool, concurrencyLimit({ max: 1 }), compaction(), hook]);
    expect(pool.spent.calls).toBe(model.requests.length);
    expect(of("queryExit").filter(({ side }) => side)).toHaveLength(model.summaries().length);
    expect(model.summaries()).not.toEqual([]);
  });
});

describe("contextWindowWarning", () => {
  const warned = (model) => model.turns().map((request) => lastMessage(request).endsWith("FULL"));
  const warning = (fraction) => contextWindowWarning({ fraction, text: "FULL" });

  test("comes on the very turn that reaches the fraction, and stays out of the transcript", async () => {
    const model = smallModel({ limit: 1e6, contextWindow: 10_000, turns: 4, chars: 12_000 });
    await run(model, [warning(0.5)]);
    expect(warned(model)).toEqual([false, false, false, true, true]);
    expect(JSON.stringify(model.requests.at(-1).messages).match(/FULL/g)).toHaveLength(1);
  });

  test("never comes on the first turn, where delegating would gain nothing", async () => {
    const model = smallModel({ contextWindow: 4_000, turns: 2, chars: 10 });
    await run(model, [warning(0.01)]);
    expect(warned(model)).toEqual([false, true, true]);
  });

  test("does not speak of turns that compaction has just taken out", async () => {
    const model = smallModel({ contextWindow: 4_000, turns: 15 });
    await run(model, [warning(0.8), compaction()]);
    expect(warned(model)).not.toContain(true);
  });

  test("says once that it can do nothing without a window", async () => {
    const emitWarning = vi.spyOn(process, "emitWarning").mockImplementation(() => {});
    onTestFinished(() => emitWarning.mockRestore());
    await run(smallModel({ turns: 3 }), [contextWindowWarning()]);
    expect(emitWarning.mock.calls).toEqual([["contextWindowWarning does nothing until scripted has a contextWindow."]]);
  });
});

test.each([true, false])(
  "compaction refers to __history__ only if the agent has it (%s), whatever the inputs say",
  async (has) => {
    const model = scripted(
      ({ messages, turn }) => {
        if (asksForNotes(messages)) return NOTES;
        return turn < 8 ? "print('x'.repeat(2000))" : "return 1";
      },
      { contextWindow: 4_000 },
    );
    const withholding = { name: "withholding", invokeEnter: () => (has ? {} : { history: false }) };
    const protocol = codeOnly({ sections: { history: false } });
    await invoke(
      { task: has ? "Print" : "Do not use __history__" },
      { model, protocol, hooks: [withholding, compaction()] },
    );
    const note = model.requests.at(-1).messages.find(({ content }) => content.startsWith("Those notes"));
    expect(note.content.includes("__history__")).toBe(has);
  },
);

test.each([
  ["a model's inputLimit", { inputLimit: 1_000 }, []],
  ["an earlier hook's inputWindow", {}, [{ name: "narrow", queryEnter: () => ({ inputWindow: 1_000 }) }]],
])("%s takes the place of a large context window", async (_, facts, hooks) => {
  const model = { ...smallModel({ contextWindow: 1e6, turns: 2 }), ...facts };
  await run(model, [...hooks, contextWindowWarning({ text: "FULL" })]);
  expect(lastMessage(model.requests.at(-1))).toMatch(/FULL$/);
});
