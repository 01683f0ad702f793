import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import { resolveRealPath } from "../../repl/policy/files.js";
import { JazError, PolicyError } from "../../values/errors.js";
import { clip, formatCount } from "../../values/text.js";
import { ToolError } from "../errors.js";

const MAX_FILE_BYTES = 16 * 2 ** 20;
const MAX_PATH_CHARS = 4096;
const BYTE_ORDER_MARK = "\ufeff";

const withoutBom = (text: string) => (text.startsWith(BYTE_ORDER_MARK) ? text.slice(1) : text);

/** Reads and writes text files under the real path `root`. Synchronous, so concurrent edits lose no update. */
export function workingFolder(root: string) {
  function withCheckedPath<T>(path: string, use: (real: string, stats: fs.Stats | undefined) => T): T {
    if (path === "" || path.length > MAX_PATH_CHARS || path.includes("\0")) {
      throw new ToolError(`${JSON.stringify(clip(path, 80))} is not a path; give one such as "src/main.ts".`);
    }
    try {
      // Not `join`, which would collapse `link/..` without following the symbolic link.
      const real = resolveRealPath(isAbsolute(path) ? path : root + sep + path);
      const relativePath = relative(root, real);
      if (relativePath.split(sep)[0] === ".." || isAbsolute(relativePath)) {
        throw new PolicyError(`${path} leads outside the working folder; give a path inside it.`);
      }
      const stats = fs.statSync(real, { throwIfNoEntry: false });
      if (stats?.isDirectory()) throw new ToolError(`${path} is a folder; name a file in it.`);
      // A pipe or a device could block the host for ever.
      if (stats && !stats.isFile()) throw new ToolError(`${path} is not a regular file.`);
      return use(real, stats);
    } catch (error) {
      if (error instanceof JazError) throw error;
      // Node's own message would reveal the path on the host.
      const { errno = 0, code } = error as NodeJS.ErrnoException;
      throw Object.assign(new ToolError(`${path}: ${getSystemErrorMap().get(errno)?.[1] ?? code}.`), { code });
    }
  }

  const read = (path: string): string =>
    withCheckedPath(path, (real, stats) => {
      if (stats && stats.size > MAX_FILE_BYTES) {
        throw new ToolError(`${path} is over ${formatCount(MAX_FILE_BYTES)} bytes; use bash to work on parts of it.`);
      }
      const bytes = fs.readFileSync(real);
      if (!isUtf8(bytes)) throw new ToolError(`${path} is not UTF-8 text; use bash to look at it or convert it.`);
      return withoutBom(bytes.toString());
    });

  /** Replaces a file's text with `transform` of its current text. The file keeps its byte order mark. */
  const write = (path: string, transform: (before: string) => string): void =>
    withCheckedPath(path, (real, stats) => {
      if (stats) fs.accessSync(real, fs.constants.W_OK);
      else fs.mkdirSync(dirname(real), { recursive: true });
      const before = stats && stats.size <= MAX_FILE_BYTES ? fs.readFileSync(real, "utf8") : "";
      const text = transform(withoutBom(before));
      replaceFile(real, before.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK + withoutBom(text) : text, stats);
    });

  return { read, write };
}

/** Replaces a file atomically: even if the process dies, a reader sees either the old file or the new one. */
function replaceFile(real: string, text: string, stats: fs.Stats | undefined): void {
  const temporary = join(dirname(real), `.${randomUUID()}.tmp`);
  try {
    fs.writeFileSync(temporary, text, { flag: "wx", flush: true, mode: stats ? 0o600 : 0o666 });
    if (stats && process.getuid?.() === 0) fs.chownSync(temporary, stats.uid, stats.gid);
    if (stats) fs.chmodSync(temporary, stats.mode);
    fs.renameSync(temporary, real);
  } catch (error) {
    fs.rmSync(temporary, { force: true });
    throw error;
  }
}
