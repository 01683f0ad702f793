import { tool } from "jaz-ts";
import { budgetForcing, iterationLimit, readBeforeReturn, validateCode, validateReturn } from "jaz-ts/hooks";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { compiled, faithful, refusalOf } from "../trace/compile-support.js";

const rows = () => ({ rows: [3, 1, 2] });

/** Inputs with a tool that notes its calls in them. */
function mailbox() {
  const sent = [];
  const run = async (to) => {
    await new Promise((resolve) => setImmediate(resolve));
    return sent.push(to) && `to ${to}`;
  };
  return { sent, send: tool({ description: "Sends", run }), rows: [3, 1, 2] };
}

describe("variables mean what they did in the REPL", () => {
  test.each([
    ["a constant is declared again", "const x = rows[0]", "const x = x + 1", "return x"],
    ["a constant is declared again and assigned to", "const x = rows[0]", "let x = 1; x += rows[0]", "x++; return x"],
    ["an input is declared again", "const rows = rows.map((n) => n * 2)", "function f() {}\nreturn rows"],
    [
      "a function sees the newest value",
      "let k = 1; const f = (n) => n * k; const a = f(2)",
      "const k = 5",
      "return [a, f(2)]",
    ],
    [
      "a function is declared again",
      "function f(n) { return n && f(n - 1) + 1 }\nconst g = f",
      "const a = g(3); function f() { return 10 }",
      "return [a, f()]",
    ],
    ["a function is called above its declaration", "const a = f()\nfunction f() { return rows.length }\nreturn a"],
    [
      "a class is declared again",
      "class A { n = 1 }\nconst a = new A()",
      "class A { n = 2 }\nreturn [a.n, new A().n, a instanceof A]",
    ],
    [
      "patterns declare old and new names",
      "const { length: a } = rows",
      "const { length: a = 0, b = a + 1 } = [1], [c] = rows\nlet d\nreturn [a, b, c, d]",
    ],
    ["let without a value resets", "let a = 1; const b = a", "let a\nreturn [a, b]"],
    [
      "var leaks out of blocks and meets let",
      "for (var i = 0; i < 3; i++) { var last = i }",
      "let i = i + last",
      "var i; return i",
    ],
    ["assignment declares", "total = rows.length", "total = total + 1\nreturn total"],
    [
      "globalThis holds variables",
      "function keep(n) { globalThis.kept = n }\nkeep(globalThis.kept ?? 4)",
      "return [kept, globalThis.other]",
    ],
    ["typeof probes a later variable", "const before = typeof later", "const later = 1; return [before, later]"],
    [
      "a built-in is used and then hidden",
      "const a = escape('a b')",
      "const escape = (s) => s + '!'\nreturn [a, escape(a)]",
    ],
    ["a trailing expression is _", "rows.length * 2", "console.log(_)", "undefined", "_ + 1", "return _"],
    [
      "a trailing promise is awaited",
      "let out; async function main() { await 0; await 0; await 0; out = 5 }\nmain()",
      "return out",
    ],
    [
      "exports are declarations",
      "export const a = 1\nexport function f() { return a }\nexport { a as b }",
      "return f()",
    ],
    [
      "types are dropped",
      "interface R { n: number }\nenum E { A = 2 }\nconst f = <T,>(x: T): T => x\nreturn f<number>(E.A) as number",
    ],
    [
      "turns do not run into each other",
      "let a = rows.length",
      "[a] = [a + 1]\nif (a) a++",
      "(() => a++)()\n;[a].map(String)",
      "return a",
    ],
    [
      "lines in literals keep their indentation",
      "const t = `a\n  b ${[1].map((n) => `\n\n\n${n} `)}  \nc`; null.x",
      "return [t, 'x\\\ny', String.raw`\\n\n `]",
    ],
    [
      "the agent uses the names of helpers",
      "const main = 1, checkInputs = 2, isSame = 3, print = 4, inputs = 5, error = 6; rows.x.y(main)",
      "const offPath = 7; return [main, checkInputs, isSame, print, inputs, error, offPath]",
    ],
    ["comments of scripts", "let a = 3, b = 1\na = a <!--b\n--> gone\nreturn [a, b]"],
    ["a trailing assignment is _", "n = rows.length", "n += _;", "return [n, _]"],
    ["_ is assigned to", "const v = rows.length; v", "_ = _ + 5", "const [_, w] = [_, 1]; return _ + w"],
    ["grouping that Node 20 lacks", "return [Object.groupBy(rows, (n) => n % 2), Map.groupBy(rows, (n) => n > 1)]"],
  ])("%s", (_, ...replies) => faithful(replies, rows));
});

