import { createHash } from "node:crypto";
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, sep } from "node:path";
import type { Caller, FileAccess } from "../../core/repl.js";
import { PolicyError } from "../../values/errors.js";
import { clip, formatCount } from "../../values/text.js";
import type { ReplSettings } from "../settings.js";
import { refusal, withSlashes } from "./allow-list.js";

const MAX_FILE_BYTES = 128 * 2 ** 20;
const MAX_LINKS = 40;

export const grantsFiles = ({ read, write }: ReplSettings): boolean => read.patterns.length + write.patterns.length > 0;

/** Where a path leads once every link and `..` is followed, also when its end does not exist yet. */
export function realTarget(path: string, links = 0): string {
  if (existsSync(path)) return realpathSync.native(path);
  if (links > MAX_LINKS || dirname(path) === path) throw new PolicyError("This path leads nowhere.");
  const folder = realTarget(dirname(path), links);
  const last = join(folder, basename(path));
  if (!isLink(last)) return last;
  const target = readlinkSync(last);
  return realTarget(isAbsolute(target) ? target : folder + sep + target, links + 1);
}

function isLink(path: string): boolean {
  try {
    return lstatSync(path).isSymbolicLink();
  } catch {
    return false;
  }
}

type FileOptions = BufferEncoding | { encoding?: BufferEncoding; flag?: string };

/** Ignoring one of Node's options would give a wrong result without a word. */
function optionsOf(given: FileOptions | undefined, ...known: string[]): Exclude<FileOptions, string> {
  const options = typeof given === "string" ? { encoding: given } : { ...given };
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return options;
  throw new TypeError(`This fs has no option ${clip(unknown, 40)} here, only ${known.join(" and ")}.`);
}

/** A REPL, as its file API needs it. */
export interface FileUser {
  readonly settings: ReplSettings;
  currentCaller(): Caller;
}

function checkPath(path: unknown): asserts path is string {
  if (typeof path !== "string" || path === "" || path.length > 4096) throw new TypeError("A path must be a string.");
}

/** Uses the real path if the settings allow it. */
function using<T>(
  { read, write }: ReplSettings,
  mode: "Reading" | "Writing",
  path: string,
  use: (real: string) => T,
): T {
  const list = mode === "Reading" ? read : write;
  const real = realTarget(path);
  if (!list.allows(withSlashes(real))) throw refusal(mode, path, list);
  try {
    const found = statSync(real, { throwIfNoEntry: false });
    // A pipe or a device could block the host for ever.
    if (found && !found.isFile() && !found.isDirectory()) throw new PolicyError(`${path} is not a regular file.`);
    return use(real);
  } catch (error) {
    if (error instanceof PolicyError) throw error;
    const { message, code } = error as NodeJS.ErrnoException;
    throw Object.assign(new Error(message.replaceAll(real, () => path)), { code });
  }
}

/** -1 if there is no such file, or it may not be written. */
function sizeToWrite(settings: ReplSettings, path: string): number {
  try {
    return using(settings, "Writing", path, (real) => statSync(real, { throwIfNoEntry: false })?.size ?? -1);
  } catch {
    return -1;
  }
}

const digestOf = (flag: string, bytes: Uint8Array = Buffer.alloc(0)) =>
  createHash("sha256").update(`${flag}:`).update(bytes).digest("hex").slice(0, 32);

/** What hooks are told of a write. Few runs have a hook that asks, so the hash and the sizes are found on demand. */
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
      const size = sizeToWrite(settings, path);
      return [size, Math.max(size, 0) + bytes.length] as const;
    },
  };
}

/**
 * The `fs` of agent code. Every call is synchronous, so no agent can swap a link between the check and the use,
 * and awaiting the result does no harm. Hooks see each call, and may give its result from a record.
 */
