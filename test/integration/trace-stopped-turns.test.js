import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe } from "vitest";
import { testStoppedTurns } from "../trace/stopped-turns.js";

const CODE = {
  comment: "//",
  setup: "let n = 0; const spin = (count) => { for (let j = 0; j < count; j++) n++ }",
  loops: {
    "in an empty loop": "while (true) n++",
    "while it printed": "for (let i = 0; ; i++) { spin(1e5); print(i) }",
    "in a loop of calls": "for (;;) { spin(2e5); await pay(n) }",
    "after calls that it did not await": "for (;;) { spin(1e6); pay(n) }",
    "in a loop of children": "for (;;) { spin(1e6); await invoke({ n }) }",
    "in a loop of plain promises": "for (;;) { spin(1e4); n += await plain() }",
    "in recursion": "const fib = (k) => (n++, k < 2 ? k : fib(k - 1) + fib(k - 2)); fib(60)",
    "while it slept": "for (;;) { n++; await new Promise((wake) => setTimeout(wake, 20)) }",
  },
};

describe.each([
  ["the sandbox", sandboxRepl],
  ["the native REPL", nativeRepl],
])("in %s", (_, makeRepl) => testStoppedTurns(makeRepl, CODE));