test("code that only looked is left out, and the model's comments stay", async () => {
  const replies = [
    "const first = rows.slice(0, 2)\nconsole.log(first, rows[0].toFixed(1))\nfor (const n of first) print(n)",
    "// RETURN the sum\nconsole.log('summing')\nconst sum = rows.reduce((a, b) => a + b, 0) // of all\nreturn `RETURN TO SENDER ${sum}`",
  ];
  const { source, workflow } = await faithful(replies, rows);
  expect(source).toContain("  // RETURN the sum\n  const sum = rows.reduce((a, b) => a + b, 0); // of all\n");
  expect(source).not.toMatch(/console|print|first|try|import/);
  expect(await workflow({ rows: [] })).toBe("RETURN TO SENDER 0");
});

test("a print that has an effect keeps the effect", () =>
  faithful(
    ["console.log(rows.pop(), await send(1))", "print(await Promise.all(rows.map(send)))", "return rows"],
    mailbox,
  ));

test.each([
  [
    "a method with a harmless name",
    "class Log { all = []; get(k) { this.all.push(k) } }\nconst log = new Log(); print(log.get(1))",
    "return log.all",
  ],
  ["a getter", "const o = { n: 0, get next() { return ++this.n } }; print(o.next)", "return o.n"],
  [
    "an iterator or a pattern",
    "const it = rows.values(), re = /a/g; print([...it], re.test('aa'))",
    "return [[...it], re.lastIndex]",
  ],
  ["an alias", "const a = rows.slice(), b = a; print(b.pop()); for (a[0] of rows);", "return a"],
  ["a host's method", "print(counter.get())", "return counter.n"],
])("a look through %s is not idle", (_, ...replies) =>
  faithful(replies, () => ({
    ...rows(),
    counter: {
      n: 0,
      get() {
        return ++this.n;
      },
    },
  })),
);