export function fileApi(user: FileUser) {
  const { settings } = user;
  const { read, write } = settings;

  function access<T>(asked: FileAccess, perform: () => T): T {
    const caller = user.currentCaller();
    return caller.useFile ? (caller.useFile(asked, perform) as T) : perform();
  }
  function reading<T>(operation: string, path: unknown, use: (real: string) => T, encoding?: string): T {
    checkPath(path);
    const digest = encoding && digestOf(encoding);
    return access({ operation, path, digest, writes: false }, () => using(settings, "Reading", path, use));
  }
  const bytesIn = (real: string, path: unknown) => {
    const { size } = statSync(real);
    if (size > MAX_FILE_BYTES) {
      throw new PolicyError(`${path} is larger than the limit of ${formatCount(MAX_FILE_BYTES)} bytes.`);
    }
    // Its text, and two copies of that on the way to the code.
    user.currentCaller().checkMemory?.(3 * size);
    return readFileSync(real);
  };
  const writer = (usualFlag: string) => (path: unknown, data: string | Uint8Array, options?: FileOptions) => {
    checkPath(path);
    if (typeof data !== "string" && !ArrayBuffer.isView(data)) throw new TypeError("Write a string or bytes.");
    const { encoding, flag = usualFlag } = optionsOf(options, "encoding", "flag");
    if (!/^[wa]x?$/.test(flag)) throw new TypeError("The flag must be w, wx, a or ax.");
    const bytes =
      typeof data === "string"
        ? Buffer.from(data, encoding)
        : Buffer.from(data.buffer, data.byteOffset, data.byteLength);
    access(writeAccess(settings, path, flag, bytes), () =>
      using(settings, "Writing", path, (real) => {
        if (write.allows(withSlashes(dirname(real)))) mkdirSync(dirname(real), { recursive: true });
        writeFileSync(real, bytes, { flag });
      }),
    );
  };

  const operations = {
    readFile(path: unknown, options?: FileOptions): string {
      const { encoding = "utf8" } = optionsOf(options, "encoding");
      const isUtf8 = /^utf-?8$/i.test(encoding ?? "utf8");
      const text = (bytes: Buffer) => (isUtf8 ? new TextDecoder().decode(bytes) : bytes.toString(encoding));
      return reading("readFile", path, (real) => text(bytesIn(real, path)), isUtf8 ? undefined : String(encoding));
    },
    readBytes: (path: unknown) => reading("readBytes", path, (real) => new Uint8Array(bytesIn(real, path))),
    writeFile: writer("w"),
    appendFile: writer("a"),
    exists: (path: unknown) => reading("exists", path, existsSync),
    mkdir(path: unknown): void {
      checkPath(path);
      access({ operation: "mkdir", path, writes: true }, () =>
        using(settings, "Writing", path, (real) => void mkdirSync(real, { recursive: true })),
      );
    },
    unlink(path: unknown): void {
      checkPath(path);
      access({ operation: "unlink", path, writes: true, sizes: [sizeToWrite(settings, path), -1] }, () =>
        using(settings, "Writing", path, () => {
          // A link is removed itself, not what it points to, so its own place must be writable too.
          const own = join(realTarget(dirname(path)), basename(path));
          if (!write.allows(withSlashes(own))) throw refusal("Writing", path, write);
          unlinkSync(own);
        }),
      );
    },
    stat(path: unknown) {
      const { size, mtime, isFile } = reading("stat", path, (real) => {
        const found = statSync(real);
        return { size: found.size, mtime: found.mtime, isFile: found.isFile() };
      });
      return { size, mtime, isFile: () => isFile, isDirectory: () => !isFile };
    },
    /** Lists what may be read, so it also serves a folder of which only `*.csv` is allowed. */
    readdir(path: unknown, options?: FileOptions): string[] {
      checkPath(path);
      optionsOf(options, "encoding");
      return access({ operation: "readdir", path, writes: false }, () => {
        const real = realTarget(path);
        const isFolder = existsSync(real) && statSync(real).isDirectory();
        const names = isFolder ? readdirSync(real).filter((name) => read.allows(withSlashes(join(real, name)))) : [];
        return names.length > 0 ? names : using(settings, "Reading", path, (folder) => readdirSync(folder).slice(0, 0));
      });
    },
  };
  // Models write Node's names out of habit.
  const synced = Object.entries(operations).map(([name, fn]) => [`${name}Sync`, fn]);
  const promised = Object.entries(operations).map(([name, fn]) => [
    name,
    async (...args: []) => Reflect.apply(fn, operations, args),
  ]);
  const all = { ...operations, ...Object.fromEntries(synced), promises: Object.fromEntries(promised) };
  return all as typeof operations & { promises: object };
}
