import { isTerminal } from "../../values/terminal-text.js";

export interface DownloadProgress {
  readonly repository: string;
  readonly file: string;
  /** Includes what an earlier attempt left. */
  readonly receivedBytes: number;
  readonly totalBytes: number;
  /** The last report for this file, whether or not all of it arrived. */
  readonly done: boolean;
}

export type OnProgress = (progress: DownloadProgress) => void;

const BAR_WIDTH = 24;
const FRAME_MS = 100;
/** Smaller files get no progress bar, because they arrive before anyone could read it. */
const SMALL_BYTES = 100_000;

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(2)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

const formatTime = (seconds: number) => (seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`);

/** Prints each file's name, then a progress bar on a terminal, or a line for every 10% on any other stream. */
export function progressPrinter(stream: NodeJS.WriteStream): OnProgress {
  const live = isTerminal(stream);
  let start: { time: number; bytes: number } | undefined;
  let lastStep = 0;
  return ({ repository, file, receivedBytes, totalBytes, done }) => {
    const time = Date.now();
    const fraction = Math.min(1, receivedBytes / (totalBytes || 1));
    const step = Math.floor(live ? time / FRAME_MS : fraction * 10);
    if (!start) {
      start = { time, bytes: receivedBytes };
      lastStep = step;
      const verb = receivedBytes > 0 ? "Resuming" : "Downloading";
      stream.write(`${verb} ${file} (${formatBytes(totalBytes)}) from ${repository}\n`);
    }
    if (totalBytes > SMALL_BYTES && (step !== lastStep || (live && done))) {
      lastStep = step;
      const rate = (receivedBytes - start.bytes) / Math.max(0.001, (time - start.time) / 1000);
      const showRate = rate > 0 && fraction < 1 && !done;
      const left = showRate ? `, ${formatBytes(rate)}/s, ${formatTime((totalBytes - receivedBytes) / rate)} left` : "";
      const figures = `${Math.floor(fraction * 100)}% ${formatBytes(receivedBytes)}${left}`;
      const bar = "█".repeat(Math.floor(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");
      const line = `${bar} ${figures}`.slice(0, (stream.columns || 80) - 1);
      stream.write(live ? `\r${line}\x1b[K${done ? "\n" : ""}` : `${figures}\n`);
    }
    if (done) start = undefined;
  };
}
