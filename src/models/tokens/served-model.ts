import type { Model } from "../../core/model.js";
import { sharedTask } from "../shared-task.js";
import type { ServedBackend } from "./served-sampler.js";

/** A model that tokenizes prompts in this process and samples on a server. The tokenizer loads on first use. */
export function servedModel(served: ServedBackend): Model {
  const { server, options } = served;
  const loaded = sharedTask(async (signal) => {
    const { connect } = await import("./served-sampler.js");
    return connect(served, signal);
  });
  return {
    id: server.id,
    price: options.price,
    maxOutputTokens: options.maxOutputTokens,
    get contextWindow() {
      return options.contextWindow ?? loaded.value?.contextWindow;
    },
    complete: async (request) => (await loaded.get(request.signal)).complete(request),
  };
}
