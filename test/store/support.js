import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { afterAll, onTestFinished } from "vitest";

export { echoTool, failureOf, gate, never } from "../core/support.js";
export { dollarModel } from "./fixtures/dollar-model.js";

const root = mkdtempSync(join(tmpdir(), "jaz-store-"));
let folders = 0;
afterAll(() => rmSync(root, { recursive: true, force: true }));

/** A path at which nothing exists yet. */
export const newFolder = () => join(root, `${folders++}`);

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

export const byTurn = (...replies) => scripted(({ turn }) => replies[turn]);
export const run = (model, ...hooks) => invoke({}, { model, hooks });

export async function linesOf(store, id) {
  const lines = [];
  for await (const line of store.read(id)) lines.push(line);
  return lines;
}

export async function put(store, id, lines) {
  const writer = await store.open(id);
  await writer.replace(lines);
  await writer.close();
}

export const budgetIn = async (store, key) => JSON.parse((await linesOf(store, `budget/${key}`))[1]);

/** Wraps a store, as a user's own store would be written. Every use fails while `down` is set. */
export function unreliable(inner) {
  const check = () => {
    if (store.down) throw new Error("the cable is out");
  };
  const store = {
    name: "unreliable",
    down: false,
    reads: 0,
    writes: 0,
    async *read(id) {
      check();
      store.reads++;
      yield* inner.read(id);
    },
    async open(id) {
      check();
      const writer = await inner.open(id);
      return (
        writer && {
          get revision() {
            return writer.revision;
          },
          append: (line) => check() ?? writer.append(line),
          flush: async () => check() ?? writer.flush(),
          async replace(lines) {
            check();
            store.writes++;
            await writer.replace(lines);
            store.afterWrite?.();
          },
          close: () => writer.close(),
        }
      );
    },
  };
  return store;
}

/**
 * Starts fixtures/store-process.mjs on the store that `spec` describes. `ask(name, ...args)` runs one of its commands,
 * and `events` gathers what it reports unasked.
 */
export function storeProcess(spec, { maxFileKb } = {}) {
  const [program, argument] = [fixture("store-process.mjs"), JSON.stringify(spec)];
  const child = maxFileKb
    ? spawn("bash", ["-c", `ulimit -f ${maxFileKb}; exec "$@"`, "bash", process.execPath, program, argument], {
        stdio: ["ignore", "pipe", "pipe", "ipc"],
      })
    : fork(program, [argument], { execArgv: [] });
  const exited = once(child, "exit");
  const [events, answers] = [[], []];
  child.on("message", ({ event, number, value, error }) => {
    if (event) events.push(event);
    else if (error) answers[number].reject(Object.assign(new Error(), error));
    else answers[number].resolve(value);
  });
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(kill);
  return {
    events,
    kill,
    exited,
    signal: (name) => child.kill(name),
    disconnect: () => child.disconnect(),
    ask: (name, ...args) =>
      new Promise((resolve, reject) => child.send({ name, args, number: answers.push({ resolve, reject }) - 1 })),
  };
}
