import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Hook, HookEvent } from "../../core/hook.js";
import type { Message } from "../../core/model.js";
import { messageOf, UsageError } from "../../values/errors.js";
import { inspectShort } from "../../values/inspect-short.js";
import { checkKeys, checkNumber } from "../../values/options.js";
import {
  type Paint,
  painter,
  type TextStream,
  terminalLine,
  terminalText,
  unpainted,
} from "../../values/terminal-text.js";
import { cutMiddle, formatCount } from "../../values/text.js";
import { checkStream, checkType } from "../checks.js";
import { dollars, endingText, errorText, failureOf, retryText } from "../format.js";
import { programText } from "./program-use.js";

const LEVELS = ["debug", "info", "warn", "error"] as const;

export interface LoggerOptions {
  /** A file to append timestamped entries to. Its directory is made if needed. Only its owner can read a new one. */
  file?: string;
  /** Default: standard error, unless there is a `file`. */
  stream?: TextStream;
  /** The least serious entries to write. `"debug"` adds the prompts. Default: `"info"`. */
  level?: "debug" | "info" | "warn" | "error";
  /** Whether to log each message that the model is sent, once. Default: only at the level `"debug"`. */
  prompts?: boolean;
  /** The most characters shown of one block of code or output. Default: 4,000 on a stream, no limit in a file. */
  maxChars?: number;
}

interface LogEntry {
  readonly heading: string;
  readonly body?: string;
  readonly style?: Parameters<Paint>[0];
  /** Default: `"info"`. */
  readonly level?: LoggerOptions["level"];
}

interface LoggedInvoke {
  readonly label: string;
  /** The text of the latest reply, until its code runs. */
  pendingReply?: string;
  /** The turn number, model, tokens and cost of the latest reply. */
  turnHeading?: string;
  readonly logged: WeakSet<Message>;
}

/** Like a journal, a log holds everything that agent code printed. */
const OWNER_ONLY = { mode: 0o600 };

/** Writes each turn's code, output and errors as they happen, labelled by invoke. */
export function logger(options: LoggerOptions = {}): Hook {
  checkKeys("logger", options, ["file", "stream", "level", "prompts", "maxChars"]);
  const { file, stream = file === undefined ? process.stderr : undefined, level = "info", maxChars } = options;
  const { prompts = level === "debug" } = options;
  if (!LEVELS.includes(level)) throw new UsageError(`logger's level must be one of: ${LEVELS.join(", ")}.`);
  checkType("logger's file", file, "string");
  checkStream("logger's stream", stream);
  checkType("logger's prompts", prompts, "boolean");
  checkNumber("logger's maxChars", maxChars, { min: 1, integer: true });
  const path = file === undefined ? undefined : openLog(file);
  const running = new Map<string, LoggedInvoke>();
  let started = 0;

  return {
    name: "logger",
    observer: true,
    phase: "review",
    onEvent(event) {
      if (event.type === "invokeEnter") running.set(event.invokeId, { label: `#${++started}`, logged: new WeakSet() });
      const invoke = running.get(event.invokeId);
      if (!invoke) return;
      if (event.type === "invokeExit") running.delete(event.invokeId);
      const entries = entriesFor(event, invoke, running.get(event.parentId ?? "")?.label);
      if (prompts && event.type === "querySend") entries.push(...newMessages(event, invoke));
      for (const entry of entries) {
        if (LEVELS.indexOf(entry.level ?? "info") < LEVELS.indexOf(level)) continue;
        stream?.write(format(invoke.label, entry, painter(stream), maxChars ?? 4_000));
        if (!path) continue;
        const stamp = `${new Date(event.time).toISOString()} ${invoke.label}`;
        // Written synchronously, so that a killed run still leaves its log.
        appendFileSync(path, format(stamp, entry, unpainted, maxChars ?? Infinity), OWNER_ONLY);
      }
    },
  };
}

