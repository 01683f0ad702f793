import { inspect } from "node:util";
import type { Hook } from "../../core/hook.js";
import { plural } from "../../hooks/format.js";
import { type ApprovalRequest, approval } from "../../hooks/validation/approval.js";
import { isPlainObject } from "../../values/kinds.js";
import { terminalLine } from "../../values/terminal-text.js";
import { note } from "../report.js";
import { askLine, canAsk, Dismissed, forReview } from "./questions.js";

const NO_TRUNCATION = { depth: null, maxArrayLength: null, maxStringLength: null, customInspect: false };

/** A hook that asks at the terminal before each tool call that `needsApproval`, and refuses if there is no terminal. */
export function terminalApproval(needsApproval: (name: string) => boolean): Hook {
  const alwaysAllowed = new Set<string>();
  let queue: Promise<unknown> = Promise.resolve();
  let warned = false;

  function refuse(): string {
    if (!warned)
      note("Tool calls are refused, because there is no terminal to approve them at; pass --yes to allow them.");
    warned = true;
    return "nobody is there to approve it, so do not call this or the other tools again.";
  }

  async function ask({ name, argument, signal }: ApprovalRequest): Promise<boolean> {
    if (alwaysAllowed.has(name)) return true;
    const text = argumentText(argument);
    const size = text.includes("\n") ? ` with the ${plural(text.split("\n").length, "line")} above` : "";
    const question = `Call ${terminalLine(name)}${size}? [y]es, [N]o, [a]lways:`;
    try {
      const answer = await askLine(question, { about: forReview(text), signal });
      if (/^a(lways)?$/i.test(answer)) alwaysAllowed.add(name);
      return alwaysAllowed.has(name) || /^y(es)?$/i.test(answer);
    } catch (error) {
      // The question consumed the Ctrl-C, so raise it again to cancel the run.
      if (error instanceof Dismissed && !signal.aborted) process.emit("SIGINT");
      else if (!signal.aborted) throw error;
      return false;
    }
  }

  return approval((request) => {
    if (!needsApproval(request.name)) return true;
    if (!canAsk()) return refuse();
    // Ask one at a time, since "always" also answers the calls that are waiting.
    const answer = queue.then(() => ask(request));
    queue = answer.catch(() => {});
    return answer;
  });
}

/** Shows one field a line. Continuation lines are indented, so that a value cannot pose as another field. */
function argumentText(argument: unknown): string {
  const show = (value: unknown) => (typeof value === "string" ? value : inspect(value, NO_TRUNCATION));
  if (!isPlainObject(argument) || Object.keys(argument).length === 0) return show(argument);
  return Object.entries(argument)
    .map(([key, value]) => `${key}: ${show(value)}`.replaceAll("\n", "\n    "))
    .join("\n");
}
