import type { Model } from "jaz-ts";
import { replyCache } from "../replies.js";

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

/** Keeps each reply in `folder`, by the model's id and the exact messages. A saved reply still has its token counts. */
export function cached(model: Model, folder: string): Model {
  const cache = replyCache(folder);
  return {
    ...model,
    complete: (request) =>
      cache([model.id, request.messages], async () => {
        const { text, finish, usage } = await model.complete(request);
        return { text, finish, usage };
      }),
  };
}