describe("an error that the agent got over", () => {
  test.each([
    [
      "keeps what came before it, and not what came after",
      "const a = await send(1); rows.push(a); rows.x.y; await send(2)",
      "return [a, rows]",
    ],
    ["keeps half a loop", "const out = []; for (const n of rows) { out.push(n); if (n === 1) n.x.y }", "return out"],
    [
      "keeps functions from below it",
      "const a = 1; a.x.y; const b = 2; function f() { return a }",
      "return [f(), typeof b]",
    ],
    [
      "in a returned promise",
      "const f = async () => { rows.pop(); throw new RangeError('no') }\nreturn f()",
      "return rows",
    ],
    [
      "that is no Error",
      "rows.pop(); (() => { throw 'bad' })()",
      "rows.pop(); (() => { throw { code: 1 } })()",
      "return rows",
    ],
    ["of syntax runs nothing", "rows.pop(); const = 1", "rows.pop(); with (rows) {}", "Just prose.", "return rows"],
    [
      "of a variable that an earlier error left undefined",
      "rows.x.y; const b = 1",
      "rows.push(b); rows.pop()",
      "return rows",
    ],
    [
      "of a variable that the agent finds undefined",
      "rows.x.y; const b = await send(1)",
      "try { b = 1; c } catch { rows.pop() }\ntry { c } catch { rows.pop() }",
      "var c; return rows",
    ],
    [
      "of a function that comes later",
      "const f = () => g(); rows.push(f())",
      "function g() { return 1 }\nreturn [f(), rows]",
    ],
  ])("%s", (_, ...replies) => faithful(replies, mailbox));

  test("need not happen again, if the code that met it leaves no mark", async () => {
    const replies = [
      "const names = users.map((u) => u.name.trim())\nprint(names)\nreturn names",
      "return users.map((u) => u.name?.trim())",
    ];
    const { workflow, header } = await faithful(replies, () => ({ users: [{ name: " a" }, {}] }));
    expect(await workflow({ users: [{ name: " b" }] })).toEqual(["b"]);
    expect(header).toContain("met an error in turn 0");
  });

  test("must happen again, if the mending would otherwise repeat an effect", async () => {
    const replies = [
      "for (const n of rows) await send(n.toFixed())",
      "for (const n of rows.slice(2)) await send(String(n))\nreturn 0",
    ];
    const { workflow } = await faithful(replies, () => ({ ...mailbox(), rows: [1, 2, null] }));
    const inputs = mailbox();
    await expect(workflow({ send: inputs.send, rows: [1, 2, 3] })).rejects.toThrow("turn 0 did not fail");
    expect(inputs.sent).toEqual(["1", "2", "3"]);
  });

  test("does not hide another error, nor the agent's own throw", async () => {
    const failing = (message) => ({ rate: () => Promise.reject(new Error(message)) });
    const replies = ["const r = await rate()\nif (r < 0) throw new Error('no rate for you')\nreturn r", "return 1"];
    const { workflow } = await faithful(replies, () => failing("no rate for 3 days"));
    expect(await workflow(failing("no rate for 4 days"))).toBe(1);
    expect(await workflow({ rate: () => 7 })).toBe(7);
    await expect(workflow(failing("offline"))).rejects.toThrow("offline");
    await expect(workflow({ rate: () => -1 })).rejects.toThrow("no rate for you");
  });

  test("a runaway turn is left out if it left no mark, and refused otherwise", async () => {
    const repl = sandboxRepl({ timeoutMs: 700 });
    await faithful(["let n = 1; for (;;) n++", "const n = rows.length; return n"], rows, { repl });
    expect(await refusalOf(["rows.pop(); for (;;);", "return rows"], rows(), { repl })).toContain("stopped part way");
    const native = { repl: nativeRepl({ timeoutMs: 700 }) };
    expect(await refusalOf(["let n = 1; for (;;) n++", "return n"], {}, native)).toContain("stopped part way");
  });
});

describe("a result that was refused", () => {
  test("is left out, and its effects are kept", async () => {
    const replies = [
      "const n = rows.length; return String(n)",
      "return send(n)",
      "if (n) return { n, to: await send(0) }\nreturn 1",
      "return n",
    ];
    const { workflow } = await faithful(replies, mailbox, { returns: Number });
    expect(await workflow({ ...mailbox(), sent: [], rows: [1] })).toBe(1);
    await expect(workflow({ send: mailbox().send, rows: [] })).rejects.toThrow(
      "lead where the recorded run did not go",
    );
  });

  test("by each of the hooks that refuse", async () => {
    const replies = ["print(1); return rows.map((n) => n * 2)", "return __result__"];
    const { workflow } = await faithful(replies, rows, { hooks: [readBeforeReturn()] });
    expect(await workflow({ rows: [5] })).toEqual([10]);
    await faithful(["return 0", "return rows.length"], rows, { hooks: [validateReturn((n) => n > 0)] });
    await faithful(["throw new Error('hard')", "return rows"], rows, { hooks: [budgetForcing({ refusals: 1 })] });
    await faithful(["rows.pop()", "return rows"], rows, { hooks: [validateCode((code) => !code.includes("pop"))] });
  });
});

