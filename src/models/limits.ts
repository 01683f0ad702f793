import { createRequire } from "node:module";
import { IS_BUNDLED, warnOfBundle } from "../values/bundling.js";

/** An entry of limits.json, which scripts/model-limits.mjs writes. */
export interface ListedLimits {
  /** `input` and `output` are in tokens. */
  readonly input?: number;
  readonly output?: number;
  /** The day, as YYYY-MM-DD, on which the provider withdraws the model. */
  readonly retires?: string;
  /** What Vertex multiplies the price by at an endpoint other than the global one. */
  readonly regionalFactor?: number;
}

type LimitsTable = Readonly<Record<string, Readonly<Record<string, ListedLimits>>>>;

const VENDORS = ["openai", "anthropic", "google", "xai", "deepseek"];
/** The `us.` of `us.anthropic.claude-…`, with the ARN that may come before it. */
const BEDROCK_REGION = /^(arn:.*\/)?([a-z-]+\.(?=[a-z]+\.[a-z]))?/;

function lookUp(provider: string, name: string): ListedLimits | undefined {
  if (IS_BUNDLED) return void warnOfBundle();
  // Tools that trace which files to deploy recognize this call only if the function is named `require`.
  const require = createRequire(import.meta.url);
  const table: LimitsTable = require("./limits.json");
  const models = Object.hasOwn(table, provider) ? table[provider] : undefined;
  return models && Object.hasOwn(models, name) ? models[name] : undefined;
}

/** Looks up a model in limits.json, under the provider that serves it. */
export const listedLimits = (provider: string, name: string): ListedLimits | undefined =>
  lookUp(provider, provider === "bedrock" ? name.replace(BEDROCK_REGION, "") : name);

export const isRetired = ({ retires = "" }: ListedLimits = {}): boolean => Date.parse(retires) <= Date.now();

/** Converts a router's or proxy's name for a model to the name that its vendor uses. */
function vendorModelName(name: string): string {
  const bare = name.replace(/^.*\/|:\w+$/g, "");
  return bare.startsWith("claude-") ? bare.replaceAll(".", "-") : bare;
}

/** The vendor's limits for a model behind a router or proxy, without the retirement date, which differs there. */
export function vendorLimits(name: string): ListedLimits {
  const original = vendorModelName(name);
  const { input, output } = VENDORS.map((vendor) => lookUp(vendor, original)).find(Boolean) ?? {};
  return { input, output };
}
