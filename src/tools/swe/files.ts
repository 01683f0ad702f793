import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, isAbsolute, join, relative, sep } from "node:path";
import { getSystemErrorMap } from "node:util";
import { realTarget } from "../../repl/policy/files.js";
import { JazError, PolicyError } from "../../values/errors.js";
import { clip, formatCount } from "../../values/text.js";
import { ToolError } from "../errors.js";

const MAX_FILE_BYTES = 16 * 2 ** 20;
const MAX_PATH_CHARS = 4096;
const BYTE_ORDER_MARK = "\ufeff";

const withoutMark = (text: string) => (text.startsWith(BYTE_ORDER_MARK) ? text.slice(1) : text);

/** The text files under a real path. Every call is synchronous, so edits that are made together lose nothing. */
export function workingFolder(root: string) {
  function using<T>(path: string, use: (real: string, found: fs.Stats | undefined) => T): T {
    if (path === "" || path.length > MAX_PATH_CHARS || path.includes("\0")) {
      throw new ToolError(`${JSON.stringify(clip(path, 80))} is not a path; give one such as "src/main.ts".`);
    }
    try {
      // Not `join`, which would resolve `link/..` by its spelling.
      const real = realTarget(isAbsolute(path) ? path : root + sep + path);
      const inside = relative(root, real);
      if (inside.split(sep)[0] === ".." || isAbsolute(inside)) {
        throw new PolicyError(`${path} leads outside the working folder; give a path inside it.`);
      }
      const found = fs.statSync(real, { throwIfNoEntry: false });
      if (found?.isDirectory()) throw new ToolError(`${path} is a folder; name a file in it.`);
      // A pipe or a device could block the host for ever.
      if (found && !found.isFile()) throw new ToolError(`${path} is not a regular file.`);
      return use(real, found);
    } catch (error) {
      if (error instanceof JazError) throw error;
      // Node's own message names the path on the host.
      const { errno = 0, code } = error as NodeJS.ErrnoException;
      throw Object.assign(new ToolError(`${path}: ${getSystemErrorMap().get(errno)?.[1] ?? code}.`), { code });
    }
  }

  const read = (path: string): string =>
    using(path, (real, found) => {
      if (found && found.size > MAX_FILE_BYTES) {
        throw new ToolError(`${path} is over ${formatCount(MAX_FILE_BYTES)} bytes; use bash to work on parts of it.`);
      }
      const bytes = fs.readFileSync(real);
      if (!isUtf8(bytes)) throw new ToolError(`${path} is not UTF-8 text; use bash to look at it or convert it.`);
      return withoutMark(bytes.toString());
    });

  /** Writes what `make` makes of the text that is there. A file keeps its byte order mark. */
  const write = (path: string, make: (before: string) => string): void =>
    using(path, (real, found) => {
      if (found) fs.accessSync(real, fs.constants.W_OK);
      else fs.mkdirSync(dirname(real), { recursive: true });
      const before = found && found.size <= MAX_FILE_BYTES ? fs.readFileSync(real, "utf8") : "";
      const text = make(withoutMark(before));
      replaceFile(real, before.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK + withoutMark(text) : text, found);
    });

  return { read, write };
}

/** A reader sees the old file or the new one, whenever the process dies. */
function replaceFile(real: string, text: string, found: fs.Stats | undefined): void {
  const draft = join(dirname(real), `.${randomUUID()}.tmp`);
  try {
    fs.writeFileSync(draft, text, { flag: "wx", flush: true, mode: found ? 0o600 : 0o666 });
    if (found && process.getuid?.() === 0) fs.chownSync(draft, found.uid, found.gid);
    if (found) fs.chmodSync(draft, found.mode);
    fs.renameSync(draft, real);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
}