test("a return that depends on the inputs may fail to come, which is an error", async () => {
  const { workflow } = await faithful("for (const n of rows) if (n < 2) return n", rows);
  await expect(workflow({ rows: [5] })).rejects.toThrow("turn 0 did not return");
});

describe("work that nobody awaited", () => {
  test.each([
    ["in a callback", "const out = []; rows.forEach(async (n) => { out.push(await send(n)) })", "return out"],
    ["in a call", "send(1); rows.forEach((n) => send(n)); 0", "return [...sent]"],
    ["in a chain", "let got; send(1).then((text) => { got = text }); 0", "return got"],
    ["in a variable", "const p = send(1)", "const n = sent.length; return [n, await p]"],
    ["that fails", "async function f() { await send(1); throw new Error('lost') }\nf(); 0", "return sent.length"],
    ["when Promise.all fails", "await Promise.all(rows.map(async (n) => (await send(n)).x.y))", "return sent.length"],
    ["when the list for it fails", "await Promise.all([1, null].map((n) => send(n.toFixed())))", "return sent.length"],
    ["in the last turn", "send(1); return 0"],
  ])("is waited for %s", (_, ...replies) => faithful(replies, mailbox));

  test("is refused where timing decided how far it got", async () => {
    expect(await refusalOf(["let a; setTimeout(() => { a = 1 }, 1); 0", "return a"])).toContain("starts a timer");
    expect(await refusalOf("rows.map(async (n) => rows.push(await send(n))); return 0", mailbox())).toContain(
      "did not await",
    );
    const branches = "const out = []; await Promise.all(rows.map(async (n) => { await send(n); out.push(n.x.y) }))";
    expect(await refusalOf([branches, "return out"], mailbox())).toContain("depends on timing");
  });
});

describe("data that the agent made is copied or shared as it was in the run", () => {
  class Bag {
    items = [];
    add(item) {
      return this.items.push(item) && this;
    }
  }
  const store = () => {
    const kept = [];
    const people = [{ id: 1 }, { id: 2 }];
    return {
      kept,
      keep: (list) => kept.push(list),
      spoil: (list) => list.pop(),
      put: (holder, list) => void Object.assign(holder, { list }),
      all: async () => people,
      isOne: ([p]) => p === people[0],
      state: {},
      bag: new Bag(),
    };
  };
  const cases = [
    ["to a function that keeps it", "const a = [1]; keep(a); a.push(2); keep(a); return a"],
    ["to a function that changes it", "const a = [1, 2]; spoil(a); return a"],
    [
      "to one that changes it before the agent does",
      "const a = [1, 2]; spoil(a); a.push(3); keep?.(a); a.push(4); return a",
    ],
    ["to a method that keeps it", "const a = [1]; bag.add(a); a.push(2); return bag.items.at(-1).length"],
    ["to a function that stores it", "const a = [1]; put(state, a); a.push(2); return state.list.length"],
    ["along a chain of methods", "const a = [1]; bag.add(a).add(a); a.pop(); return bag.items"],
    ["into an input", ["const a = { n: 1 }; state.a = a; kept.push(a)", "a.n = 2; return state.a.n"]],
    [
      "into an input, and then changed",
      ["const a = [1]; state.a = a; a.pop()", "state.b = a; a.push(2); return state", "return [state, a]"],
    ],
    [
      "but the host's objects in it are not",
      "const some = (await all()).filter(Boolean); return [isOne(some), some.length]",
    ],
  ];
  test.each(cases)("%s", (_, reply) => faithful(reply, store));
  test.each(cases)("in the native REPL: %s", (_, reply) => faithful(reply, store, { repl: nativeRepl() }));
});

