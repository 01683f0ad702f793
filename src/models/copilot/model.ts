import type { Model } from "../../core/model.js";
import { UsageError } from "../../values/errors.js";
import { lazyImport } from "../../values/lazy-import.js";
import { checkKeys } from "../../values/options.js";
import { listedLimits } from "../limits.js";
import { checkModelOptions, checkOption, isNonBlank } from "../options.js";
import { RECOMMENDED } from "../recommended.js";
import { parseBaseUrl } from "../source.js";
import { TIMEOUT_KEYS } from "../timeout.js";
import type { CopilotOptions } from "./options.js";
import type { SessionManager } from "./sessions.js";

const loadSessions = lazyImport(() => import("./sessions.js"));

export interface CopilotModel extends Model {
  /** Ends what direct calls of `complete` have left open. An invoke does that itself. */
  close(): Promise<void>;
}

/**
 * A model of a GitHub Copilot subscription, without Copilot's own tools or prompt.
 *
 * @example
 * copilotModel("gpt-6-luna", { reasoningEffort: "low" });
 */
export function copilotModel(name: string, given: CopilotOptions = {}): CopilotModel {
  if (!isNonBlank(name))
    throw new UsageError(`copilotModel takes the name of a model, such as "${RECOMMENDED.copilot?.[0]}".`);
  checkKeys("copilotModel", given, ["apiKey", "baseUrl", "reasoningEffort", "price", "contextWindow", ...TIMEOUT_KEYS]);
  const { reasoningEffort, ...common } = given;
  checkModelOptions(common);
  checkOption("reasoningEffort", reasoningEffort, isNonBlank, 'a level such as "low"');
  if (given.baseUrl !== undefined) parseBaseUrl("The base URL", given.baseUrl);
  const options = { ...given };
  const id = `copilot/${name}`;
  let sessions: SessionManager | undefined;
  return {
    id,
    price: options.price,
    contextWindow: options.contextWindow,
    exceedsCeiling: true,
    get outputLimit() {
      return listedLimits("copilot", name)?.output;
    },
    async complete(request) {
      const { SessionManager } = await loadSessions();
      sessions ??= new SessionManager(id, name, options);
      return sessions.complete(request);
    },
    close: async () => sessions?.close(),
  };
}
