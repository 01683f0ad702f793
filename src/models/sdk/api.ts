import type { AiSdkModel } from "../../core/model.js";

/** The API that a model is reached through, which decides how its options are written. */
type ApiKind = "responses" | "anthropic" | "google" | "bedrock" | "chat";

const VENDOR_APIS: Readonly<Record<string, ApiKind>> = {
  openai: "responses",
  anthropic: "anthropic",
  google: "google",
};

export function apiOf({ provider, modelId }: AiSdkModel): ApiKind {
  // Vercel's AI Gateway forwards each vendor's options to that vendor.
  if (provider === "gateway") return VENDOR_APIS[modelId.split("/")[0] ?? ""] ?? "chat";
  if (provider.includes("anthropic")) return "anthropic";
  if (/^(openai|azure)\.responses$/.test(provider)) return "responses";
  if (provider === "amazon-bedrock") return "bedrock";
  return provider.startsWith("google.") ? "google" : "chat";
}

/** The keys of `providerOptions` that the model's provider may read. The provider uses the first one present. */
export function optionGroups(model: AiSdkModel): readonly string[] {
  const [provider = ""] = model.provider.split(".");
  const groups: Record<ApiKind, readonly string[]> = {
    responses: provider === "azure" ? ["azure", "openai"] : ["openai"],
    anthropic: ["anthropic"],
    google: model.provider.includes("vertex") ? ["googleVertex", "vertex", "google"] : ["google"],
    bedrock: ["amazonBedrock", "bedrock"],
    chat: [provider === "azure" ? "openai" : provider],
  };
  return groups[apiOf(model)];
}

export const isClaude = ({ modelId }: AiSdkModel): boolean => /claude/i.test(modelId);
