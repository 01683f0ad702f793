import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import type { Caller, FileAccess } from "../../core/repl.js";
import { PolicyError } from "../../values/errors.js";
import { clip, formatCount } from "../../values/text.js";
import type { ReplSettings } from "../settings.js";
import { notAllowedError, withSlashes } from "./allow-list.js";

const MAX_FILE_BYTES = 128 * 2 ** 20;
const MAX_LINKS = 40;

export const grantsFiles = ({ read, write }: ReplSettings): boolean => read.patterns.length + write.patterns.length > 0;

/** Resolves every symbolic link and `..` in a path, even if its last parts do not exist yet. */
export function resolveRealPath(path: string, links = 0): string {
  if (fs.existsSync(path)) return fs.realpathSync.native(path);
  if (links > MAX_LINKS || dirname(path) === path) throw new PolicyError("This path leads nowhere.");
  const folder = resolveRealPath(dirname(path), links);
  const last = join(folder, basename(path));
  if (!isLink(last)) return last;
  const target = fs.readlinkSync(last);
  return resolveRealPath(isAbsolute(target) ? target : folder + sep + target, links + 1);
}

function isLink(path: string): boolean {
  try {
    return fs.lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}

type FileOptions = BufferEncoding | { encoding?: BufferEncoding; flag?: string };

/** Rejects unsupported options of Node's `fs`, since ignoring one would silently give a wrong result. */
function checkFileOptions(given: FileOptions | undefined, ...known: string[]): Exclude<FileOptions, string> {
  const options = typeof given === "string" ? { encoding: given } : { ...given };
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return options;
  throw new TypeError(`This fs has no option ${clip(unknown, 40)} here, only ${known.join(" and ")}.`);
}

/** What the file API needs from its REPL. */
export interface FileApiContext {
  readonly settings: ReplSettings;
  currentCaller(): Caller;
}

function checkPath(path: unknown): asserts path is string {
  if (typeof path !== "string" || path === "" || path.length > 4096) throw new TypeError("A path must be a string.");
}

/** Calls `use` with the resolved path, if the settings allow it. Errors name the path as the agent wrote it. */
function ifAllowed<T>(
  { read, write }: ReplSettings,
  mode: "Reading" | "Writing",
  path: string,
  use: (real: string) => T,
): T {
  const list = mode === "Reading" ? read : write;
  const real = resolveRealPath(path);
  if (!list.allows(withSlashes(real))) throw notAllowedError(mode, path, list);
  try {
    const stats = fs.statSync(real, { throwIfNoEntry: false });
    // A pipe or a device could block the host for ever.
    if (stats && !stats.isFile() && !stats.isDirectory()) throw new PolicyError(`${path} is not a regular file.`);
    return use(real);
  } catch (error) {
    if (error instanceof PolicyError) throw error;
    const { message, code } = error as NodeJS.ErrnoException;
    throw Object.assign(new Error(message.replaceAll(real, () => path)), { code });
  }
}

/** Returns -1 if the file does not exist or may not be written. */
function writableFileSize(settings: ReplSettings, path: string): number {
  try {
    return ifAllowed(settings, "Writing", path, (real) => fs.statSync(real, { throwIfNoEntry: false })?.size ?? -1);
  } catch {
    return -1;
  }
}

const digestOf = (flag: string, bytes: Uint8Array = Buffer.alloc(0)) =>
  createHash("sha256").update(`${flag}:`).update(bytes).digest("hex").slice(0, 32);

/** Describes a write for hooks. The digest and sizes are lazy, since few runs have a hook that reads them. */
function writeAccess(settings: ReplSettings, path: string, flag: string, bytes: Uint8Array): FileAccess {
  return {
    operation: flag.startsWith("a") ? "appendFile" : "writeFile",
    path,
    writes: true,
    get digest() {
      return digestOf(flag, bytes);
    },
    get sizes() {
      if (flag === "w") return undefined;
      const size = writableFileSize(settings, path);
      return [size, Math.max(size, 0) + bytes.length] as const;
    },
  };
}

/**
 * The `fs` object of agent code. Calls are synchronous, so that no agent can swap a symbolic link between the check and
 * the use; awaiting a result is harmless. Hooks see each call, and may supply a recorded result.
 */
export function fileApi(context: FileApiContext) {
  const { settings } = context;
  const { read, write } = settings;

  function throughHooks<T>(access: FileAccess, perform: () => T): T {
    const caller = context.currentCaller();
    return caller.useFile ? (caller.useFile(access, perform) as T) : perform();
  }
  /** Shows the access to hooks, then checks the path and calls `use` with the resolved one. */
  function accessFile<T>(access: FileAccess, use: (real: string) => T): T {
    const { path, writes } = access;
    return throughHooks(access, () => ifAllowed(settings, writes ? "Writing" : "Reading", path, use));
  }
  function readWith<T>(operation: string, path: unknown, use: (real: string) => T, encoding?: string): T {
    checkPath(path);
    return accessFile({ operation, path, digest: encoding && digestOf(encoding), writes: false }, use);
  }
  const readLimited = (real: string, path: unknown) => {
    const { size } = fs.statSync(real);
    if (size > MAX_FILE_BYTES) {
      throw new PolicyError(`${path} is larger than the limit of ${formatCount(MAX_FILE_BYTES)} bytes.`);
    }
    // The file's text, plus two copies made while passing it to agent code.
    context.currentCaller().checkMemory?.(3 * size);
    return fs.readFileSync(real);
  };
  const writer = (defaultFlag: string) => (path: unknown, data: string | Uint8Array, options?: FileOptions) => {
    checkPath(path);
    if (typeof data !== "string" && !ArrayBuffer.isView(data)) throw new TypeError("Write a string or bytes.");
    const { encoding, flag = defaultFlag } = checkFileOptions(options, "encoding", "flag");
    if (!/^[wa]x?$/.test(flag)) throw new TypeError("The flag must be w, wx, a or ax.");
    const bytes =
      typeof data === "string"
        ? Buffer.from(data, encoding)
        : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    accessFile(writeAccess(settings, path, flag, bytes), (real) => {
      if (write.allows(withSlashes(dirname(real)))) fs.mkdirSync(dirname(real), { recursive: true });
      fs.writeFileSync(real, bytes, { flag });
    });
  };

  const operations = {
    readFile(path: unknown, options?: FileOptions): string {
      const { encoding = "utf8" } = checkFileOptions(options, "encoding");
      const isUtf8 = /^utf-?8$/i.test(encoding ?? "utf8");
      const text = (bytes: Buffer) => (isUtf8 ? new TextDecoder().decode(bytes) : bytes.toString(encoding));
      return readWith("readFile", path, (real) => text(readLimited(real, path)), isUtf8 ? undefined : String(encoding));
    },
    readBytes: (path: unknown) => readWith("readBytes", path, (real) => new Uint8Array(readLimited(real, path))),
    writeFile: writer("w"),
    appendFile: writer("a"),
    exists: (path: unknown) => readWith("exists", path, fs.existsSync),
    mkdir(path: unknown): void {
      checkPath(path);
      accessFile({ operation: "mkdir", path, writes: true }, (real) => void fs.mkdirSync(real, { recursive: true }));
    },
    unlink(path: unknown): void {
      checkPath(path);
      accessFile({ operation: "unlink", path, writes: true, sizes: [writableFileSize(settings, path), -1] }, () => {
        // This removes a symbolic link rather than its target, so the link's own path must be writable too.
        const linkPath = join(resolveRealPath(dirname(path)), basename(path));
        if (!write.allows(withSlashes(linkPath))) throw notAllowedError("Writing", path, write);
        fs.unlinkSync(linkPath);
      });
    },
    stat(path: unknown) {
      const { size, mtime, isFile } = readWith("stat", path, (real) => {
        const stats = fs.statSync(real);
        return { size: stats.size, mtime: stats.mtime, isFile: stats.isFile() };
      });
      return { size, mtime, isFile: () => isFile, isDirectory: () => !isFile };
    },
    /** Lists only readable entries, so it also works on a folder in which only `*.csv` is allowed. */
    readdir(path: unknown, options?: FileOptions): string[] {
      checkPath(path);
      checkFileOptions(options, "encoding");
      return throughHooks({ operation: "readdir", path, writes: false }, () => {
        const real = resolveRealPath(path);
        const isFolder = fs.existsSync(real) && fs.statSync(real).isDirectory();
        const names = isFolder ? fs.readdirSync(real).filter((name) => read.allows(withSlashes(join(real, name)))) : [];
        if (names.length > 0) return names;
        // With nothing readable, the folder itself is checked, so that a forbidden or missing one throws.
        return ifAllowed(settings, "Reading", path, (folder) => fs.readdirSync(folder).slice(0, 0));
      });
    },
  };
  // Models write `readFileSync` and `fs.promises` out of habit.
  const syncAliases = Object.entries(operations).map(([name, fn]) => [`${name}Sync`, fn]);
  const asyncVersions = Object.entries(operations).map(([name, fn]) => [
    name,
    async (...args: []) => Reflect.apply(fn, operations, args),
  ]);
  const all = { ...operations, ...Object.fromEntries(syncAliases), promises: Object.fromEntries(asyncVersions) };
  return all as typeof operations & { promises: object };
}
