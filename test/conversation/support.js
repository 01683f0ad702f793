import { tool } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { approval } from "jaz-ts/hooks";
import { memoryStore } from "jaz-ts/store";
import { scripted } from "jaz-ts/testing";
import { onTestFinished } from "vitest";
import { failureOf } from "../core/support.js";

/** `open` gives a new hold on one stored conversation each time, as a new process would have. */
export function stored(replies = [], inputs = {}, options = {}) {
  const model = scripted(replies, options.facts);
  const { facts, ...rest } = options;
  const shared = { id: "chat", store: memoryStore(), model, ...rest };
  function open(moreInputs, moreOptions) {
    const chat = conversation(moreInputs ?? inputs, { ...shared, ...moreOptions });
    onTestFinished(() => chat.close());
    return chat;
  }
  return { open, model, store: shared.store };
}

/** The last message of the model's latest request. */
export const lastTold = (model) => model.requests.at(-1).messages.at(-1).content;

export const allTold = (model) =>
  model.requests
    .at(-1)
    .messages.map(({ content }) => content)
    .join("\n");

/** A tool that lists its arguments in `calls`. */
export function counted(run = () => "ok", options = {}) {
  const calls = [];
  const listing = (argument, call) => {
    calls.push(argument);
    return run(argument, call);
  };
  return Object.assign(tool({ description: "An effect.", run: listing, ...options }), { calls });
}

/** Puts off the approval of the tool called `refund`, and approves all others. */
export const refundsWait = () => approval(({ name }) => name !== "refund" || approval.later);

/** The error with which a promise or a run ends. */
export const failure = (running) => failureOf(running.result ?? running);

export const approveAll = (calls) => Object.fromEntries(calls.map(({ callId }) => [callId, true]));

/** What code gives in a conversation. Its error is thrown. */
export async function evaluate(chat, code) {
  const { value, error } = await chat.exec(code);
  if (error) throw error;
  return value;
}

/** A store that refuses every write from the nth on, counted from 0, until `mend` is called. */
export function failingStore(store, failsAt = Infinity) {
  const state = { writes: 0, failsAt };
  const count = () => {
    if (state.writes++ >= state.failsAt) throw new Error("the disk is full");
  };
  return {
    name: "test",
    state,
    mend: () => Object.assign(state, { failsAt: Infinity }),
    read: (id) => store.read(id),
    async open(id) {
      const writer = await store.open(id);
      return (
        writer && {
          append: (line) => count() ?? writer.append(line),
          replace: async (lines) => count() ?? writer.replace(lines),
          flush: () => writer.flush(),
          close: () => writer.close(),
        }
      );
    },
  };
}

export async function linesOf(store, id) {
  const lines = [];
  for await (const line of store.read(id)) lines.push(line);
  return lines;
}
