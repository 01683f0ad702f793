import { messageOf, UsageError } from "../values/errors.js";
import { clip } from "../values/text.js";
import { printable } from "./format.js";

/** What is wrong with a file. The message, such as "is empty", is shown after the file's name. */
export class InputFileError extends Error {}

const MESSAGE_BY_CODE: Record<string, string> = {
  ENOENT: "does not exist; check the path",
  ENOTDIR: "does not exist; check the path",
  EISDIR: "is a folder; name a file in it",
  EACCES: "cannot be read; check its permissions",
  ELOOP: "is a symbolic link that leads to itself",
};

/** Turns a failure to read a file into a `UsageError` that names the file, unless it is one already. */
export function withFileName<T>(name: string, reading: Promise<T>): Promise<T> {
  return reading.catch((error: unknown) => {
    if (error instanceof UsageError) throw error;
    if (error instanceof InputFileError) {
      throw new UsageError(`${printable(name)} ${error.message}.`, { cause: error.cause });
    }
    const { code = "", path = name } = error as NodeJS.ErrnoException;
    // Node replaces the bytes of a name that are not UTF-8, and then finds no file by that name.
    if (code === "ENOENT" && path.includes("\ufffd")) {
      throw new UsageError(`${printable(path)} has a name that is not UTF-8; rename it.`, { cause: error });
    }
    const known = MESSAGE_BY_CODE[code];
    throw new UsageError(`${printable(name)} ${known ?? `cannot be read: ${reasonOf(error)}`}.`, { cause: error });
  });
}

/** For a library's failure to parse a file. `kind` is what the file should have been, such as "Parquet file". */
export function damaged(kind: string, cause: unknown): InputFileError {
  if (cause instanceof InputFileError) return cause;
  const advice = "check that it is complete, or save it again";
  return new InputFileError(`cannot be read as a ${kind} (${reasonOf(cause)}); ${advice}`, { cause });
}

const reasonOf = (error: unknown) => printable(clip(messageOf(error), 200));
