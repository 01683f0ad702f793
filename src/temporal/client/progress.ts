import { setTimeout as sleep } from "node:timers/promises";
import { dollars, plural } from "../../hooks/format.js";
import { showLive } from "../../hooks/observers/live-area.js";
import { isTerminal, type TextStream } from "../../values/terminal-text.js";
import { formatCount } from "../../values/text.js";
import type { JobStatus } from "./types.js";

const POLL_MS = { terminal: 500, log: 5_000 };
const BAR_CHARS = 24;
const SILENCE_MS = 5_000;

function lineFor({ running, done, failed, total, spent }: JobStatus): string {
  const filled = total ? Math.floor((BAR_CHARS * (done + failed)) / total) : BAR_CHARS;
  const head =
    total === undefined
      ? `${plural(done + failed, "sub-invoke")} ended`
      : `${"█".repeat(filled)}${"░".repeat(BAR_CHARS - filled)} ${formatCount(done + failed)}/${formatCount(total)}`;
  const parts = [
    head,
    failed > 0 && `${formatCount(failed)} failed`,
    running > 0 && `${formatCount(running)} running`,
    spent && plural(spent.calls, "call"),
    spent && spent.usd > 0 && dollars(spent.usd),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Redraws one line on a terminal, and elsewhere writes a line for each change. Returns a function that stops it. */
export function showProgress(stream: TextStream, status: () => Promise<JobStatus>): () => Promise<void> {
  const live = isTerminal(stream);
  const stopped = new AbortController();
  let line = "";
  const show = (next: string) => {
    if (!live && next !== line && !stopped.signal.aborted) stream.write(`${next}\n`);
    line = next;
  };
  const erase = live ? showLive(stream, () => [line], "") : undefined;
  const poll = async () => {
    while (!stopped.signal.aborted) {
      const silence = setTimeout(() => show("Waiting for a worker"), SILENCE_MS).unref();
      // Errors are ignored here, since any that matters also rejects the wait for the result.
      await status().then(
        (now) => show(lineFor(now)),
        () => {},
      );
      clearTimeout(silence);
      await sleep(live ? POLL_MS.terminal : POLL_MS.log, undefined, { signal: stopped.signal });
    }
  };
  poll().catch(() => {});
  return async () => {
    stopped.abort();
    erase?.();
    const last = await Promise.race([status().catch(() => undefined), sleep(SILENCE_MS, undefined, { ref: false })]);
    if (last && (live || lineFor(last) !== line)) stream.write(`${lineFor(last)}\n`);
  };
}
