import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const DIST = fileURLToPath(new URL("../../dist", import.meta.url));
export const JAZ = join(DIST, "cli/main.js");

/** Asks until the answer is truthy, and gives that. */
export async function until(ask, everyMs = 100) {
  for (;;) {
    const answer = await ask();
    if (answer) return answer;
    await sleep(everyMs);
  }
}

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Starts a process in a new folder that is also its home, with none of the developer's settings. */
export function launch(command, args, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), "jaz-temporal-"));
  const child = spawn(command, args, { cwd: folder, env: { PATH: process.env.PATH, HOME: folder, ...env } });
  const running = { pid: child.pid, folder, output: "", ended: false, signal: (name) => child.kill(name) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (running.output += chunk));
  child.on("error", (error) => (running.output += error.message));
  running.exit = new Promise((resolve) => child.on("close", resolve)).finally(() => {
    running.ended = true;
    rmSync(folder, { recursive: true, force: true });
  });
  running.kill = () => {
    child.kill("SIGKILL");
    return running.exit;
  };
  running.until = (ask) =>
    until(() => {
      if (running.ended) throw new Error(`${command} ended early: ${running.output}`);
      return ask();
    });
  return running;
}

const listens = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1");
    socket.on("error", () => resolve(false)).on("connect", () => resolve(socket.destroy()));
  });

/** A development server of Temporal's on a free loopback port. It needs `temporal` on the PATH. */
export async function startServer(flags = [], given = undefined) {
  const port = given ?? (await freePort());
  const address = `127.0.0.1:${port}`;
  const server = launch("temporal", [
    "server",
    "start-dev",
    "--headless",
    "--ip",
    "127.0.0.1",
    "--port",
    port,
    ...flags,
  ]);
  await server.until(() => server.output.includes(`:${port}`) && listens(port));
  return Object.assign(server, { address, port });
}

/** `env.JAZ_DIST` names another build than this one. */
export async function startWorker(module, env, flags = []) {
  const jaz = join(env.JAZ_DIST ?? DIST, "cli/main.js");
  const worker = launch(process.execPath, [jaz, "worker", fileURLToPath(module), ...flags], env);
  await worker.until(() => worker.output.includes("Serving"));
  return worker;
}
