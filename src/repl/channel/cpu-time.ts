// Processor time, which does not pass while a thread waits for a core or its process is stopped.
import { spawnSync } from "node:child_process";
import { closeSync, openSync, readSync } from "node:fs";
import { performance } from "../../values/real-time.js";

export interface ProcessUsage {
  readonly cpuMs: number;
  readonly residentBytes: number;
  /** Writable memory, touched or not. Zero except on Linux. */
  readonly mappedBytes: number;
}

export const NO_USAGE: ProcessUsage = { cpuMs: 0, residentBytes: 0, mappedBytes: 0 };

export interface UsageReader {
  /** A recent reading. Once the process has gone, the last one. */
  read(): ProcessUsage;
  close(): void;
}

/** How long a reading is reused. Linux takes microseconds to give one, and `ps` takes milliseconds. */
const REUSE_MS = { proc: 8, ps: 250 };
/** Linux reports times in hundredths of a second on every architecture that Node runs on. */
const TICK_MS = 10;
const text = Buffer.alloc(4096);

/** Opens a file under `/proc`. Undefined on a system that lacks it. */
export function openProc(path: string): number | undefined {
  try {
    return openSync(`/proc/${path}`, "r");
  } catch {
    return undefined;
  }
}

const readProc = (file: number) => text.toString("latin1", 0, readSync(file, text, 0, text.length, 0));

/** Reads an open `stat` file: the state as a letter, such as S for asleep, and the processor time. */
export function readStat(file: number): { state: string; cpuMs: number } {
  const stat = readProc(file);
  // The second field is the command's name in parentheses, and may hold spaces.
  const fields = stat.slice(stat.lastIndexOf(")")).split(" ", 14);
  return { state: fields[1] as string, cpuMs: (Number(fields[12]) + Number(fields[13])) * TICK_MS };
}

function reusing<T>(ms: number, first: T, measure: () => T): (now?: number) => T {
  let last = first;
  let measuredAt = -Infinity;
  return (now = performance.now()) => {
    if (now - measuredAt < ms) return last;
    measuredAt = now;
    try {
      last = measure();
    } catch {
      // The process has gone.
    }
    return last;
  };
}

let statFile: number | null | undefined;

function measureThread(): number {
  const ofThread = Reflect.get(process, "threadCpuUsage") as typeof process.cpuUsage | undefined;
  if (statFile === undefined) statFile = (ofThread ? null : openProc("thread-self/stat")) ?? null;
  if (statFile !== null) return readStat(statFile).cpuMs;
  // Before Node 22.19, other systems tell only the whole process's time, which is an upper bound.
  const { user, system } = (ofThread ?? process.cpuUsage).call(process);
  return (user + system) / 1000;
}

/** The calling thread's processor time. It advances in steps, so only long sums of differences are accurate. */
export const threadCpuMs = reusing(REUSE_MS.proc, 0, measureThread);

/** `ps` prints a time as `[[days-]hours:]minutes:seconds`, and the resident size in kilobytes. */
function askPs(pid: number): ProcessUsage {
  const { stdout } = spawnSync("/bin/ps", ["-o", "time=", "-o", "rss=", "-p", String(pid)], { encoding: "latin1" });
  const [, days = 0, time, kilobytes] = /(?:(\d+)-)?([\d:.]+)\s+(\d+)/.exec(stdout) as RegExpExecArray;
  const seconds = (time as string).split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  return { cpuMs: 1000 * (Number(days) * 86_400 + seconds), residentBytes: 1024 * Number(kilobytes), mappedBytes: 0 };
}

export function usageReader(pid: number): UsageReader {
  const [stat, status] = [openProc(`${pid}/stat`), openProc(`${pid}/status`)];
  let closed = false;
  const measure = (): ProcessUsage => {
    if (closed) throw new Error("closed");
    if (stat === undefined || status === undefined) return askPs(pid);
    const [, resident = 0, mapped = 0] = /VmRSS:\s*(\d+).*VmData:\s*(\d+)/s.exec(readProc(status)) ?? [];
    const [residentBytes, mappedBytes] = [1024 * Number(resident), 1024 * Number(mapped)];
    return { cpuMs: readStat(stat).cpuMs, residentBytes, mappedBytes };
  };
  return {
    read: reusing(stat === undefined ? REUSE_MS.ps : REUSE_MS.proc, NO_USAGE, measure),
    close() {
      for (const file of closed ? [] : [stat, status]) if (file !== undefined) closeSync(file);
      closed = true;
    },
  };
}
