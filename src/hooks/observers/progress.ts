import type { Hook, HookEvent } from "../../core/hook.js";
import { checkKeys } from "../../values/options.js";
import { isTerminal, type TextStream, terminalLine } from "../../values/terminal-text.js";
import { checkStream } from "../checks.js";
import { endingText, errorText, failureOf, retryText, seconds, titleOf } from "../format.js";
import { programText } from "./program-use.js";
import { hideTree, type ProgressNode, showTree } from "./progress-tree.js";

export interface ProgressOptions {
  /** Default: standard error. */
  stream?: TextStream;
}

/** Shows what is running: a live tree on a terminal, and a line for each step anywhere else. */
export function progress(options: ProgressOptions = {}): Hook {
  checkKeys("progress", options, ["stream"]);
  const { stream = process.stderr } = options;
  checkStream("progress's stream", stream);
  const live = isTerminal(stream);
  const running = new Map<string, ProgressNode>();
  let started = 0;

  function enter(event: HookEvent<"invokeEnter">): void {
    const parent = running.get(event.parentId ?? "");
    const identity = { number: ++started, title: terminalLine(titleOf(event)), started: event.time, parent };
    const node = { ...identity, children: new Set<ProgressNode>(), status: "starting", done: 0, failed: 0 };
    running.set(event.invokeId, node);
    if (parent) parent.children.add(node);
    else if (live) showTree(stream, node);
  }

  function exit(event: HookEvent<"invokeExit">, node: ProgressNode): void {
    running.delete(event.invokeId);
    const { parent } = node;
    if (parent) {
      parent.children.delete(node);
      parent[failureOf(event) ? "failed" : "done"]++;
    } else if (live) hideTree(stream, node);
  }

  return {
    name: "progress",
    observer: true,
    phase: "review",
    onEvent(event) {
      if (event.type === "invokeEnter") enter(event);
      const node = running.get(event.invokeId);
      if (!node) return;
      if (event.type === "invokeExit") exit(event, node);
      const step =
        live && event.type === "queryEnter"
          ? `turn ${event.turn}: waiting for ${event.model.id}`
          : describeStep(event, node);
      if (step === undefined) return;
      if (live) node.status = terminalLine(step, 200);
      else stream.write(`#${node.number} ${terminalLine(step, 160)}\n`);
    },
  };
}

function describeStep(event: HookEvent, { parent, title, started }: ProgressNode): string | undefined {
  switch (event.type) {
    case "invokeEnter":
      return `started${parent ? ` by #${parent.number}` : ""}: ${title}`;
    case "queryRetry":
      return retryText(event);
    case "queryExit":
      return event.original?.program && `turn ${event.turn}: ${programText(event.original.program)}`;
    case "execSend":
      return `turn ${event.turn}: ${event.code}`;
    case "execExit":
      return event.result?.kind === "continue" && event.result.error
        ? `turn ${event.turn}: ${errorText(event.result.error)}`
        : undefined;
    case "callSend":
      return `turn ${event.turn}: calls ${event.name}`;
    case "invokeExit":
      return `after ${seconds(event.time - started)} ${endingText(event, 80)}`;
    default:
      return undefined;
  }
}
