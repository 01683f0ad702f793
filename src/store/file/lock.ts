import { once } from "node:events";
import { rm } from "node:fs/promises";
import { connect, createServer } from "node:net";

/**
 * Takes the lock of this name, of at most 95 characters. Gives what releases it, or undefined if it is taken.
 *
 * Node has no `flock`, and a lock file outlives a killed process. A local socket that is listened on does not: the
 * system frees its name at once. Nothing is ever read from it or written to it.
 */
export async function lock(name: string): Promise<(() => Promise<void>) | undefined> {
  if (process.platform === "linux") return listen(`\0${name}`);
  if (process.platform === "win32") return listen(`\\\\.\\pipe\\${name}`);
  // Elsewhere the name is a file, which stays behind. It is not in TMPDIR, which processes need not agree on.
  const path = `/tmp/${name}`;
  const release = await listen(path);
  if (release || (await isListening(path))) return release;
  await rm(path, { force: true });
  return listen(path);
}

async function listen(path: string) {
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen({ path, exclusive: true }), "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return undefined;
    throw error;
  }
  return () => new Promise<void>((resolve) => server.close(() => resolve()));
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  const refused = (error: NodeJS.ErrnoException) => error.code !== "ECONNREFUSED" && error.code !== "ENOENT";
  return once(socket, "connect")
    .then(() => true, refused)
    .finally(() => socket.destroy());
}
