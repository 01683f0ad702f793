// Decides whether what is declared at a position is the function that is in memory. A file can be edited after it was
// loaded, a source map can be left from another build, and a minifier changes every name.
import { MAX_MINIFIED_NAME_CHARS } from "../source-loss.js";
import type { DeclaredFunction, MemberOwner } from "./outline.js";
import type { SourcePosition } from "./position.js";
import type { MapProbe } from "./probes.js";

/** Facts about the function in memory. */
export interface LoadedFunction {
  readonly text: string;
  readonly name: unknown;
  readonly length: unknown;
  readonly parameters: readonly string[] | undefined;
}

/** Words that compilers leave alone: the names of properties, and the first word of a string. */
const LASTING_WORDS = [/(?<=[^.]\.)(?!call\b|apply\b|default\b)[a-z_$][\w$]{2,}/gi, /(?<=\W["'`])[a-z][\w$]{2,}/gi];

/**
 * Undefined if the names cannot tell. A bundler adds digits or `_` to a name, and a minifier leaves a letter or two.
 */
export function nameMatches(declared: string | undefined, { name }: LoadedFunction): boolean | undefined {
  if (declared === undefined || typeof name !== "string") return undefined;
  if (name.replace(/^[_#]|\$?\d+$/g, "") === declared.replace(/^_|\$?\d+$/g, "")) return true;
  return name.length <= 2 ? undefined : false;
}

/** Whether both texts have lasting words of one kind, and none in common. */
function areUnrelated(written: string, compiled: string): boolean {
  const kinds = LASTING_WORDS.map((pattern) => [written.match(pattern) ?? [], compiled.match(pattern) ?? []] as const);
  const isShared = kinds.some(
    ([before, after]) => before.some((word) => compiled.includes(word)) || after.some((word) => written.includes(word)),
  );
  return !isShared && kinds.some(([before, after]) => before.length > 0 && after.length > 0);
}

/** Undefined if neither the name nor the source map settles it. */
function verdictOn(declared: DeclaredFunction | MemberOwner, position: SourcePosition, loaded: LoadedFunction) {
  const { file, mapping } = position;
  const named = nameMatches(declared.name, loaded);
  const mayBeOfOtherCode = mapping?.isEmbedded ? mapping.isLinked : !named;
  if (mayBeOfOtherCode && areUnrelated(file.text.slice(declared.start, declared.end), loaded.text)) return false;
  // A segment of the function itself holds whatever the function is now called. A file's date proves less, since
  // copying changes it, so there the name must at least look minified.
  const mayBeRenamed =
    mapping?.isEmbedded || (typeof loaded.name === "string" && loaded.name.length <= MAX_MINIFIED_NAME_CHARS);
  return (mapping?.isCurrent && mapping.isOwn && mayBeRenamed) || named;
}

export function functionAt(position: SourcePosition, loaded: LoadedFunction, part: MapProbe["part"]) {
  const { file, offset, mapping } = position;
  // A function that begins where a body does is the one that is returned.
  const candidates = file.functions.filter(({ hasBody, start }) => hasBody && (part !== "body" || start < offset));
  const fn =
    candidates.find(({ head }) => part === "body" && head[1] === offset) ??
    candidates.findLast(({ head }) => head[0] <= offset && offset < head[1]);
  if (!fn || (part === "start" && offset > fn.start)) return undefined;
  // A minifier may drop unused parameters, but nothing adds any.
  if (!nameMatches(fn.name, loaded) && (loaded.parameters?.length ?? 0) > fn.parameters.length) return undefined;
  const looksAlike = mapping?.isCurrent ? fn.length === loaded.length : `${fn.patterns}` === `${loaded.parameters}`;
  return (verdictOn(fn, position, loaded) ?? looksAlike) ? fn : undefined;
}

export function classAt(position: SourcePosition, loaded: LoadedFunction, part: MapProbe["part"]) {
  const around = position.file.classes.filter(({ start, end }) => start <= position.offset && position.offset < end);
  const [innermost] = around.sort((a, b) => a.end - b.end);
  if (!innermost || (part === "start" && position.offset > innermost.valueStart + "class ".length)) return undefined;
  // With no name to go by, an edited file could have another class in this place.
  const isTrusted = position.mapping?.isCurrent !== false || innermost.name === undefined;
  return (verdictOn(innermost, position, loaded) ?? isTrusted) ? innermost : undefined;
}
