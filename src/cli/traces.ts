import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { compileWorkflow, readTrace, type Trace, toAtif, toHtml, toMarkdown } from "../export/index.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { terminalText } from "../values/terminal-text.js";
import { note } from "./report.js";
import { printResult } from "./result.js";
import { replaceFile } from "./stored.js";

export interface Output {
  readonly out?: string;
}

const OPENERS: Readonly<Record<string, string>> = { darwin: "open", win32: "explorer.exe" };

async function open(path: string, { out }: Output): Promise<Trace> {
  const trace = await readTrace(path).catch((cause) => Promise.reject(new UsageError(messageOf(cause), { cause })));
  const [source, target] = [statSync(path), out !== undefined && existsSync(out) ? statSync(out) : undefined];
  if (source.dev === target?.dev && source.ino === target.ino) {
    throw new UsageError("--out names the trace itself; choose another file.");
  }
  return trace;
}

function saving(out: string, save: () => void): void {
  try {
    save();
  } catch (cause) {
    if (cause instanceof JazError) throw cause;
    throw new JazError(`${out} could not be written (${messageOf(cause)}); choose another --out.`, { cause });
  }
}

function deliver(text: string, { out }: Output): void {
  if (out === undefined) printResult(text, false);
  else {
    saving(out, () => {
      mkdirSync(dirname(out), { recursive: true });
      replaceFile(out, text);
    });
  }
}

export async function exportTrace(path: string, options: Output & { readonly format: string }): Promise<void> {
  const { format, out } = options;
  if (format === "directory" && out === undefined) throw new UsageError("--format directory needs --out FOLDER.");
  const trace = await open(path, options);
  if (format === "atif") return deliver(`${JSON.stringify(toAtif(trace), null, 2)}\n`, options);
  if (format === "markdown" || out === undefined) return deliver(toMarkdown(trace), options);
  saving(out, () => {
    // Pages of an earlier export would pass for part of this one.
    if (existsSync(out) && readdirSync(out).length > 0) throw new UsageError(`${out} is not empty; name a new folder.`);
    for (const [name, text] of Object.entries(toMarkdown(trace, { layout: "directory" }))) {
      mkdirSync(dirname(join(out, name)), { recursive: true, mode: 0o700 });
      writeFileSync(join(out, name), text, { flag: "wx", mode: 0o600 });
    }
  });
}

export async function compileTrace(path: string, options: Output & { readonly root?: string }): Promise<void> {
  deliver(await compileWorkflow(await open(path, options), { root: options.root }), options);
}

/** Without `--out`, the page goes to a private folder, and from a terminal on to the browser. */
export async function viewTrace(path: string, options: Output): Promise<void> {
  const html = await toHtml(await open(path, options));
  if (options.out !== undefined) return deliver(html, options);
  const out = join(mkdtempSync(join(tmpdir(), "jaz-view-")), "trace.html");
  deliver(html, { out });
  process.stdout.write(`${terminalText(out)}\n`);
  if (!process.stdout.isTTY) return;
  const opener = spawn(OPENERS[process.platform] ?? "xdg-open", [out], { stdio: "ignore", detached: true });
  await once(opener, "spawn").catch(() => note("No browser could be started, so open that file yourself."));
}
