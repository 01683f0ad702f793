// A task far longer than a context window, handed down a chain of delegates. Each gets the histories of those before
// it as a live array, and searches that in code. One budget and one validator cover them all.
//
//   npx tsx examples/delegates/main.ts [MESSAGES]
import { type Hook, invoke } from "jaz-ts";
import { budgetPool, contextWindowWarning, validateReturn } from "jaz-ts/hooks";
import { model as providerModel } from "jaz-ts/models";
import { scripted } from "jaz-ts/testing";
import { openDesk } from "./desk.js";
import { nextReply } from "./script.js";

const { JAZ_MODEL, JAZ_BASE_URL, JAZ_API_KEY } = process.env;
const length = Number(process.argv[2] ?? (JAZ_MODEL ? 200 : 8_000));
if (!Number.isInteger(length) || length < 1) throw new Error("Give the number of messages, such as 200.");
console.log(JAZ_MODEL ? `Replies come from ${JAZ_MODEL}.` : "Replies are scripted; set JAZ_MODEL to use a model.");

// A small window, so that any model has to hand over.
const contextWindow = 8_800;
const model = JAZ_MODEL
  ? providerModel(JAZ_MODEL, { contextWindow, ...(JAZ_BASE_URL && { baseUrl: JAZ_BASE_URL, apiKey: JAZ_API_KEY }) })
  : scripted(({ messages }) => nextReply(messages), { contextWindow });

const task =
  "You work at the desk of a parcel depot. Print one desk.next() in each reply, and answer each question before you " +
  "read on or hand over. When the desk closes, return the number of turns that you and those before you have taken.";

const { desk, score } = openDesk(length);
const pool = budgetPool({ calls: 2 * length + 10, usd: model.price && 2 });
let deepest = 0;
const depthGauge: Hook = {
  name: "depthGauge",
  invokeEnter({ depth }) {
    deepest = Math.max(deepest, depth);
  },
};

const entries = await invoke(
  { task, earlierTurns: [] },
  {
    model,
    returns: Number,
    scope: { desk },
    hooks: [
      pool,
      contextWindowWarning({ fraction: 0.7 }),
      validateReturn(() => score.read === length || "The desk is still open."),
      depthGauge,
    ],
  },
);

console.log(`${score.read} messages read, ${score.right} of ${score.asked} questions answered correctly.`);
console.log(`${deepest} delegates deep, ${entries} history entries, ${pool.spent.calls} calls from one budget.`);
