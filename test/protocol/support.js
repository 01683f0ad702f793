import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { play } from "../support/agent.js";

/** The texts of the opening messages. No code runs. */
export async function opening(inputs, options = {}) {
  const stop = new Error("The opening is enough.");
  const model = scripted([stop]);
  await invoke(inputs, { model, ...options }).catch((error) => (error === stop ? undefined : Promise.reject(error)));
  const [system, user] = model.requests[0].messages.map(({ content }) => content);
  return { system, user, all: `${system}\n${user}` };
}

/** What the model reads about one input, named `x`. */
export const previewOf = async (x, options) =>
  /<variable[^>]*>\n(.*)\n<\/variable>/s.exec((await opening({ x }, options)).user)[1];

export const table = (length) =>
  Array.from({ length }, (_, id) => ({ id, name: `Customer ${id}`, region: "north", total: id / 4, tags: ["new"] }));

export const fence = (code, label = "ts") => `\`\`\`${label}\n${code}\n\`\`\``;

/** Plays one reply, and then one that returns "second". `sent` has an entry for each call of the input `send`. */
export async function attempt(reply, options) {
  const sent = [];
  return { sent, ...(await play([reply, "return 'second'"], { send: () => sent.push(1) }, options)) };
}
