import { COPILOT } from "../../models/copilot/sdk.js";
import { credentialsPath, storedKeys } from "../../models/credentials.js";
import { envVar } from "../../models/environment.js";
import { findPeer, type Peer, packagesFolder } from "../../models/peers.js";
import { PROVIDERS } from "../../models/providers.js";
import { RECOMMENDED } from "../../models/recommended.js";
import { type ModelSource, namedSource } from "../../models/source.js";
import { AuthenticationError, ConnectionError, ModelError, UsageError } from "../../values/errors.js";
import { errorSentence, note, reportError } from "../report.js";
import type { Runner } from "../runner.js";
import { askLine, askSecret, canAsk, choose, confirm, Dismissed } from "../terminal/questions.js";
import { install } from "./install.js";
import { checkKey, keyVariableFor, storeKey } from "./keys.js";
import { type Choice, changeModel, checkReady } from "./model-choice.js";
import { modelNames } from "./model-list.js";
import { adopt, ping } from "./switch-model.js";

interface Server {
  readonly source: ModelSource;
  /** Only for a server of the user's own. */
  readonly baseUrl?: string;
}

/** The choices that need no address and take no key here. */
type Keyless = "local" | "copilot";

interface Key {
  readonly text: string;
  readonly typed: boolean;
}

const FAMILIAR = { openai: "OpenAI", anthropic: "Anthropic", google: "Google Gemini", ollama: "Ollama" };
const MENU_MODELS = 8;
const COPILOT_MODEL = RECOMMENDED.copilot?.[0];

export function needsSetup({ choice }: Runner): boolean {
  if (!choice) return true;
  try {
    checkReady(choice);
    return false;
  } catch (error) {
    return error instanceof AuthenticationError;
  }
}

/** Asks for a provider, a key and a model, tries them and saves them. Gives false if the user leaves it. */
export async function setup(runner: Runner, signal: AbortSignal): Promise<boolean> {
  if (!canAsk()) throw new UsageError("Setup needs a terminal; without one, set JAZ_MODEL and the provider's key.");
  // A malformed file is reported before anything is typed.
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

/** Asks again for whichever answer the ping shows to be wrong. Gives false if that is the server. */
async function tryServer(runner: Runner, server: Server, signal: AbortSignal): Promise<boolean> {
  const { source, baseUrl } = server;
  let key = await askKey(server, false);
  let choice: Choice | undefined;
  for (;;) {
    choice ??= changeModel(runner.choice, `${source.provider}/${await askModel(source, key, signal)}`, { baseUrl });
    try {
      await ping(runner, choice, signal, key.text || undefined);
      break;
    } catch (error) {
      if (!(error instanceof ModelError || error instanceof UsageError)) throw error;
      if (error instanceof AuthenticationError) {
        note(errorSentence(error).replace(/; [^;]*$/, "."));
        key = await askKey(server, true);
        continue;
      }
      reportError(error);
      if (error instanceof ConnectionError) return false;
      choice = undefined;
    }
  }
  if (key.typed) await keep(server, key.text);
  await adopt(runner, choice);
  return true;
}

async function tryKeyless(runner: Runner, kind: Keyless, signal: AbortSignal): Promise<boolean> {
  try {
    const choice = changeModel(runner.choice, kind === "local" ? kind : await askCopilot(signal));
    await ping(runner, choice, signal);
    await adopt(runner, choice);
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
  await install(peer, signal);
}

/** Gives the model's id. The login is GitHub's, and the ping says what to do if there is none. */
async function askCopilot(signal: AbortSignal): Promise<string> {
  await offerToInstall({ ...COPILOT, neededBy: "Copilot" }, signal, " (130 MB)");
  return `copilot/${(await askLine(`Model name, or Enter for ${COPILOT_MODEL}:`)) || COPILOT_MODEL}`;
}

async function askServer(signal: AbortSignal): Promise<Server | Keyless> {
  const familiar = Object.keys(FAMILIAR);
  const others = Object.keys(PROVIDERS).filter((name) => !familiar.includes(name));
  const labels = [
    ...Object.values(FAMILIAR),
    "A server of your own (llama.cpp, vLLM, LM Studio)",
    "Another provider, or GitHub Copilot",
  ];
  const at = await choose("Provider:", [...labels, "None: a small model on this machine (no key, a large download)"]);
  if (at === labels.length) return "local";
  if (at === familiar.length) return askAddress();
  const provider = familiar[at] ?? others[await choose("Provider:", [...others, "GitHub Copilot"])];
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

async function askAddress(): Promise<Server> {
  for (;;) {
    const baseUrl = await askLine("Base URL, such as http://localhost:8080/v1:");
    try {
      return { source: namedSource("openai/any", { baseUrl }), baseUrl };
    } catch (error) {
      reportError(error);
    }
  }
}

function variableFor({ source, baseUrl }: Server): string | undefined {
  return baseUrl && envVar("JAZ_API_KEY") ? "JAZ_API_KEY" : keyVariableFor(source.keyName ?? "");
}

async function askKey(server: Server, refused: boolean): Promise<Key> {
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

async function askModel(source: ModelSource, key: Key, signal: AbortSignal): Promise<string> {
  const completions = await modelNames(source, key.text, signal);
  signal.throwIfAborted();
  const offered = completions.slice(0, MENU_MODELS);
  let name = offered.length > 0 ? offered[await choose("Model:", [...offered, "Another model"])] : undefined;
  while (!name) name = await askLine("Model name:", { completions });
  return name;
}

async function keep(server: Server, key: string): Promise<void> {
  await storeKey(server.source.keyName as string, key);
  note(`The key is stored in ${credentialsPath()}.`);
  const stale = variableFor(server);
  if (!stale) return;
  process.env[stale] = key;
  note(`${stale} holds the key that was refused, and wins at the next start unless you unset it.`);
}
