import { modelServer } from "../../support/model-server.js";

const PAGES = { "/api/version": { version: "0.24.0" } };

/**
 * A loopback model server, and the environment of a process that uses it. It poses as Ollama, whose models are free,
 * because a budget in dollars refuses a model with no price.
 */
export async function scriptedServer(replies) {
  const { baseUrl, requests } = await modelServer(replies, { pages: PAGES });
  const basics = { PATH: process.env.PATH, NO_COLOR: "1", JAZ_CONFIG_DIR: "no-such-folder" };
  return { requests, env: { ...basics, JAZ_MODEL: "ollama/scripted", JAZ_BASE_URL: baseUrl } };
}

/** All the messages of a request, as one text. */
export const textOf = ({ body }) => body.messages.map(({ content }) => content).join("\n");
