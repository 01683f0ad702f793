import { join } from "node:path";
import { conversation } from "../../conversation/conversation.js";
import { configFolder, readConfigFile } from "../../models/config-folder.js";
import { fileStore } from "../../store/index.js";
import type { Store } from "../../store/store.js";
import { updateConfigFile } from "../config-files.js";

const MAX_KEPT = 20;

interface ListedConversation {
  readonly id: string;
  /** The working directory in which it was held. */
  readonly folder: string;
}

const listPath = () => join(configFolder(), "conversations.json");
export const consoleStore = (): Store => fileStore(join(configFolder(), "conversations"));

const listedIn = ({ latest }: Record<string, unknown>): ListedConversation[] =>
  Array.isArray(latest) ? latest.filter((entry) => typeof entry?.id === "string") : [];

/** The id of the latest conversation in this working directory. */
export const lastConversationId = (): string | undefined =>
  listedIn(readConfigFile(listPath())).find(({ folder }) => folder === process.cwd())?.id;

/** Makes this the latest conversation, and deletes those that are then too old. */
export async function markAsLatest(id: string): Promise<void> {
  let tooOld: ListedConversation[] = [];
  await updateConfigFile(listPath(), (stored) => {
    const latest = [{ id, folder: process.cwd() }, ...listedIn(stored).filter((entry) => entry.id !== id)];
    tooOld = latest.splice(MAX_KEPT);
    return { ...stored, version: 1, latest };
  });
  await Promise.allSettled(
    tooOld.map(async (entry) => conversation({}, { id: entry.id, store: consoleStore() }).delete()),
  );
}
