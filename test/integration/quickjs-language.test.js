import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { damage } from "../repl/language/damage.js";
import { language } from "../repl/language/index.js";
import { localTimes } from "../repl/language/local-times.js";

describe("QuickJS", () => {
  language(sandboxRepl);
  describe("damage", () => damage(sandboxRepl, { hasSnapshots: true }));
  describe("local times", () => localTimes(sandboxRepl));
});
describe("native", () => language(nativeRepl));
