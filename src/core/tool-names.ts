import { isTool } from "../values/describe.js";
import { type OwnMember, ownMembers } from "../values/own-members.js";
import type { Frame } from "./frame.js";

/**
 * Names the tools among variables that the host chose, by where they are: `refund`, `shop.refund` or `all.shop.refund`.
 * This is settled before any code runs, so that an agent cannot get a call approved under another tool's name.
 */
export function nameTools(frame: Frame, variables: readonly OwnMember[]): void {
  const found = new Map<object, string>();
  let level = variables;
  for (let depth = 0; level.length > 0; depth++) {
    for (const [path, value] of level) if (isTool(value) && !found.has(value)) found.set(value, path);
    const below = ([path, value]: OwnMember) =>
      ownMembers(value, depth > 0).map(([key, held]): OwnMember => [`${path}.${key}`, held]);
    level = depth < 2 ? level.flatMap(below) : [];
  }
  for (const [tool, name] of found) {
    frame.toolNames ??= new WeakMap();
    frame.toolNames.set(tool, name);
  }
}

/** The name under which the outermost invoke knows a tool. */
export function toolName(innermost: Frame | undefined, tool: object): string | undefined {
  let name: string | undefined;
  for (let frame = innermost; frame; frame = frame.parent) name = frame.toolNames?.get(tool) ?? name;
  return name;
}
