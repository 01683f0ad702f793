import type { ModelFacts } from "../options.js";
import type { TimeoutOptions } from "../timeout.js";

export interface CopilotOptions extends Pick<ModelFacts, "price" | "contextWindow">, TimeoutOptions {
  /** A GitHub token. Default: `COPILOT_GITHUB_TOKEN`, `GH_TOKEN`, `GITHUB_TOKEN`, or the login of `gh`. */
  apiKey?: string;
  /** A Chat Completions server for Copilot to call instead of GitHub. `apiKey` is then that server's. */
  baseUrl?: string;
  /** Such as `"low"` or `"high"`, for a model that takes it. */
  reasoningEffort?: string;
}
