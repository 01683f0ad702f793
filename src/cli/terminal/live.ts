import type { Hook, HookEvent } from "../../core/hook.js";
import type { RunUsage } from "../../core/usage.js";
import { errorText, failureOf, plural, retryText, seconds, titleOf } from "../../hooks/format.js";
import { painter, terminalLine, terminalText } from "../../values/terminal-text.js";
import { clip } from "../../values/text.js";
import { spendingText } from "../report.js";
import { printLine, showRows } from "./screen.js";

interface LiveView extends Hook {
  close(): void;
}

interface Running {
  readonly title: string;
  readonly depth: number;
  doing: string;
  /** The part of the reply after its last line end. */
  partial: string;
  streamed: boolean;
  since: number;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const OTHERS_SHOWN = 6;
const OUTPUT_LINES = 6;
const LINE_CHARS = 2_000;

/**
 * Shows one root invoke's code as the model writes it, with how each turn ended. Below that, a row for each other
 * invoke and a line with the cost are redrawn, and leave nothing behind.
 */
export function liveView(usage: () => RunUsage, showsCode: boolean): LiveView {
  const paint = painter(process.stderr);
  const running = new Map<string, Running>();
  const ended = { done: 0, failed: 0 };
  const started = Date.now();
  let lead: Running | undefined;
  let closed = false;

  const railed = (line: string) => `${paint("cyan", "│")} ${terminalText(clip(line.trimEnd(), LINE_CHARS))}`;
  const print = (invoke: Running, line: string) => {
    if (invoke === lead && showsCode && !closed) printLine(line);
  };

  function rows(): string[] {
    const width = (process.stderr.columns || 80) - 4;
    const others = [...running.values()].filter((invoke) => invoke !== lead);
    const shown = others.slice(-OTHERS_SHOWN).map(({ title, depth, doing, partial }) => {
      const row = `${"  ".repeat(Math.min(depth - 1, 6))}${title} · ${terminalLine(partial || doing)}`;
      return paint("dim", clip(row, width));
    });
    const all = others.length + ended.done + ended.failed;
    const tally = all > 0 && `${ended.done}/${all} done${ended.failed > 0 ? `, ${ended.failed} failed` : ""}`;
    const facts = [lead?.doing, tally, usage().turns > 0 && spendingText(usage()), seconds(Date.now() - started)];
    const spinner = paint("cyan", SPINNER.charAt(Math.floor(Date.now() / 80) % SPINNER.length));
    const status = `${spinner} ${paint("dim", terminalLine(facts.filter(Boolean).join(" · "), width))}`;
    const writing = showsCode && lead?.partial ? [railed(lead.partial.slice(-width))] : [];
    return [...writing, ...shown, status].slice(-Math.max(1, (process.stderr.rows || 24) - 2));
  }

  function addText(invoke: Running, delta: string): void {
    const lines = delta.split("\n");
    lines[0] = invoke.partial + lines[0];
    invoke.partial = (lines.pop() as string).slice(0, LINE_CHARS + 1);
    for (const line of lines) print(invoke, railed(line));
  }

  function endTurn(invoke: Running, event: HookEvent<"execExit">): void {
    const lines = event.output === "" ? [] : event.output.trimEnd().split("\n");
    const more = lines.length > OUTPUT_LINES ? [`… ${plural(lines.length - OUTPUT_LINES, "more line")}`] : [];
    for (const line of [...lines.slice(0, OUTPUT_LINES), ...more]) {
      print(invoke, paint("dim", `  ${terminalText(clip(line, 200))}`));
    }
    const error = event.result && "error" in event.result ? event.result.error : event.error;
    const took = paint("dim", `turn ${event.turn + 1}, ${seconds(event.time - invoke.since)}`);
    const fault = error && event.result?.kind === "continue" ? ` ${terminalLine(errorText(error), 300)}` : "";
    print(invoke, `${error ? paint("red", "✗") : paint("green", "✓")} ${took}${fault}`);
  }

  function follow(invoke: Running, event: HookEvent): void {
    if (event.type === "queryEnter") {
      const since = event.attempt === 0 ? event.time : invoke.since;
      Object.assign(invoke, { doing: `waiting for ${event.model.id}`, streamed: event.side, since });
    } else if (event.type === "queryExit") {
      if (!invoke.streamed) addText(invoke, event.result?.text ?? "");
      if (invoke.partial) addText(invoke, "\n");
      invoke.streamed = false;
    } else if (event.type === "queryRetry") {
      invoke.doing = retryText(event);
      print(invoke, paint("yellow", terminalLine(invoke.doing, 300)));
    } else if (event.type === "execSend") invoke.doing = "running";
    else if (event.type === "callSend") invoke.doing = `calling ${event.name}`;
    else if (event.type === "execExit") endTurn(invoke, event);
    else if (event.type === "invokeExit") {
      running.delete(event.invokeId);
      if (running.size === 0 && !closed) showRows(undefined);
      if (invoke === lead) lead = undefined;
      else ended[failureOf(event) ? "failed" : "done"]++;
    }
  }

  return {
    name: "live",
    observer: true,
    last: true,
    onText({ invokeId, delta }) {
      const invoke = running.get(invokeId);
      if (!invoke) return;
      Object.assign(invoke, { doing: "writing", streamed: true });
      addText(invoke, delta);
    },
    onEvent(event) {
      if (event.type === "invokeEnter" && !closed) {
        const { depth, time: since } = event;
        const title = terminalLine(titleOf(event), 40);
        const invoke = { title, depth, since, doing: "starting", partial: "", streamed: false };
        running.set(event.invokeId, invoke);
        if (depth === 1) lead ??= invoke;
        if (running.size === 1) showRows(rows);
      }
      const invoke = running.get(event.invokeId);
      if (invoke) follow(invoke, event);
    },
    close() {
      if (running.size > 0) showRows(undefined);
      closed = true;
    },
  };
}
