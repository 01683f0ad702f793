import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { conversation } from "../conversation/conversation.js";
import { compileWorkflow, readTrace, streamAtif, streamMarkdown, type Trace, toHtml } from "../export/index.js";
import { markdownFiles } from "../export/markdown/write.js";
import { quote } from "../journal/quote.js";
import { storedId } from "../store/store.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { terminalText } from "../values/terminal-text.js";
import { replaceFile } from "./config-files.js";
import { note } from "./report.js";
import { loadStoreSource } from "./store-source.js";

interface TraceFlags {
  readonly out?: string;
  readonly store?: string;
}

const BROWSER_OPENERS: Readonly<Record<string, string>> = { darwin: "open", win32: "explorer.exe" };

const asUsageError = (cause: unknown) => Promise.reject(new UsageError(messageOf(cause), { cause }));

/** A journal is preferred, since a conversation keeps only a summary of each message that has ended. */
async function readStoredTrace(source: string, id: string): Promise<Trace> {
  const { store } = await loadStoreSource(source);
  if (!store) throw new UsageError(`${source} must export a Store named store.`);
  for await (const _ of store.read(storedId("journal", "jaz", store, id))) return readTrace({ store, id });
  const trace = await conversation({}, { store, id }).trace();
  if (trace.roots.length > 0) return trace;
  throw new UsageError(`The store ${store.name} has no journal and no conversation with the id ${quote(id)}.`);
}

async function loadTrace(path: string, { out, store }: TraceFlags): Promise<Trace> {
  if (store !== undefined) return readStoredTrace(store, path).catch(asUsageError);
  const trace = await readTrace(path).catch(asUsageError);
  const [source, target] = [statSync(path), out !== undefined && existsSync(out) ? statSync(out) : undefined];
  if (source.dev === target?.dev && source.ino === target.ino) {
    throw new UsageError("--out names the trace itself; choose another file.");
  }
  return trace;
}

function explainWriteError(out: string, save: () => void): void {
  try {
    save();
  } catch (cause) {
    if (cause instanceof JazError) throw cause;
    throw new JazError(`${out} could not be written (${messageOf(cause)}); choose another --out.`, { cause });
  }
}

async function print(chunks: Iterable<string>): Promise<void> {
  const { stdout } = process;
  for (const chunk of chunks) {
    // Each write is awaited, or a slow reader would leave the whole text in memory. A failure is reported at exit.
    const failure = await new Promise((done) => stdout.write(stdout.isTTY ? terminalText(chunk) : chunk, done));
    if (failure) return;
  }
}

async function writeOutput(chunks: Iterable<string>, { out }: TraceFlags): Promise<void> {
  if (out === undefined) return print(chunks);
  explainWriteError(out, () => {
    mkdirSync(dirname(out), { recursive: true });
    replaceFile(out, chunks);
  });
}

export async function exportTrace(path: string, options: TraceFlags & { readonly format: string }): Promise<void> {
  const { format, out } = options;
  if (format === "directory" && out === undefined) throw new UsageError("--format directory needs --out FOLDER.");
  const trace = await loadTrace(path, options);
  if (format === "atif") return writeOutput(streamAtif(trace), options);
  if (format === "markdown" || out === undefined) return writeOutput(streamMarkdown(trace), options);
  explainWriteError(out, () => {
    // Leftover pages of an earlier export would look like part of this one.
    if (existsSync(out) && readdirSync(out).length > 0) throw new UsageError(`${out} is not empty; name a new folder.`);
    for (const [name, text] of markdownFiles(trace)) {
      mkdirSync(dirname(join(out, name)), { recursive: true, mode: 0o700 });
      writeFileSync(join(out, name), text, { flag: "wx", mode: 0o600 });
    }
  });
}

export async function compileTrace(path: string, options: TraceFlags & { readonly root?: string }): Promise<void> {
  const module = await compileWorkflow(await loadTrace(path, options), { root: options.root });
  await writeOutput([module], options);
}

/** Without `--out`, writes the page to a private temporary folder and, at a terminal, opens it in the browser. */
export async function viewTrace(path: string, options: TraceFlags): Promise<void> {
  const html = await toHtml(await loadTrace(path, options));
  if (options.out !== undefined) return writeOutput([html], options);
  const out = join(mkdtempSync(join(tmpdir(), "jaz-view-")), "trace.html");
  await writeOutput([html], { out });
  process.stdout.write(`${terminalText(out)}\n`);
  if (!process.stdout.isTTY) return;
  const opener = spawn(BROWSER_OPENERS[process.platform] ?? "xdg-open", [out], { stdio: "ignore", detached: true });
  await once(opener, "spawn").catch(() => note("No browser could be started, so open that file yourself."));
}
