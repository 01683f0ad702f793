import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Hook, Model } from "jaz-ts";
import { conversation } from "jaz-ts/conversation";
import { approval, budgetPool, compaction, iterationLimit } from "jaz-ts/hooks";
import { fileStore } from "jaz-ts/store";
import { openShop } from "./shop.js";

interface AssistantSettings {
  /** Holds the databases, the conversations and what has been spent. */
  folder: string;
  /** How many model calls the user may ever make. */
  calls: number;
  model?: Model | undefined;
  hooks?: Hook[];
}

const instructions = `You help the owner of a shop. Answer in \`text\`, in one or two sentences, with amounts in euros.
Add a \`table\` or a \`chart\` where it helps. Compute every figure and name in your code, and never type one in.
The owner is asked before each refund. If one is refused, say so.`;

/** One user's database, conversation and budget. All three outlast the process. */
export function openAssistant(user: string, { folder, calls, model, hooks = [] }: AssistantSettings) {
  mkdirSync(folder, { recursive: true });
  const store = fileStore(join(folder, "store"));
  const budget = budgetPool({ calls, store, key: user });
  const chat = conversation(openShop(join(folder, `${user}.sqlite`), user), {
    id: user,
    store,
    instructions,
    model,
    hooks: [
      budget,
      iterationLimit({ max: 8 }),
      compaction(),
      approval(({ name }) => name === "query" || approval.later),
      ...hooks,
    ],
  });
  return { chat, budget };
}
