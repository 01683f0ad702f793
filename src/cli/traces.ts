import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { compileWorkflow, readTrace, type Trace, toAtif, toHtml, toMarkdown } from "../export/index.js";
import { JazError, messageOf, UsageError } from "../values/errors.js";
import { terminalText } from "../values/terminal-text.js";
import { replaceFile } from "./config-files.js";
import { note } from "./report.js";
import { printResult } from "./result.js";

interface OutFlag {
  readonly out?: string;
}

const BROWSER_OPENERS: Readonly<Record<string, string>> = { darwin: "open", win32: "explorer.exe" };

async function loadTrace(path: string, { out }: OutFlag): Promise<Trace> {
  const trace = await readTrace(path).catch((cause) => Promise.reject(new UsageError(messageOf(cause), { cause })));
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

function writeOutput(text: string, { out }: OutFlag): void {
  if (out === undefined) printResult(text, false);
  else {
    explainWriteError(out, () => {
      mkdirSync(dirname(out), { recursive: true });
      replaceFile(out, text);
    });
  }
}

export async function exportTrace(path: string, options: OutFlag & { readonly format: string }): Promise<void> {
  const { format, out } = options;
  if (format === "directory" && out === undefined) throw new UsageError("--format directory needs --out FOLDER.");
  const trace = await loadTrace(path, options);
  if (format === "atif") return writeOutput(`${JSON.stringify(toAtif(trace), null, 2)}\n`, options);
  if (format === "markdown" || out === undefined) return writeOutput(toMarkdown(trace), options);
  explainWriteError(out, () => {
    // Leftover pages of an earlier export would look like part of this one.
    if (existsSync(out) && readdirSync(out).length > 0) throw new UsageError(`${out} is not empty; name a new folder.`);
    for (const [name, text] of Object.entries(toMarkdown(trace, { layout: "directory" }))) {
      mkdirSync(dirname(join(out, name)), { recursive: true, mode: 0o700 });
      writeFileSync(join(out, name), text, { flag: "wx", mode: 0o600 });
    }
  });
}

export async function compileTrace(path: string, options: OutFlag & { readonly root?: string }): Promise<void> {
  writeOutput(await compileWorkflow(await loadTrace(path, options), { root: options.root }), options);
}

/** Without `--out`, writes the page to a private temporary folder and, at a terminal, opens it in the browser. */
export async function viewTrace(path: string, options: OutFlag): Promise<void> {
  const html = await toHtml(await loadTrace(path, options));
  if (options.out !== undefined) return writeOutput(html, options);
  const out = join(mkdtempSync(join(tmpdir(), "jaz-view-")), "trace.html");
  writeOutput(html, { out });
  process.stdout.write(`${terminalText(out)}\n`);
  if (!process.stdout.isTTY) return;
  const opener = spawn(BROWSER_OPENERS[process.platform] ?? "xdg-open", [out], { stdio: "ignore", detached: true });
  await once(opener, "spawn").catch(() => note("No browser could be started, so open that file yourself."));
}
