import type { AiSdkModel } from "../core/model.js";
import { lazyImport } from "../values/lazy-import.js";
import { AZURE, BEDROCK, VERTEX } from "./cloud.js";
import type { Connect, Provider } from "./provider.js";

type ChatBody = Record<string, unknown>;
type ChatMessage = { readonly role: string; readonly content: string | readonly object[] };

const loadCompatible = lazyImport(() => import("@ai-sdk/openai-compatible"));
const loadOpenAi = lazyImport(() => import("@ai-sdk/openai"));
const loadAnthropic = lazyImport(() => import("@ai-sdk/anthropic"));
const loadGoogle = lazyImport(() => import("@ai-sdk/google"));
const loadOllama = lazyImport(() => import("./ollama.js"));

function chatCompletions(provider: string, transformRequestBody?: (body: ChatBody) => ChatBody): Connect {
  return async (name, connection) => {
    const { createOpenAICompatible } = await loadCompatible();
    const transform = new URL(connection.baseURL).hostname === "openrouter.ai" ? forOpenRouter : transformRequestBody;
    const settings = { ...connection, name: provider, includeUsage: true, transformRequestBody: transform };
    return createOpenAICompatible(settings)(name);
  };
}

/** Mistral refuses fields that it does not know, and reports usage unasked. */
const forMistral = ({ seed, stream_options: _, ...body }: ChatBody): ChatBody => ({ random_seed: seed, ...body });

/** Adds Claude's cache markers, which OpenRouter forwards, to the last system message and the last message. */
function forOpenRouter(body: ChatBody): ChatBody {
  if (!/claude/.test(`${body.model}`)) return body;
  const all = body.messages as readonly ChatMessage[];
  const lastSystem = all.findLastIndex(({ role }) => role === "system");
  const messages = all.map((message, index) => {
    if (index !== lastSystem && index !== all.length - 1) return message;
    const parts = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
    return { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
  });
  return { ...body, messages };
}

const compatibleServer: Connect = (name, connection, context) => {
  if (new URL(connection.baseURL).port === "11434") {
    const risk = "Through Chat Completions, Ollama drops the messages that do not fit, the task first";
    process.emitWarning(`${risk}; use ollama/${name} instead of openai/${name}.`);
  }
  return chatCompletions("openai")(name, connection, context);
};

const ollama: Connect = async (name, connection, context): Promise<AiSdkModel> => {
  const { ollamaModel } = await loadOllama();
  return ollamaModel(name, connection, context, () => chatCompletions("ollama")(name, connection, context));
};

export const PROVIDERS: Readonly<Record<string, Provider>> = {
  openai: {
    baseUrl: "https://api.openai.com/v1",
    keyVariables: ["OPENAI_API_KEY"],
    urlVariable: "OPENAI_BASE_URL",
    connect: async (name, connection) => (await loadOpenAi()).createOpenAI(connection).responses(name),
    connectCompatible: compatibleServer,
  },
  anthropic: {
    baseUrl: "https://api.anthropic.com/v1",
    keyVariables: ["ANTHROPIC_API_KEY"],
    urlVariable: "ANTHROPIC_BASE_URL",
    connect: async (name, connection) => {
      // Anthropic's own clients take the base URL without the version, and the AI SDK takes it with.
      const baseURL = connection.baseURL.replace(/(\/v1)?$/, "/v1");
      return (await loadAnthropic()).createAnthropic({ ...connection, baseURL })(name);
    },
  },
  google: {
    baseUrl: "https://generativelanguage.googleapis.com/v1beta",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_API_KEY"],
    connect: async (name, connection) => (await loadGoogle()).createGoogleGenerativeAI(connection)(name),
  },
  openrouter: {
    baseUrl: "https://openrouter.ai/api/v1",
    keyVariables: ["OPENROUTER_API_KEY"],
    connect: chatCompletions("openrouter", forOpenRouter),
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
  ollama: { baseUrl: "http://127.0.0.1:11434/v1", keyVariables: [], connect: ollama },
  azure: AZURE,
  bedrock: BEDROCK,
  vertex: VERTEX,
};
