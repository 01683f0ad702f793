import { existsSync } from "node:fs";
import { join } from "node:path";
import { configFolder, malformed, readStored, STORED_VERSION } from "../../models/credentials-folder.js";
import { checkModelOptions, type ModelOptions } from "../../models/options.js";
import { EXAMPLE_ID } from "../../models/recommended.js";
import type { CodeOnlyOptions } from "../../protocol/code-only.js";
import type { SandboxOptions } from "../../repl/sandbox-repl.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { REPLS } from "../flags.js";
import { quoted } from "../inputs/reading.js";
import { note } from "../report.js";
import { updateStored } from "../stored.js";

export interface Settings {
  readonly model?: string;
  readonly modelOptions?: ModelOptions;
  readonly replKind?: (typeof REPLS)[number];
  readonly replOptions?: SandboxOptions;
  readonly protocolOptions?: CodeOnlyOptions;
}

const GROUPS = ["modelOptions", "replOptions", "protocolOptions"] as const;
const KNOWN = ["model", "replKind", ...GROUPS];
const GRANTS = ["imports", "read", "write"] as const;

const PYTHON_SETTINGS = ["llm", "repl", "protocol"];

const ownPath = () => join(configFolder(), "jaz-ts.json");

/**
 * Python JAZ's console will not start if settings.json has our fields, so that file is used only if it has them
 * already.
 */
export function settingsPath(): string {
  const shared = join(configFolder(), "settings.json");
  return Object.keys(readStored(shared)).every((name) => PYTHON_SETTINGS.includes(name)) ? ownPath() : shared;
}

/** Blames the settings file for an option that is refused. */
export function fromSettings<T>(use: () => T): T {
  try {
    return use();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(`In ${settingsPath()}: ${error.message}`, { cause: error });
  }
}

export function readSettings(): Settings {
  const path = settingsPath();
  const stored = readStored(path);
  const settings = stored as Settings;
  const { model = "", replKind = "sandbox", modelOptions = {}, replOptions } = settings;
  if (typeof model !== "string") throw malformed(path, `must have a model such as "${EXAMPLE_ID}"`);
  if (!REPLS.includes(replKind)) throw malformed(path, `must have one of ${REPLS.join(", ")} as its replKind`);
  const odd = GROUPS.find((name) => settings[name] !== undefined && !isPlainObject(settings[name]));
  if (odd) throw malformed(path, `must have an object as its ${odd}`);
  if ("apiKey" in modelOptions) throw new UsageError(`${path} must not hold a key; remove apiKey and run jaz setup.`);
  fromSettings(() => checkModelOptions(modelOptions));

  const ignored = Object.keys(stored).filter((name) => name !== "version" && !KNOWN.includes(name));
  if (ignored.length > 0) note(`${path}: ignoring ${ignored.map(quoted).join(", ")}; jaz reads ${KNOWN.join(", ")}.`);
  if (path !== ownPath() && existsSync(ownPath())) note(`${ownPath()} is ignored, because ${path} has settings too.`);
  if (replKind !== "sandbox") note(`${path} chooses the ${replKind} REPL, which is no sandbox.`);
  const granted = GRANTS.filter((name) => replOptions?.[name]?.length);
  if (granted.length > 0) note(`${path} grants agent code more than usual: ${granted.join(", ")}.`);
  return settings;
}

export function saveModel(model: string, modelOptions: ModelOptions): Promise<void> {
  return updateStored(settingsPath(), (stored) => ({ version: STORED_VERSION, ...stored, model, modelOptions }));
}
