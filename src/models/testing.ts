import type { Model, ModelReply, ModelRequest } from "../core/model.js";
import { ModelError, UsageError } from "../values/errors.js";
import { checkKeys } from "../values/options.js";
import { checkFacts, type ModelFacts } from "./options.js";

/** The text of a reply, a whole reply, or an error to throw. */
export type ScriptedReply = string | ModelReply | Error;

export interface ScriptedOptions extends ModelFacts {
  /** Default: `"scripted"`. */
  id?: string;
}

export interface ScriptedModel extends Model {
  /** Every request so far, oldest first. */
  readonly requests: readonly ModelRequest[];
}

type Script = (request: ModelRequest) => ScriptedReply | PromiseLike<ScriptedReply>;

/** A model for tests that gives the listed replies in order, or what a function makes of each request. */
export function scripted(replies: readonly ScriptedReply[] | Script, options: ScriptedOptions = {}): ScriptedModel {
  checkKeys("scripted", options, ["id", "price", "contextWindow", "maxOutputTokens", "vision"]);
  checkFacts(options);
  const next = typeof replies === "function" ? replies : inOrder(replies);
  const requests: ModelRequest[] = [];
  return {
    ...options,
    id: options.id ?? "scripted",
    vision: options.vision ?? true,
    requests,
    async complete(request) {
      requests.push(request);
      const reply = await next(request);
      if (reply instanceof Error) throw reply;
      return typeof reply === "string" ? { text: reply } : reply;
    },
  };
}

function inOrder(replies: readonly ScriptedReply[]): Script {
  if (!Array.isArray(replies)) throw new UsageError("scripted takes an array of replies or a function of the request.");
  let given = 0;
  return () => {
    if (given < replies.length) return replies[given++];
    throw new ModelError(`The scripted model ran out of replies after ${given}; add one for the next request.`);
  };
}
