import type { Hook, HookEvent } from "../../core/hook.js";
import type { RunUsage } from "../../core/usage.js";
import { errorText, failureOf, plural, retryText, seconds, titleOf } from "../../hooks/format.js";
import { SPINNER } from "../../hooks/observers/live-area.js";
import { painter, terminalLine, terminalText } from "../../values/terminal-text.js";
import { clip } from "../../values/text.js";
import { spendingText } from "../report.js";
import { printLine, showRows } from "./screen.js";

interface LiveView extends Hook {
  close(): void;
}

interface LiveInvoke {
  readonly title: string;
  readonly depth: number;
  activity: string;
  /** The reply's text since its last line break. */
  partial: string;
  /** Whether the reply needs no printing when the query ends: it was streamed, or it is a hook's side query. */
  streamed: boolean;
  since: number;
}

const MAX_OTHER_ROWS = 6;
const MAX_OUTPUT_LINES = 6;
const MAX_LINE_CHARS = 2_000;

/**
 * A hook that prints one root invoke's code as the model writes it, and each turn's outcome. Below that it redraws
 * temporary rows: one for each other invoke, and a status line with the cost.
 */
export function liveView(usage: () => RunUsage, showsCode: boolean): LiveView {
  const paint = painter(process.stderr);
  const running = new Map<string, LiveInvoke>();
  const ended = { done: 0, failed: 0 };
  const started = Date.now();
  let featured: LiveInvoke | undefined;
  let closed = false;

  const codeLine = (line: string) => `${paint("cyan", "│")} ${terminalText(clip(line.trimEnd(), MAX_LINE_CHARS))}`;
  const print = (invoke: LiveInvoke, line: string) => {
    if (invoke === featured && showsCode && !closed) printLine(line);
  };

  function rows(): string[] {
    const width = (process.stderr.columns || 80) - 4;
    const others = [...running.values()].filter((invoke) => invoke !== featured);
    const shown = others.slice(-MAX_OTHER_ROWS).map(({ title, depth, activity, partial }) => {
      const row = `${"  ".repeat(Math.min(depth - 1, 6))}${title} · ${terminalLine(partial || activity)}`;
      return paint("dim", clip(row, width));
    });
    const all = others.length + ended.done + ended.failed;
    const tally = all > 0 && `${ended.done}/${all} done${ended.failed > 0 ? `, ${ended.failed} failed` : ""}`;
    const cost = usage().turns > 0 && spendingText(usage());
    const facts = [featured?.activity, tally, cost, seconds(Date.now() - started)];
    const spinner = paint("cyan", SPINNER.charAt(Math.floor(Date.now() / 80) % SPINNER.length));
    const status = `${spinner} ${paint("dim", terminalLine(facts.filter(Boolean).join(" · "), width))}`;
    const writing = showsCode && featured?.partial ? [codeLine(featured.partial.slice(-width))] : [];
    return [...writing, ...shown, status].slice(-Math.max(1, (process.stderr.rows || 24) - 2));
  }

  function addText(invoke: LiveInvoke, delta: string): void {
    const lines = delta.split("\n");
    lines[0] = invoke.partial + lines[0];
    invoke.partial = (lines.pop() as string).slice(0, MAX_LINE_CHARS + 1);
    for (const line of lines) print(invoke, codeLine(line));
  }

  function endTurn(invoke: LiveInvoke, event: HookEvent<"execExit">): void {
    const lines = event.output === "" ? [] : event.output.trimEnd().split("\n");
    const more = lines.length > MAX_OUTPUT_LINES ? [`… ${plural(lines.length - MAX_OUTPUT_LINES, "more line")}`] : [];
    for (const line of [...lines.slice(0, MAX_OUTPUT_LINES), ...more]) {
      print(invoke, paint("dim", `  ${terminalText(clip(line, 200))}`));
    }
    const error = event.result && "error" in event.result ? event.result.error : event.error;
    const took = paint("dim", `turn ${event.turn + 1}, ${seconds(event.time - invoke.since)}`);
    const errorSuffix = error && event.result?.kind === "continue" ? ` ${terminalLine(errorText(error), 300)}` : "";
    print(invoke, `${error ? paint("red", "✗") : paint("green", "✓")} ${took}${errorSuffix}`);
  }

  function update(invoke: LiveInvoke, event: HookEvent): void {
    if (event.type === "queryEnter") {
      const since = event.attempt === 0 ? event.time : invoke.since;
      Object.assign(invoke, { activity: `waiting for ${event.model.id}`, streamed: event.side, since });
    } else if (event.type === "queryExit") {
      if (!invoke.streamed) addText(invoke, event.result?.text ?? "");
      if (invoke.partial) addText(invoke, "\n");
      invoke.streamed = false;
    } else if (event.type === "queryRetry") {
      invoke.activity = retryText(event);
      print(invoke, paint("yellow", terminalLine(invoke.activity, 300)));
    } else if (event.type === "execSend") invoke.activity = "running";
    else if (event.type === "callSend") invoke.activity = `calling ${event.name}`;
    else if (event.type === "execExit") endTurn(invoke, event);
    else if (event.type === "invokeExit") {
      running.delete(event.invokeId);
      if (running.size === 0 && !closed) showRows(undefined);
      if (invoke === featured) featured = undefined;
      else ended[failureOf(event) ? "failed" : "done"]++;
    }
  }

  return {
    name: "live",
    observer: true,
    // Show events as the other hooks have changed them.
    phase: "review",
    onText({ invokeId, delta }) {
      const invoke = running.get(invokeId);
      if (!invoke) return;
      Object.assign(invoke, { activity: "writing", streamed: true });
      addText(invoke, delta);
    },
    onEvent(event) {
      if (event.type === "invokeEnter" && !closed) {
        const { depth, time: since } = event;
        const title = terminalLine(titleOf(event), 40);
        const invoke = { title, depth, since, activity: "starting", partial: "", streamed: false };
        running.set(event.invokeId, invoke);
        if (depth === 1) featured ??= invoke;
        if (running.size === 1) showRows(rows);
      }
      const invoke = running.get(event.invokeId);
      if (invoke) update(invoke, event);
    },
    close() {
      if (running.size > 0) showRows(undefined);
      closed = true;
    },
  };
}
