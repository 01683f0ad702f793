import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { UsageError } from "jaz-ts";
import { readInput } from "jaz-ts/files";
import { expect } from "vitest";
import { folder } from "../cli/support.js";

export const fixture = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
export const bytesOf = (name) => readFileSync(fixture(name));

/** Only the beginning of an image is ever looked at. */
export const PNG = Buffer.from("\x89PNG\r\n\x1a\n picture", "latin1");

export const file = (name, content) => join(folder({ [name]: content }), name);

/** The value, and the notes as one text. */
export async function readPath(path, options) {
  const { value, notes } = await readInput(path, options);
  return { value, notes: notes.join("\n") };
}

export const read = (content, name = "data.csv", options = {}) => readPath(file(name, content), options);

/** The message with which a path is refused. It must be one sentence that starts with `named`. */
export async function refusal(path, { named = path, ...options } = {}) {
  const error = await readInput(path, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message.slice(0, named.length + 1)).toBe(`${named} `);
  expect(error.message).toMatch(/^[^\n]*\.$/);
  return error.message;
}
