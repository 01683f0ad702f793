import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { UsageError } from "jaz-ts";
import { hashOf } from "./hashes.js";
import { saveJson } from "./save.js";

/** Gives the reply that is saved under `key`, or else asks for it and saves it. */
export type ReplyCache = <Reply>(key: unknown, ask: () => Promise<Reply>) => Promise<Reply>;

async function loadReply(path: string): Promise<unknown> {
  try {
    return JSON.parse(await readFile(path, "utf8")).reply;
  } catch (cause) {
    throw new UsageError(`${path} cannot be read as a reply; delete it to ask the model again.`, { cause });
  }
}

/** Keeps each reply as a file in `folder`. Equal requests that are in flight together share one reply. */
export function replyCache(folder: string): ReplyCache {
  const inFlight = new Map<string, Promise<unknown>>();
  async function loadOrAsk(path: string, ask: () => Promise<unknown>): Promise<unknown> {
    if (existsSync(path)) return loadReply(path);
    const reply = await ask();
    await saveJson(path, { reply });
    return reply;
  }
  return <Reply>(key: unknown, ask: () => Promise<Reply>) => {
    const path = join(folder, `${hashOf(key)}.json`);
    const reply = inFlight.get(path) ?? loadOrAsk(path, ask).finally(() => inFlight.delete(path));
    inFlight.set(path, reply);
    return reply as Promise<Reply>;
  };
}
