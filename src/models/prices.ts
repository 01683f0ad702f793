import { createRequire } from "node:module";
import type * as GenaiPrices from "@pydantic/genai-prices";
import type { Price, Usage } from "../core/model.js";
import type { ProviderOptions } from "./options.js";
import { PROVIDERS } from "./providers.js";
import type { Source } from "./source.js";

export interface Listing {
  readonly contextWindow?: number;
  /** The highest rates that a call can be charged, from which a budget reserves. */
  readonly price?: Price;
  /** The cost at the tier and the hour that apply. */
  cost?(usage: Usage): number | undefined;
}

const LOOPBACK = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])[:/]/;

/** What the bundled price list says of a model. It goes by the server, so a local namesake is not priced. */
export function findListing({ provider, name, baseUrl }: Source, providerOptions?: ProviderOptions): Listing {
  const providerApiUrl = baseUrl ?? PROVIDERS[provider]?.baseUrl;
  // The list is slow to load, and has no server on this machine.
  if (providerApiUrl === undefined || LOOPBACK.test(providerApiUrl)) return {};
  const { calcPrice }: typeof GenaiPrices = createRequire(import.meta.url)("@pydantic/genai-prices");
  const tier = providerOptions?.[provider]?.serviceTier;
  const options = { providerApiUrl, priceContext: typeof tier === "string" ? { service_tier: tier } : undefined };
  const found = calcPrice({}, name, options);
  if (!found) return {};
  const contextWindow = found.model.context_window;
  const price = highestPrice(found);
  if (!price) return { contextWindow };
  const cost = ({ inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 }: Usage) => {
    const counts = { cache_read_tokens: cachedTokens, cache_write_tokens: cacheWriteTokens };
    return calcPrice({ ...counts, input_tokens: inputTokens, output_tokens: outputTokens }, name, options)?.total_price;
  };
  return { contextWindow, price, cost };
}

function highestPrice({ model, model_price: current }: GenaiPrices.PriceCalculation): Price | undefined {
  const periods = Array.isArray(model.prices) ? model.prices : [];
  const hourly = periods.some(({ constraint }) => constraint?.type === "time_of_date");
  const tables = hourly ? [current, ...periods.map(({ prices }) => prices)] : [current];
  const highest = (key: string) => {
    const rates = tables
      .flatMap((table) => table[key] ?? [])
      .flatMap((rate) => (typeof rate === "number" ? rate : [rate.base, ...rate.tiers.map(({ price }) => price)]));
    return rates.length > 0 ? Math.max(...rates) : undefined;
  };
  const input = highest("input_mtok");
  const output = highest("output_mtok");
  if (input === undefined || output === undefined) return undefined;
  const cacheRead = highest("cache_read_mtok");
  const cacheWrite = highest("cache_write_mtok");
  return Object.freeze({
    input,
    output,
    ...(cacheRead !== undefined && { cacheRead }),
    ...(cacheWrite !== undefined && { cacheWrite }),
  });
}
