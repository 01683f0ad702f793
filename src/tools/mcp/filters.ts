import picomatch from "picomatch";
import { UsageError } from "../../values/errors.js";
import { isPlainObject } from "../../values/kinds.js";

type ConfigObject = Record<string, unknown>;

const ALLOW_KEY = /^(included?|allow(ed)?|enabled)_?tools$/i;
const DENY_KEY = /^(excluded?|disabled|disallowed|blocked|deny|denied)_?tools$/i;
/** Keys that filter by tag or regular expression. They are rejected, as ignoring one would expose excluded tools. */
const UNSUPPORTED_KEY = /^(tool_?filters?|(in|ex)clude_?tags)$/i;

/** Names are not paths, so `*` also matches a slash or a leading dot. */
const GLOB_OPTIONS = { bash: true, dot: true, nonegate: true };

const valueAt = (json: ConfigObject, path: string): unknown =>
  path.split(".").reduce<unknown>((parent, key) => (isPlainObject(parent) ? parent[key] : undefined), json);

/** Returns the lists of names found at the dotted `paths`. `subject` starts the error for a malformed list. */
function listsAt(json: ConfigObject, paths: readonly string[], subject = ""): string[][] {
  return paths.flatMap((path) => {
    const value = valueAt(json, path) ?? undefined;
    if (value === undefined) return [];
    if (Array.isArray(value) && value.every((name) => typeof name === "string")) return [value];
    // Clients that use the key `tools` also accept a comma-separated string there.
    if (typeof value === "string" && /^tools\b/.test(path)) return [value.split(",").map((name) => name.trim())];
    throw new UsageError(`${subject}needs an array of names as "${path}"`);
  });
}

const matches = (list: readonly string[], name: string) =>
  list.some((pattern) => pattern === name || (/[*?[]/.test(pattern) && picomatch.isMatch(name, pattern, GLOB_OPTIONS)));

/** Adds the bare tool name for each entry that is prefixed with the server's name, such as `mcp__files__read`. */
function withUnprefixedNames(list: readonly string[], server: string): string[] {
  const prefixes = [`${server}_`, `${server}__`, `mcp_${server}_`, `mcp__${server}__`];
  return list.flatMap((entry) => {
    if (entry === `mcp__${server}` || entry === "mcp__*") return "*";
    return [entry, ...prefixes.filter((prefix) => entry.startsWith(prefix)).map(({ length }) => entry.slice(length))];
  });
}

/** Names the disabled tools, given settings keyed by tool name or a list of settings that each have a `name`. */
function disabledTools(tools: object): string[] {
  return Object.entries(tools).flatMap(([key, settings]) => {
    const { name, enabled = settings, disabled }: ConfigObject = isPlainObject(settings) ? settings : {};
    return enabled === false || disabled === true ? [Array.isArray(tools) ? String(name) : key] : [];
  });
}

/** Returns a predicate: a tool must be in every allow list and in no deny list, in any client's format. */
export function toolFilter(server: string, entry: ConfigObject, config: ConfigObject): (tool: string) => boolean {
  const keys = Object.keys(entry);
  const unsupported = keys.find((key) => UNSUPPORTED_KEY.test(key) && entry[key]);
  if (unsupported)
    throw new UsageError(`has "${unsupported}", which is not read; use "includeTools" or "excludeTools"`);
  const { tools } = entry;
  const hasSettings = isPlainObject(tools) || (Array.isArray(tools) && tools.length > 0 && tools.every(isPlainObject));
  const allowKeys = [...keys.filter((key) => ALLOW_KEY.test(key)), hasSettings ? "tools.include" : "tools"];
  // Of the allow lists, only `allowedTools` may hold prefixed names.
  const allowed = allowKeys.flatMap((key) =>
    listsAt(entry, [key]).map((list) => (key === "allowedTools" ? withUnprefixedNames(list, server) : list)),
  );
  const denied = [
    ...listsAt(entry, [...keys.filter((key) => DENY_KEY.test(key)), "tools.exclude"]),
    ...listsAt(config, ["excludeTools", "tools.exclude", "permissions.deny"], "is in a configuration that "),
    hasSettings ? disabledTools(tools) : [],
  ].flatMap((list) => withUnprefixedNames(list, server));
  return (tool) => allowed.every((list) => matches(list, tool)) && !matches(denied, tool);
}

/** Returns a predicate: whether the allow and deny lists in a client's settings file let a server start. */
export function serverFilter(config: ConfigObject): (server: string) => boolean {
  const subject = "An MCP configuration ";
  const allowed = listsAt(config, ["mcp.allowed", "allowMCPServers"], subject).filter((list) => list.length > 0);
  const denied = listsAt(config, ["mcp.excluded", "excludeMCPServers"], subject).flat();
  return (server) => allowed.every((list) => matches(list, server)) && !matches(denied, server);
}
