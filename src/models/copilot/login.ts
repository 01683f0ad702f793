import { envVar } from "../../values/environment.js";
import { AuthenticationError, ModelError } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { storedKeys } from "../credentials.js";
import { modelListFailure } from "./errors.js";
import type { CopilotOptions } from "./options.js";
import type { CopilotClient } from "./sdk.js";

export const COPILOT_TOKEN_VARIABLES = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
export const LOGIN_ADVICE =
  "set COPILOT_GITHUB_TOKEN to a fine-grained token with the Copilot Requests permission, or run gh auth login";

/** Copilot rejects classic personal access tokens, and many people have one set for other tools. */
const holdsClassicToken = (variable: string) => envVar(variable)?.startsWith("ghp_");

/** Returns the API key. With a base URL that is the custom server's key, never a GitHub token from the environment. */
export function keyFor({ apiKey, baseUrl }: CopilotOptions): string | undefined {
  if (apiKey?.trim()) return apiKey.trim();
  if (baseUrl) return storedKeys().get(new URL(baseUrl).origin);
  return envVar(COPILOT_TOKEN_VARIABLES.find((variable) => envVar(variable) && !holdsClassicToken(variable)));
}

/** The options of the SDK's client that say whose account it uses. */
export function loginOptions(options: CopilotOptions) {
  const gitHubToken = options.baseUrl ? undefined : keyFor(options);
  // Copilot asks `gh` for its login, and `gh` would answer with a token from these variables instead.
  const withoutTokens = Object.fromEntries(COPILOT_TOKEN_VARIABLES.map((variable) => [variable]));
  const env = { ...process.env, ...withoutTokens, ...(options.baseUrl && { COPILOT_OFFLINE: "true" }) };
  return { gitHubToken, useLoggedInUser: !options.baseUrl && !gitHubToken, env };
}

/** Throws unless the logged-in account has the model, because Copilot would silently substitute another. */
export async function checkAccount(client: CopilotClient, id: string, name: string, hasToken: boolean): Promise<void> {
  if (!hasToken && !(await client.getAuthStatus()).isAuthenticated) {
    const classic = COPILOT_TOKEN_VARIABLES.find(holdsClassicToken);
    const why = classic
      ? `Copilot does not take the classic token in ${classic}`
      : "there is none or GitHub is unreachable";
    throw new AuthenticationError(`${id} needs a GitHub login, and ${why}; ${LOGIN_ADVICE}.`);
  }
  const models = await client.listModels().catch((error: unknown) => Promise.reject(modelListFailure(error)));
  const names = models.map((model) => model.id);
  if (names.includes(name)) return;
  throw new ModelError(
    `${id} is not a model of this Copilot account; choose one of: ${clip(names.join(", "), 1_000)}.`,
  );
}
