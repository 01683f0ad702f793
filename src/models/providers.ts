import type { AiSdkModel } from "../core/model.js";

export interface Connection {
  readonly baseURL: string;
  /** Empty for none. Left undefined, the SDK would take a key from the environment by itself. */
  readonly apiKey: string;
  readonly fetch: typeof fetch;
}

type Connect = (name: string, connection: Connection) => Promise<AiSdkModel>;

export interface Provider {
  readonly baseUrl: string;
  /** The environment variables that may hold its key, in order. */
  readonly keyVariables: readonly string[];
  /** The environment variable with which its own clients are pointed at another server. */
  readonly urlVariable?: string;
  readonly connect: Connect;
  /** How to speak to a server other than its own, where that differs. */
  readonly connectElsewhere?: Connect;
}

type Body = Record<string, unknown>;

function chatCompletions(provider: string, transformRequestBody?: (body: Body) => Body): Connect {
  return async (name, connection) => {
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    return createOpenAICompatible({ ...connection, name: provider, includeUsage: true, transformRequestBody })(name);
  };
}

/** Mistral refuses fields that it does not know, and reports usage unasked. */
const forMistral = ({ seed, stream_options: _, ...body }: Body): Body => ({ random_seed: seed, ...body });

export const PROVIDERS: Readonly<Record<string, Provider>> = {
  openai: {
    baseUrl: "https://api.openai.com/v1",
    keyVariables: ["OPENAI_API_KEY"],
    urlVariable: "OPENAI_BASE_URL",
    connect: async (name, connection) => (await import("@ai-sdk/openai")).createOpenAI(connection).responses(name),
    connectElsewhere: chatCompletions("openai"),
  },
  anthropic: {
    baseUrl: "https://api.anthropic.com/v1",
    keyVariables: ["ANTHROPIC_API_KEY"],
    urlVariable: "ANTHROPIC_BASE_URL",
    connect: async (name, connection) => {
      // Anthropic's own clients take the base URL without the version, and the AI SDK takes it with.
      const baseURL = connection.baseURL.replace(/(\/v1)?$/, "/v1");
      return (await import("@ai-sdk/anthropic")).createAnthropic({ ...connection, baseURL })(name);
    },
  },
  google: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
    connect: async (name, connection) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(connection)(name),
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyVariables: ["OPENROUTER_API_KEY"],
    connect: chatCompletions("openrouter"),
  },
  groq: { baseUrl: "https://api.groq.com/openai/v1", keyVariables: ["GROQ_API_KEY"], connect: chatCompletions("groq") },
  deepseek: {
    baseUrl: "https://api.deepseek.com/v1",
    keyVariables: ["DEEPSEEK_API_KEY"],
    connect: chatCompletions("deepseek"),
  },
  mistral: {
    baseUrl: "https://api.mistral.ai/v1",
    keyVariables: ["MISTRAL_API_KEY"],
    connect: chatCompletions("mistral", forMistral),
  },
  xai: { baseUrl: "https://api.x.ai/v1", keyVariables: ["XAI_API_KEY"], connect: chatCompletions("xai") },
  ollama: { baseUrl: "http://127.0.0.1:11434/v1", keyVariables: [], connect: chatCompletions("ollama") },
};
