import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import { fingerprint } from "../../core/identity.js";
import { attachParts } from "../../values/content-parts.js";
import { isObject } from "../../values/kinds.js";
import { ToolError } from "../errors.js";
import { redactSecrets } from "./secrets.js";

/** The value that agent code gets: the structured content, or else the only part, or else the list of parts. */
export function resultValue(name: string, result: CallToolResult, secrets: readonly string[]): unknown {
  const { content = [], structuredContent, isError } = result;
  if (isError) {
    const texts = content.flatMap((part) => (part.type === "text" ? [part.text] : []));
    const reason = texts.join("\n") || JSON.stringify(structuredContent) || "no reason given";
    throw new ToolError(`${name} failed: ${redactSecrets(reason, secrets)}`);
  }
  const parts = content.map(partValue);
  if (structuredContent === undefined) return parts.length > 1 ? parts : (parts[0] ?? null);
  if (isObject(structuredContent)) attachParts(structuredContent, partsNotIn(structuredContent, parts));
  return structuredContent;
}

/** Drops the parts that repeat the structured content: all of it, one field, or the items of a list. */
function partsNotIn(structured: object, parts: readonly unknown[]): unknown[] {
  const others = parts.filter((part) => !isDeepStrictEqual(part, structured));
  if (others.length === 0) return others;
  const keyOf = (value: unknown) => (isObject(value) ? fingerprint(value) : String(value).trim());
  const fields = Object.values(structured);
  const known = new Set(["", ...fields, ...fields.filter(Array.isArray).flat()].map(keyOf));
  // A string field may hold the same JSON that was parsed from a part.
  for (const field of fields) if (typeof field === "string") known.add(keyOf(fromJson(field) ?? ""));
  return others.filter((part) => !known.has(keyOf(part)));
}

function partValue(part: ContentBlock): unknown {
  if (part.type === "text") return fromJson(part.text) ?? part.text;
  return part.type === "image" ? { type: "image", mediaType: part.mimeType, data: part.data } : part;
}

/** Parses only objects and arrays, since "42" may be meant as text, and not if a large integer would be rounded. */
function fromJson(text: string): unknown {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    const value: unknown = JSON.parse(text);
    return /\d{16}/.test(text) && roundsAnInteger(text) ? undefined : value;
  } catch {
    return undefined;
  }
}

function roundsAnInteger(json: string): boolean {
  const numbers = json.replace(/\\./g, "").replace(/"[^"]*"/g, "");
  return numbers.split(/[^\d.eE+-]+/).some((token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)));
}
