/** The models that setup offers first and that messages name. Tests require a price and no retirement date. */
export const RECOMMENDED: Readonly<Record<string, readonly [string, ...string[]]>> = {
  openai: ["gpt-6-luna", "gpt-6.1-sol"],
  anthropic: ["claude-sonnet-5-5", "claude-haiku-5-5"],
  google: ["gemini-3.8-flash", "gemini-3.5-flash-lite"],
  openrouter: ["openai/gpt-6-luna", "anthropic/claude-sonnet-5.5"],
  groq: ["openai/gpt-oss-120b"],
  deepseek: ["deepseek-flash"],
  xai: ["grok-4.7"],
  bedrock: ["global.anthropic.claude-sonnet-5-5"],
  vertex: ["gemini-3.8-flash"],
  copilot: ["gpt-6-luna"],
};

/** The id of a provider's first recommended model. */
export const recommendedId = (provider: string): string | undefined =>
  Object.hasOwn(RECOMMENDED, provider) ? `${provider}/${RECOMMENDED[provider]?.[0]}` : undefined;

/** For messages that show what an id looks like. */
export const EXAMPLE_ID = `openai/${RECOMMENDED.openai?.[0]}`;
