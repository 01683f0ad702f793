import type { Model } from "../core/model.js";
import { copilotModel } from "./copilot/model.js";
import { localModel } from "./local/model.js";
import type { ModelOptions } from "./options.js";
import { sglangModel } from "./sglang/model.js";
import { vllmModel } from "./vllm.js";

/** The providers that are not built on the AI SDK. */
const BACKENDS = new Map<string, (name: string, options: object) => Model>([
  ["local", localModel],
  ["sglang", sglangModel],
  ["vllm", vllmModel],
  ["copilot", copilotModel],
]);

/** Returns undefined for other providers. Backend options come from `providerOptions`, which settings can store. */
export function backendModel(id: string, { providerOptions, ...common }: ModelOptions): Model | undefined {
  const [, provider = "", name] = /^([^/]+)(?:\/(.*))?$/s.exec(id) ?? [];
  const options = Object.entries({ ...common, ...providerOptions?.[provider] }).filter(
    ([, value]) => value !== undefined,
  );
  return BACKENDS.get(provider)?.(name as string, Object.fromEntries(options));
}
