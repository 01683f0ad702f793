import { createRequire } from "node:module";
import type * as GenaiPrices from "@pydantic/genai-prices";
import type { Price, Usage } from "../core/model.js";
import { loadBeside } from "../values/bundling.js";
import { type ListedLimits, listedLimits, vendorLimits } from "./limits.js";
import type { ProviderOptions } from "./options.js";
import { type ModelSource, serverOwnerOf } from "./source.js";

export interface ModelListing extends ListedLimits {
  readonly contextWindow?: number;
  /** The highest rates that a call can be charged, from which a budget reserves. */
  readonly price?: Price;
  /** The cost at the tier and the hour that apply. */
  cost?(usage: Usage): number | undefined;
}

const FREE: ModelListing = { price: Object.freeze({ input: 0, output: 0 }), cost: () => 0 };
const LOOPBACK = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/;
const REGIONAL_VERTEX = /^https:\/\/([\w-]+-aiplatform|aiplatform\.\w+\.rep)\.googleapis\.com/;

/** Looks up a model's limits and prices. Prices go by server, so a local model of the same name has none. */
export function findListing(source: ModelSource, providerOptions?: ProviderOptions): ModelListing {
  const { name, baseUrl = "" } = source;
  // Ollama runs every model on the user's own machine, except those of its cloud.
  if (source.provider === "ollama") return /[:-]cloud$/.test(name) || baseUrl.includes("ollama.com") ? {} : FREE;
  const provider = serverOwnerOf(source);
  const limits = (provider && listedLimits(provider, name)) || vendorLimits(name);
  // The price list is slow to load, and lists no loopback server.
  if (LOOPBACK.test(baseUrl)) return limits;
  const tier = providerOptions?.[source.provider]?.serviceTier;
  const priceContext = typeof tier === "string" ? { service_tier: tier } : undefined;
  const factor = REGIONAL_VERTEX.test(baseUrl) ? (limits.regionalFactor ?? 1) : 1;
  // Vercel's AI Gateway charges the vendor's own prices.
  const [, vendor, vendorModel] = (provider === "gateway" && /^([^/]+)\/(.+)$/.exec(name)) || [];
  if (vendorModel) return { ...limits, ...priceListing(vendorModel, { providerId: vendor, priceContext }, factor) };
  if (!provider && !baseUrl) return limits;
  const server = baseUrl ? { providerApiUrl: baseUrl } : { providerId: provider };
  return { ...limits, ...priceListing(name, { ...server, priceContext }, factor) };
}

function priceListing(name: string, options: GenaiPrices.PriceOptions, factor: number): ModelListing {
  const { calcPrice } = loadBeside((): typeof GenaiPrices => {
    // Tools that trace which files to deploy recognize this call only if the function is named `require`.
    const require = createRequire(import.meta.url);
    return require("@pydantic/genai-prices");
  });
  const found = calcPrice({}, name, options);
  if (!found) return {};
  const contextWindow = found.model.context_window;
  const price = highestPrice(found, factor);
  if (!price) return { contextWindow };
  const cost = ({ inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 }: Usage) => {
    const counts = { cache_read_tokens: cachedTokens, cache_write_tokens: cacheWriteTokens };
    const paid = calcPrice({ ...counts, input_tokens: inputTokens, output_tokens: outputTokens }, name, options);
    return paid ? paid.total_price * factor : undefined;
  };
  return { contextWindow, price, cost };
}

function highestPrice({ model, model_price: current }: GenaiPrices.PriceCalculation, factor: number) {
  const periods = Array.isArray(model.prices) ? model.prices : [];
  const hourly = periods.some(({ constraint }) => constraint?.type === "time_of_date");
  const tables = hourly ? [current, ...periods.map(({ prices }) => prices)] : [current];
  const highest = (key: string) => {
    const rates = tables
      .flatMap((table) => table[key] ?? [])
      .flatMap((rate) => (typeof rate === "number" ? rate : [rate.base, ...rate.tiers.map(({ price }) => price)]));
    return rates.length > 0 ? Math.max(...rates) * factor : undefined;
  };
  const input = highest("input_mtok");
  const output = highest("output_mtok");
  if (input === undefined || output === undefined) return undefined;
  const cacheRead = highest("cache_read_mtok");
  const cacheWrite = highest("cache_write_mtok");
  return Object.freeze<Price>({
    input,
    output,
    ...(cacheRead !== undefined && { cacheRead }),
    ...(cacheWrite !== undefined && { cacheWrite }),
  });
}
