import { existsSync } from "node:fs";
import { join } from "node:path";
import { quoted } from "../../files/format.js";
import { CONFIG_VERSION, configFolder, malformedFileError, readConfigFile } from "../../models/config-folder.js";
import { checkModelOptions, type ModelOptions } from "../../models/options.js";
import { EXAMPLE_ID } from "../../models/recommended.js";
import type { CodeOnlyOptions } from "../../protocol/code-only.js";
import type { PythonOptions } from "../../repl/python/repl.js";
import type { SandboxOptions } from "../../repl/sandbox-repl.js";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";
import { updateConfigFile } from "../config-files.js";
import { REPL_KINDS, type ReplKind } from "../flags.js";
import { note } from "../report.js";

export interface CliSettings {
  readonly model?: string;
  readonly modelOptions?: ModelOptions;
  readonly replKind?: ReplKind;
  readonly replOptions?: SandboxOptions & PythonOptions;
  readonly protocolOptions?: CodeOnlyOptions;
}

const OPTION_GROUPS = ["modelOptions", "replOptions", "protocolOptions"] as const;
const KNOWN_FIELDS = ["model", "replKind", ...OPTION_GROUPS];
const GRANTS = ["imports", "read", "write"] as const;

const PYTHON_FIELDS = ["llm", "repl", "protocol"];

const ownPath = () => join(configFolder(), "jaz-ts.json");

/**
 * Python JAZ's console will not start if settings.json has this package's fields. So the settings go in jaz-ts.json,
 * unless settings.json has such fields already.
 */
export function settingsPath(): string {
  const shared = join(configFolder(), "settings.json");
  return Object.keys(readConfigFile(shared)).every((name) => PYTHON_FIELDS.includes(name)) ? ownPath() : shared;
}

/** Runs `use`, and adds the settings file's path to any UsageError that it throws. */
export function withSettingsPath<T>(use: () => T): T {
  try {
    return use();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw new UsageError(`In ${settingsPath()}: ${error.message}`, { cause: error });
  }
}

export function readSettings(): CliSettings {
  const path = settingsPath();
  const stored = readConfigFile(path);
  const settings = stored as CliSettings;
  const { model = "", replKind = "sandbox", modelOptions = {}, replOptions } = settings;
  if (typeof model !== "string") throw malformedFileError(path, `must have a model such as "${EXAMPLE_ID}"`);
  if (!REPL_KINDS.includes(replKind))
    throw malformedFileError(path, `must have one of ${REPL_KINDS.join(", ")} as its replKind`);
  const notObject = OPTION_GROUPS.find((name) => settings[name] !== undefined && !isPlainObject(settings[name]));
  if (notObject) throw malformedFileError(path, `must have an object as its ${notObject}`);
  if ("apiKey" in modelOptions) throw new UsageError(`${path} must not hold a key; remove apiKey and run jaz setup.`);
  withSettingsPath(() => checkModelOptions(modelOptions));

  const ignored = Object.keys(stored).filter((name) => name !== "version" && !KNOWN_FIELDS.includes(name));
  if (ignored.length > 0)
    note(`${path}: ignoring ${ignored.map(quoted).join(", ")}; jaz reads ${KNOWN_FIELDS.join(", ")}.`);
  if (path !== ownPath() && existsSync(ownPath())) note(`${ownPath()} is ignored, because ${path} has settings too.`);
  if (replKind !== "sandbox") note(`${path} chooses the ${replKind} REPL, which is no sandbox.`);
  else if (replOptions?.engine === "v8") note(`${path} chooses the v8 engine, which is a weaker sandbox.`);
  const granted = GRANTS.filter((name) => replOptions?.[name]?.length);
  if (granted.length > 0) note(`${path} grants agent code more than usual: ${granted.join(", ")}.`);
  return settings;
}

export function saveModel(model: string, modelOptions: ModelOptions): Promise<void> {
  return updateConfigFile(settingsPath(), (stored) => ({ version: CONFIG_VERSION, ...stored, model, modelOptions }));
}
