import { COPILOT } from "../../models/copilot/sdk.js";
import { credentialsPath, storedKeys } from "../../models/credentials.js";
import { PROVIDERS } from "../../models/providers.js";
import { RECOMMENDED } from "../../models/recommended.js";
import { type ModelSource, namedSource } from "../../models/source.js";
import { envVar } from "../../values/environment.js";
import { AuthenticationError, ConnectionError, ModelError, UsageError } from "../../values/errors.js";
import { findPeer, type Peer, packagesFolder } from "../../values/peers.js";
import { errorWithoutAdvice, note, reportError } from "../report.js";
import type { CliRunner } from "../runner.js";
import { askLine, askSecret, canAsk, choose, confirm, Dismissed } from "../terminal/questions.js";
import { installPeer } from "./install.js";
import { checkKey, keyVariableFor, storeKey } from "./keys.js";
import { type ChosenModel, changeModel, checkReady } from "./model-choice.js";
import { modelNames } from "./model-list.js";
import { ping, useAndSaveModel } from "./switch-model.js";

interface SetupServer {
  readonly source: ModelSource;
  /** Set only for a self-hosted server. */
  readonly baseUrl?: string;
}

/** The providers for which setup asks for neither a URL nor a key. */
type KeylessProvider = "local" | "copilot";

interface SetupKey {
  readonly text: string;
  readonly typed: boolean;
}

const MAIN_PROVIDERS = { openai: "OpenAI", anthropic: "Anthropic", google: "Google Gemini", ollama: "Ollama" };
const MAX_MENU_MODELS = 8;
const COPILOT_MODEL = RECOMMENDED.copilot?.[0];

export function needsSetup({ choice }: CliRunner): boolean {
  if (!choice) return true;
  try {
    checkReady(choice);
    return false;
  } catch (error) {
    return error instanceof AuthenticationError;
  }
}

/** Asks for a provider, a key and a model, tests them and saves them. Returns false if the user cancels. */
export async function setup(runner: CliRunner, signal: AbortSignal): Promise<boolean> {
  if (!canAsk()) throw new UsageError("Setup needs a terminal; without one, set JAZ_MODEL and the provider's key.");
  // Throws on a malformed credentials file, before the user types anything.
  storedKeys();
  note("Choose a model. Nothing is saved until it has answered; Ctrl-C skips this.");
  try {
    for (;;) {
      const server = await askServer(signal);
      if (await (typeof server === "string" ? tryKeyless(runner, server, signal) : tryServer(runner, server, signal)))
        return true;
    }
  } catch (error) {
    if (!(error instanceof Dismissed) && !signal.aborted) throw error;
    note("Setup was skipped, and nothing has changed.");
    return false;
  }
}

/** Asks for a key and a model until a ping succeeds, then saves them. Returns false if the server is unreachable. */
async function tryServer(runner: CliRunner, server: SetupServer, signal: AbortSignal): Promise<boolean> {
  const { source, baseUrl } = server;
  let key = await askKey(server, false);
  let choice: ChosenModel | undefined;
  for (;;) {
    choice ??= changeModel(runner.choice, `${source.provider}/${await askModel(source, key, signal)}`, { baseUrl });
    try {
      await ping(runner, choice, signal, key.text || undefined);
      break;
    } catch (error) {
      if (!(error instanceof ModelError || error instanceof UsageError)) throw error;
      if (error instanceof AuthenticationError) {
        note(errorWithoutAdvice(error));
        key = await askKey(server, true);
        continue;
      }
      reportError(error);
      if (error instanceof ConnectionError) return false;
      choice = undefined;
    }
  }
  if (key.typed) await saveTypedKey(server, key.text);
  await useAndSaveModel(runner, choice);
  return true;
}

async function tryKeyless(runner: CliRunner, kind: KeylessProvider, signal: AbortSignal): Promise<boolean> {
  try {
    const choice = changeModel(runner.choice, kind === "local" ? kind : await askCopilot(signal));
    await ping(runner, choice, signal);
    await useAndSaveModel(runner, choice);
    return true;
  } catch (error) {
    if (!(error instanceof ModelError || error instanceof UsageError)) throw error;
    reportError(error);
    return false;
  }
}

