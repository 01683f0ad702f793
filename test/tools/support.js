import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

export { folder as scratch } from "../cli/support.js";

/** A zombie process does not count as running. */
export function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(Number(pid))], { encoding: "utf8" }).includes("Z");
  } catch (error) {
    if (error.status !== 1) throw error;
    return false;
  }
}

/** Serves on a free loopback port until the running test ends, and returns the origin. */
export async function serve(listener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => new Promise((resolve) => server.close(resolve).closeAllConnections()));
  return `http://127.0.0.1:${server.address().port}`;
}
