import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, resolve, sep } from "node:path";
import { UsageError } from "../../values/errors.js";

interface VariableSources {
  readonly workspace: string;
  /** The server's own `env`, used for a name that is set nowhere else. */
  readonly env?: Readonly<Record<string, string>>;
}

const BRACED = /\$\{(?:env:)?(?<name>[A-Za-z_]\w*|\/)(?::-(?<fallback>[^}]*))?\}/;
const FILE = /\$\{file:(?<path>[^}]+)\}/;
/** Only an editor or a CI service can fill these in. */
const UNSUPPORTED =
  /\$\{(?:input|command|config|workspaceFolder):[^}]*\}|\$\{\{ *(?:secrets|vars|inputs)\.[\w.-]+ *\}\}/;
const BARE = /(?<!\$)\$(?<bare>[A-Za-z_]\w+)/g;
const WINDOWS = /%(?<windows>[A-Za-z_]\w+)%/;
const VARIABLE = new RegExp([BRACED, FILE, UNSUPPORTED, BARE, WINDOWS].map(({ source }) => source).join("|"), "g");

const SHELL = /(^|[\\/])(ba|da|k|z)?sh(\.exe)?$/;

const lookUp = (record: Readonly<Record<string, string | undefined>>, name: string) =>
  Object.hasOwn(record, name) ? record[name] : undefined;

function editorVariables(workspace: string): Record<string, string> {
  const folders = { workspaceFolder: workspace, workspaceRoot: workspace, workspacePath: workspace };
  return {
    ...folders,
    workspaceFolderBasename: basename(workspace),
    userHome: homedir(),
    pathSeparator: sep,
    "/": sep,
  };
}

function fileText(path: string, workspace: string): string {
  try {
    return readFileSync(resolve(workspace, path.replace(/^~(?=[\\/])/, homedir)), "utf8").trim();
  } catch (error) {
    throw new UsageError(`uses the file ${path}, which cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
}

/** Expands variables in any client's syntax. An unset `$NAME` is left as it is, as it may be part of a password. */
export function expandVariables(text: string, { workspace, env = {} }: VariableSources, expandBare = true): string {
  return text.replace(VARIABLE, (match, ...rest) => {
    const { name, fallback, path, bare, windows }: Record<string, string | undefined> = rest.at(-1);
    if (bare) return (expandBare ? lookUp(process.env, bare) : undefined) ?? match;
    if (windows) return (process.platform === "win32" ? lookUp(process.env, windows) : undefined) ?? match;
    if (path) return fileText(path, workspace);
    const found = name && (lookUp(process.env, name) ?? lookUp(editorVariables(workspace), name));
    const expanded = fallback === undefined ? (found ?? (name && lookUp(env, name))) : found || fallback;
    if (expanded !== undefined) return expanded;
    throw new UsageError(`uses ${match}, which is not set; set it in the environment or write the value out`);
  });
}

/** Whether a value such as `$TOKEN` or `Bearer $TOKEN` clearly refers to a variable that is not set. */
export function isUnsetVariable(text: string): boolean {
  const name = /^(?:\w+ )?\$([A-Z_][A-Z\d_]*)$/.exec(text)?.[1];
  return name !== undefined && process.env[name] === undefined;
}

/** In the script of `sh -c`, `$NAME` is passed in the environment instead, so that the shell quotes it properly. */
export function expandArguments(command: string, given: readonly string[], sources: Required<VariableSources>) {
  // The shell may be one that the command starts, as in `docker run image sh -c`.
  const shell = [command, ...given].findIndex((word) => SHELL.test(word));
  const flag = shell < 0 ? -1 : given.findIndex((argument, at) => at >= shell && /^-[a-z]*c$/.test(argument));
  const script = flag < 0 ? -1 : flag + 1;
  const inherited = [...(given[script] ?? "").matchAll(BARE)].flatMap(([, name = ""]) => {
    const value = lookUp(process.env, name);
    return value === undefined ? [] : [[name, value] as const];
  });
  return {
    args: given.map((argument, at) => expandVariables(argument, sources, at !== script)),
    env: { ...Object.fromEntries(inherited), ...sources.env },
  };
}