async function offerToInstall(peer: Peer, signal: AbortSignal, size = ""): Promise<void> {
  if (findPeer(peer)) return;
  note(`${peer.neededBy} needs ${peer.name}@${peer.version} from npm${size}, in ${packagesFolder()}.`);
  if (!(await confirm("Install it?", true, { signal }))) {
    throw new UsageError(`Nothing was installed, so ${peer.neededBy} cannot run; choose another provider.`);
  }
  await installPeer(peer, signal);
}

/** Returns the model's id. Copilot uses the GitHub login, and the ping's error explains a missing one. */
async function askCopilot(signal: AbortSignal): Promise<string> {
  await offerToInstall({ ...COPILOT, neededBy: "Copilot" }, signal, " (130 MB)");
  return `copilot/${(await askLine(`Model name, or Enter for ${COPILOT_MODEL}:`)) || COPILOT_MODEL}`;
}

async function askServer(signal: AbortSignal): Promise<SetupServer | KeylessProvider> {
  const main = Object.keys(MAIN_PROVIDERS);
  const others = Object.keys(PROVIDERS).filter((name) => !main.includes(name));
  const labels = [
    ...Object.values(MAIN_PROVIDERS),
    "A server of your own (llama.cpp, vLLM, LM Studio)",
    "Another provider, or GitHub Copilot",
  ];
  const at = await choose("Provider:", [...labels, "None: a small model on this machine (no key, a large download)"]);
  if (at === labels.length) return "local";
  if (at === main.length) return askBaseUrl();
  const provider = main[at] ?? others[await choose("Provider:", [...others, "GitHub Copilot"])];
  if (!provider) return "copilot";
  try {
    const source = namedSource(`${provider}/any`, {});
    const peer = PROVIDERS[provider]?.peer;
    if (peer) await offerToInstall(peer, signal);
    return { source };
  } catch (error) {
    // A cloud's region or project is missing from the environment, or its package was declined.
    if (!(error instanceof UsageError)) throw error;
    reportError(error);
    return askServer(signal);
  }
}

async function askBaseUrl(): Promise<SetupServer> {
  for (;;) {
    const baseUrl = await askLine("Base URL, such as http://localhost:8080/v1:");
    try {
      return { source: namedSource("openai/any", { baseUrl }), baseUrl };
    } catch (error) {
      reportError(error);
    }
  }
}

function variableFor({ source, baseUrl }: SetupServer): string | undefined {
  return baseUrl && envVar("JAZ_API_KEY") ? "JAZ_API_KEY" : keyVariableFor(source.keyName ?? "");
}

async function askKey(server: SetupServer, refused: boolean): Promise<SetupKey> {
  const { keyName = "", provider } = server.source;
  const variable = variableFor(server);
  if (variable && !refused) {
    note(`Using the key in ${variable}.`);
    return { text: envVar(variable) as string, typed: false };
  }
  const login = PROVIDERS[provider]?.login;
  const required = refused || (keyName === provider && !login?.isPresent());
  if (!required && !server.baseUrl && !login) return { text: "", typed: false };
  const stored = refused ? undefined : storedKeys().get(keyName);
  const hint = stored ? ", or Enter to keep the stored one" : required ? "" : `, or Enter for ${login?.name ?? "none"}`;
  for (;;) {
    const text = await askSecret(`API key${hint}`);
    if (text === "" && (stored || !required)) return { text: stored ?? "", typed: false };
    try {
      checkKey(text);
      return { text, typed: true };
    } catch (error) {
      reportError(error);
    }
  }
}

async function askModel(source: ModelSource, key: SetupKey, signal: AbortSignal): Promise<string> {
  const completions = await modelNames(source, key.text, signal);
  signal.throwIfAborted();
  const offered = completions.slice(0, MAX_MENU_MODELS);
  let name = offered.length > 0 ? offered[await choose("Model:", [...offered, "Another model"])] : undefined;
  while (!name) name = await askLine("Model name:", { completions });
  return name;
}

async function saveTypedKey(server: SetupServer, key: string): Promise<void> {
  await storeKey(server.source.keyName as string, key);
  note(`The key is stored in ${credentialsPath()}.`);
  const stale = variableFor(server);
  if (!stale) return;
  process.env[stale] = key;
  note(`${stale} holds the key that was refused, and wins at the next start unless you unset it.`);
}