test("__history__ holds what the turns print for the new inputs", async () => {
  const replies = [
    "console.log('max %d', Math.max(...rows), { rows })\nrows.length",
    "prose here",
    "rows.x.y",
    "return __history__.map((turn) => [turn.output, turn.code, turn.error?.name])",
  ];
  const { workflow } = await faithful(replies, rows);
  expect((await workflow({ rows: [9] }))[0][0]).toBe("max 9 { rows: [ 9 ] }\n1\n");
  const { source } = await faithful(["print(rows)", "print(__history__[0].output)", "return rows"], rows);
  expect(source).not.toContain("__history__");
});

test("a schema that transformed the result must be passed again", async () => {
  const returns = z.object({ n: z.number().transform((n) => n * 10) });
  const { workflow, live, header } = await compiled("return { n: rows.length, extra: 1 }", rows(), { returns });
  expect([live.value, await workflow(rows(), { returns })]).toEqual([{ n: 30 }, { n: 30 }]);
  await expect(workflow(rows())).rejects.toThrow("Pass the run's schema");
  expect(header).toContain("schema changed the result");
  await faithful("return { n: rows.length }", rows, { returns: z.object({ n: z.number() }) });
});

describe("hooks", () => {
  test("the code that ran is the code as hooks edited it", async () => {
    const hook = { name: "edit", execEnter: ({ code }) => ({ code: code.replace("min", "max") }) };
    expect((await faithful("return Math.min(...rows)", rows, { hooks: [hook] })).live.value).toBe(3);
  });

  test.each([
    ["invokeSend", { supply: { kind: "return", value: new Map([["</script>", 1n]]) } }],
    ["invokeComplete", { replace: { kind: "return", value: 7 } }],
    ["execSend", { supply: { kind: "return", value: [7] } }],
    ["execComplete", { replace: { kind: "return", value: "seven" } }],
  ])("a result from %s holds only for the recorded inputs", async (stage, effects) => {
    const { workflow, header } = await faithful("return rows.pop()", rows, {
      hooks: [{ name: "give", [stage]: () => effects }],
    });
    expect(header).toContain("which a hook gave");
    await expect(workflow({ rows: [1] })).rejects.toThrow('one value of "rows"');
  });

  test("an error that a hook hid or made up changes nothing of what ran", async () => {
    const replace = (turn) => ({ kind: "continue", output: "", error: turn === 1 ? new Error("made up") : undefined });
    const hook = { name: "swap", execComplete: ({ turn }) => (turn < 2 ? { replace: replace(turn) } : undefined) };
    await faithful(["rows.pop(); rows.x.y; rows.pop()", "rows.push(1)", "return rows"], rows, { hooks: [hook] });
  });

  test("a variable that a hook set is refused, and an edited tool call is noted", async () => {
    const sets = { name: "sets", execEnter: () => ({ setVariables: { rows: [9] } }) };
    expect(await refusalOf("return rows", rows(), { hooks: [sets] })).toContain("`rows` set or dropped by a hook");
    for (const edit of [
      { callEnter: () => ({ argument: 2 }) },
      { callComplete: () => ({ replace: { kind: "return", value: 0 } }) },
    ]) {
      const { header } = await compiled("return send(1)", mailbox(), { hooks: [{ name: "edit", ...edit }] });
      expect(header).toContain("calls `send` itself");
    }
  });
});

test("a run that failed compiles to a workflow that fails, and says so", async () => {
  const thrown = await compiled("if (rows.length < 5) throw new RangeError('too few')\nreturn rows[4]", rows());
  await expect(thrown.workflow(rows())).rejects.toThrow(new RangeError("too few"));
  expect(await thrown.workflow({ rows: [1, 2, 3, 4, 5] })).toBe(5);
  const inputs = rows();
  const limited = await compiled(["rows.pop()", "0"], rows(), { hooks: [iterationLimit({ max: 1 })] });
  await expect(limited.workflow(inputs)).rejects.toMatchObject({ name: "IterationLimitError" });
  expect(inputs.rows).toEqual([3, 1]);
  for (const { header } of [thrown, limited]) expect(header).toContain("THE RECORDED RUN FAILED");
});
