import { execFileSync } from "node:child_process";

/** The imports of a program that a test runs in a process of its own, from the project's root. */
export const PROGRAM_START = `import { sandboxRepl } from "jaz-ts/repl";
import { resultOf } from "./test/support/agent.js";
`;

function processes() {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" }).split("\n");
  return lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([pid, , state]) => pid && !state.startsWith("Z"))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), command: args.join(" ") }));
}

/** The ids of a process's living children whose command line matches. */
export const childrenOf = (parent, pattern = /./) =>
  processes()
    .filter((entry) => entry.parent === parent && pattern.test(entry.command))
    .map(({ pid }) => pid);

export const isAlive = (pid) => processes().some((entry) => entry.pid === pid);

/** Unlike `isAlive`, this also holds for a process that has ended and that its parent has not yet waited for. */
export function exists(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
    return false;
  }
}
