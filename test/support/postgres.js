import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const DEBIAN_VERSIONS = "/usr/lib/postgresql";

/** Debian keeps the server's programs off the PATH. */
export function postgresProgram(name) {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS).sort((a, b) => b - a) : [];
  return versions.map((version) => join(DEBIAN_VERSIONS, version, "bin", name)).find(existsSync) ?? name;
}

/** PostgreSQL refuses to run as root. */
function serverUser() {
  if (process.getuid() !== 0) return {};
  const idOf = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: idOf("-u"), gid: idOf("-g") };
}

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/**
 * Starts a PostgreSQL of its own on loopback. `stop("immediate")` is a crash, `start()` brings it back at the same
 * `url`, and `remove()` stops it and deletes its data.
 */
export async function startPostgres() {
  const [folder, user, port] = [mkdtempSync(join(tmpdir(), "jaz-postgres-")), serverUser(), await freePort()];
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const [data, log] = [join(folder, "data"), join(folder, "log")];
  const run = (name, ...args) =>
    promisify(execFile)(postgresProgram(name), ["--pgdata", data, ...args], { ...user, cwd: folder });
  const isRunning = () => existsSync(join(data, "postmaster.pid"));
  // Without fsync a commit still survives a crash of the server, which is all that a test can cause.
  const settings = `-c listen_addresses=127.0.0.1 -c port=${port} -c unix_socket_directories= -c fsync=off`;

  async function start() {
    if (isRunning()) return;
    await run("pg_ctl", "start", "--wait", "--log", log, "--options", settings).catch((cause) => {
      throw new Error(`PostgreSQL did not start:\n${readFileSync(log, "utf8")}`, { cause });
    });
  }
  async function stop(mode = "fast") {
    if (isRunning()) await run("pg_ctl", "stop", "--wait", "--mode", mode);
  }
  async function remove() {
    await stop("immediate");
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    await run("initdb", "--username=jaz", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync");
    await start();
  } catch (error) {
    await remove();
    throw error;
  }
  return { url: `postgres://jaz@127.0.0.1:${port}/postgres`, start, stop, remove };
}
