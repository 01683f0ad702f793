import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { damage } from "./language/damage.js";
import { language } from "./language/index.js";
import { localTimes } from "./language/local-times.js";

describe("QuickJS", () => {
  language(sandboxRepl);
  describe("damage", () => damage(sandboxRepl, { hasSnapshots: true }));
  describe("local times", () => localTimes(sandboxRepl));
});
describe("native", () => language(nativeRepl));