function openLog(file: string): string {
  try {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, "", OWNER_ONLY);
    return resolve(file);
  } catch (cause) {
    throw new UsageError(`The log file "${file}" cannot be written (${messageOf(cause)}); choose another.`, { cause });
  }
}

/** The `│` before each body line keeps output from being mistaken for a heading. */
function format(label: string, { heading, body, style = "bold" }: LogEntry, paint: Paint, maxChars: number): string {
  const shown = terminalText(cutMiddle(body?.trimEnd() ?? "", maxChars));
  const lines = shown === "" ? [] : shown.split("\n").map((line) => `  ${paint("dim", "│")} ${line}\n`);
  return `${paint("dim", label)} ${paint(style, terminalLine(heading, 1_000))}\n${lines.join("")}`;
}

function entriesFor(event: HookEvent, invoke: LoggedInvoke, parent: string | undefined): LogEntry[] {
  switch (event.type) {
    case "invokeEnter": {
      const inputs = Object.entries(event.inputs).map(([name, value]) => `${name} = ${inspectShort(value, 300)}`);
      const heading = parent ? `started by ${parent}, at depth ${event.depth}` : "started";
      return [{ heading, body: inputs.join("\n") }];
    }
    case "queryEnter":
      return flushPendingReply(invoke);
    case "queryRetry":
      return [{ heading: retryText(event), style: "yellow", level: "warn" }];
    case "queryExit":
      if (!event.result) return [];
      if (event.side) return [{ heading: `side query (${querySummary(event)})`, body: event.result.text }];
      invoke.pendingReply = event.result.text;
      invoke.turnHeading = `turn ${event.turn} (${querySummary(event)})`;
      return [];
    case "execSend":
      invoke.pendingReply = undefined;
      return [{ heading: invoke.turnHeading ?? `turn ${event.turn}`, body: event.code, style: "cyan" }];
    case "execExit": {
      const error = event.result?.kind === "continue" ? event.result.error : undefined;
      const entries: LogEntry[] = event.output.trim() ? [{ heading: "output", body: event.output }] : [];
      return error ? [...entries, { heading: "error", body: errorText(error), style: "red", level: "warn" }] : entries;
    }
    case "callSend":
      return [{ heading: `calls ${event.name}(${event.argument === undefined ? "" : inspectShort(event.argument)})` }];
    case "callExit":
      return [
        {
          heading: `${event.name} ${endingText(event, 200)}`,
          ...(failureOf(event) && { style: "red", level: "warn" }),
        },
      ];
    case "invokeExit":
      return [
        ...flushPendingReply(invoke),
        { heading: endingText(event, 600), style: "green", ...(failureOf(event) && { style: "red", level: "error" }) },
      ];
    default:
      return [];
  }
}

function flushPendingReply(invoke: LoggedInvoke): LogEntry[] {
  const { pendingReply, turnHeading } = invoke;
  invoke.pendingReply = undefined;
  if (pendingReply === undefined) return [];
  return [{ heading: `${turnHeading} was not run`, body: pendingReply, style: "yellow", level: "warn" }];
}

function querySummary({ model, sent, original }: HookEvent<"queryExit">): string {
  if (!sent) return original?.program ? programText(original.program) : "supplied by a hook";
  const { usage, costUsd, finish } = original ?? {};
  const reasoning = usage?.reasoningTokens && `${formatCount(usage.reasoningTokens)} of them reasoning`;
  const cut = finish === "length" && "cut off by the limit on its length";
  const tokens = usage && `${formatCount(usage.inputTokens)} tokens in, ${formatCount(usage.outputTokens)} out`;
  return [model.id, tokens, reasoning, costUsd !== undefined && dollars(costUsd), cut].filter(Boolean).join(", ");
}

function newMessages({ messages }: HookEvent<"querySend">, { logged }: LoggedInvoke): LogEntry[] {
  const unlogged = messages.filter((message) => message.role !== "assistant" && !logged.has(message));
  for (const message of unlogged) logged.add(message);
  return unlogged.map(({ role, content }) => ({ heading: `${role} message`, body: content }));
}
