import { invoke } from "jaz-ts";
import { sandboxRepl } from "jaz-ts/repl";
import { expect, test } from "vitest";
import { barrier, crowdKeepsItsState, range } from "../repl/crowd.js";
import { byDepth, play, resultOf } from "../support/agent.js";

test("more REPLs than engines each keep their own variables, closures and waits", () => crowdKeepsItsState(80, 10));

test("a REPL that was parked in the middle of a turn still goes back to the start of that turn", async () => {
  const crowd = () => {
    const meet = barrier(50);
    return Promise.all(range(50).map(() => invoke({ meet }, { model: byDepth([], "await meet(); return 0") })));
  };
  const replies = [
    "let kept = 1",
    "kept = 2; await crowd(); const all = []; for (;;) all.push(new Uint8Array(1e6))",
    "await crowd(); return kept",
  ];
  expect(await resultOf(replies, { crowd }, { repl: sandboxRepl({ memoryMb: 8 }) })).toBe(1);
});

test("a function can call down a chain of more REPLs than there are engines", async () => {
  const step = "const inner = depth < 50 ? await invoke({ depth: depth + 1 }) : () => 0; return () => inner() + 1";
  expect((await invoke({ depth: 1 }, { model: byDepth(...Array(50).fill(step)) }))()).toBe(50);
});

test("going back to the start of a turn keeps what the host's calls changed before that turn", async () => {
  const kept = [];
  const between = { name: "between", queryEnter: ({ turn }) => void (turn === 1 && [kept[0](), kept[0]()]) };
  const replies = ["let n = 0; keep(() => ++n)", '"a".repeat(4e6).indexOf("a".repeat(2e6) + "b")', "return n"];
  const options = { hooks: [between], repl: sandboxRepl({ timeoutMs: 200 }) };
  const { value, seen } = await play(replies, { keep: (fn) => void kept.push(fn) }, options);
  expect([value, seen[1]]).toEqual([2, expect.stringContaining("put back")]);
});
