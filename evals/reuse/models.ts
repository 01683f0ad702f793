import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type Model, type ModelReply, type ModelRequest, UsageError } from "jaz-ts";
import { saveJson } from "../save.js";

/** Gives each request to a server that has none in flight, and waits for one if all are busy. */
export function pooled(first: Model, ...others: Model[]): Model {
  const free = [first, ...others];
  const waiting: ((server: Model) => void)[] = [];
  return {
    ...first,
    async complete(request) {
      const server = free.shift() ?? (await new Promise<Model>((resolve) => waiting.push(resolve)));
      try {
        return await server.complete(request);
      } finally {
        const next = waiting.shift();
        if (next) next(server);
        else free.push(server);
      }
    },
  };
}

async function loadReply(path: string): Promise<ModelReply> {
  try {
    return JSON.parse(await readFile(path, "utf8")).reply;
  } catch (cause) {
    throw new UsageError(`${path} cannot be read as a reply; delete it to ask the model again.`, { cause });
  }
}

/** Keeps each reply in `folder`, by the model's id and the exact messages. A saved reply still has its token counts. */
export function cached(model: Model, folder: string): Model {
  const inFlight = new Map<string, Promise<ModelReply>>();
  async function loadOrAsk(path: string, request: ModelRequest): Promise<ModelReply> {
    if (existsSync(path)) return loadReply(path);
    const { text, finish, usage } = await model.complete(request);
    const reply = { text, finish, usage };
    await saveJson(path, { messages: request.messages, reply });
    return reply;
  }
  return {
    ...model,
    complete(request) {
      const key = JSON.stringify([model.id, request.messages]);
      const path = join(folder, `${createHash("sha256").update(key).digest("hex")}.json`);
      const reply = inFlight.get(path) ?? loadOrAsk(path, request).finally(() => inFlight.delete(path));
      inFlight.set(path, reply);
      return reply;
    },
  };
}
