import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { onTestFinished, vi } from "vitest";
import { environment, folder, JAZ } from "../cli/support.js";

/** Node cannot open a pseudo-terminal by itself. */
const RELAY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/** Runs the real command on a pseudo-terminal. */
export function terminal(args = [], { cwd = folder(), env } = {}) {
  const command = ["sh", "-c", 'stty cols 100 rows 40; exec "$@"', "sh", process.execPath, JAZ, ...args];
  const child = spawn("python3", ["-c", RELAY, ...command], { cwd, env: environment(cwd, { TERM: "xterm", ...env }) });
  onTestFinished(() => void child.kill("SIGKILL"));
  let [raw, seen] = ["", 0];
  child.stdout.setEncoding("utf8").on("data", (text) => (raw += text));
  const text = () =>
    stripVTControlCharacters(raw.replace(/\p{Cc}[78D]/gu, (code) => (code[0] === "\x1b" ? "" : code))).replaceAll(
      "\r",
      "",
    );

  /** Waits until new output contains `wanted`, and returns the new output up to and including it. */
  function see(wanted) {
    const find = () => {
      const fresh = text().slice(seen);
      const end = fresh.indexOf(wanted) + wanted.length;
      if (end < wanted.length) throw new Error(`Waiting for ${JSON.stringify(wanted)} after:\n${fresh.slice(-2000)}`);
      seen += end;
      return fresh.slice(0, end);
    };
    return vi.waitFor(find, { timeout: 60_000, interval: 10 });
  }
  const press = (keys) => void child.stdin.write(keys);
  return {
    cwd,
    see,
    press,
    text,
    raw: () => raw,
    ended: new Promise((resolve) => child.on("close", resolve)),
    /** Waits for a question or a prompt, and types a line. */
    async answer(question, line) {
      const before = await see(question);
      press(`${line}\r`);
      return before;
    },
  };
}
