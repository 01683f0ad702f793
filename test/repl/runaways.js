const TIME = /TimeLimitError/;
const MEMORY = /MemoryLimitError/;
const EITHER = /(Time|Memory)LimitError/;
const DEPTH = /RangeError|too deep|stack overflow/i;
const DOUBLED = "let a = [1]; for (let i = 0; i < 40; i++) a = [a, a]";

/** The inputs that the runaway programs use. */
export const runawayInputs = () => ({
  list: [],
  record: {},
  make: () => ({ n: 1 }),
  twice: (fn) => fn() + fn(),
  fail: async () => Promise.reject(new Error("down")),
  tick: async () => 0,
});

/** Code that must be stopped: its name, its text, and what the model must be told. */
export const RUNAWAYS = [
  ["a busy loop", "while (true);", TIME],
  ["a loop after an await", "await 0; while (true);", TIME],
  ["a loop in try, catch and finally", "for (;;) try { for (;;); } catch { for (;;); } finally { for (;;); }", TIME],
  ["a loop in a Promise executor", "for (;;) new Promise(() => { for (;;); }).catch(() => {})", TIME],
  [
    "a loop in an async generator",
    "async function* g() { for (;;); }\nfor (;;) try { await g().next() } catch {}",
    TIME,
  ],
  ["a loop in a timer", "setTimeout(() => { for (;;); }, 1)", TIME],
  ["a loop in a callback of the host", "for (;;) try { twice(() => { for (;;); }) } catch {}", TIME],
  ["a catastrophic regular expression", '/^(a+)+$/.test("a".repeat(60) + "b")', TIME],
  ["a loop over a slow built-in", 'const s = "ab".repeat(1e6); for (;;) s.indexOf("c")', TIME],
  ["one enormous search", '"a".repeat(4e6).indexOf("a".repeat(2e6) + "b")', TIME],
  ["one enormous walk", "Array.prototype.indexOf.call({ length: 2 ** 50 }, 1)", TIME],
  ["one enormous sort", "new Array(2 ** 32 - 1).sort()", EITHER],
  ["big integer arithmetic", "let n = 3n; for (;;) n = (n * n + 1n) % (2n ** 500000n + 1n)", TIME],
  ["endless microtasks", "const again = () => Promise.resolve().then(again); again(); 0", EITHER],
  ["microtasks that multiply", "const fork = () => { queueMicrotask(fork); queueMicrotask(fork) }; fork()", EITHER],
  ["endless awaits", "for (;;) await 0", TIME],
  ["an object bomb", "(() => { const all = []; for (;;) all.push({ n: [all.length] }) })()", EITHER],
  ["an object bomb kept in a variable", "const all = []; for (;;) all.push(new Array(1e4).fill(0))", MEMORY],
  [
    "a bomb that catches its errors",
    "const all = []; for (;;) try { all.push(new Array(1e4).fill(0)) } catch {}",
    EITHER,
  ],
  ["a string bomb", 'let s = "x"; for (;;) s = (s + s).toUpperCase()', /MemoryLimitError|too long|string length/i],
  ["a typed-array bomb", "const all = []; for (;;) all.push(new Uint8Array(1e6))", MEMORY],
  ["one huge typed array", "new Uint8Array(2e9)", MEMORY],
  [
    "a bomb that a queued job holds",
    "{ const all = []; queueMicrotask(() => all); for (;;) all.push(new Uint8Array(1e6)) }",
    MEMORY,
  ],
  [
    "a bomb that a suspended function holds",
    "{ const all = []; (async () => { await 0; all.pop() })(); for (;;) all.push(new Uint8Array(1e6)) }",
    MEMORY,
  ],
  ["unbounded recursion", "const f = () => f(); f()", DEPTH],
  ["recursion through built-ins", "const f = () => [1].map(f); f()", DEPTH],
  ["recursion through the host", "const f = () => twice(f); f()", DEPTH],
  ["recursion through a proxy", "const p = new Proxy({}, { get: () => p.x }); p.x", DEPTH],
  ["deeply nested JSON", 'JSON.parse("[".repeat(1e6))', DEPTH],
  ["deeply nested data", "let a = []; for (let i = 0; i < 5e4; i++) a = [a]; JSON.stringify(a)", DEPTH],
  ["deeply nested source", `${"(".repeat(20_000)}1${")".repeat(20_000)}`, DEPTH],
  ["deeply nested source in eval", 'eval("(".repeat(1e5) + "1" + ")".repeat(1e5))', DEPTH],
  ["a deeply nested regular expression", 'new RegExp("(?:".repeat(1e5) + ")".repeat(1e5))', DEPTH],
  ["a print flood", 'const s = "x".repeat(1e5); for (;;) print(s)', TIME],
  ["a flood of timers", "for (;;) setTimeout(() => {}, 1e6)", /timers|LimitError/],
  ["a flood of rejections", "for (;;) Promise.reject(new Error())", EITHER],
  ["endless calls of the host", "for (;;) await tick()", TIME],
  ["a hoard of host references", "const all = []; for (;;) all.push(make())", EITHER],
  ["endless failing calls", "for (;;) try { await fail() } catch {}", TIME],
  ["endless calls that nobody awaits", "for (;;) fail()", EITHER],
  ["shared parts given to a service", `${DOUBLED}; new TextEncoder().encode(a)`, /at most 100,000/],
  ["shared parts in a host object", `${DOUBLED}; record.a = a; "a".localeCompare(record.a, "en")`, /at most 100,000/],
  ["shared parts printed", "let a = [1]; for (let i = 0; i < 5; i++) a = Array(100).fill(a); for (;;) print(a)", TIME],
  ["a flood of writes to the host", 'const s = "x".repeat(1e6); for (;;) list.push(s)', EITHER],
  ["a host array made endless", "list.length = 2 ** 32 - 1", MEMORY],
  ["a getter that loops in a result", "return { get x() { for (;;); } }", TIME],
  ["a proxy that loops in a result", "return new Proxy({}, { ownKeys() { for (;;); } })", TIME],
  ["a result with no end", "const next = () => ({ get next() { return next() } }); return next()", EITHER],
  [
    "a getter that loops in an error",
    'throw Object.defineProperty(new Error(), "message", { get() { for (;;); } })',
    TIME,
  ],
  ["a thenable that never ends", "const t = { then: (resolve) => resolve(t) }; return t", EITHER],
  ["a getter that loops while printed", "print({ get x() { for (;;); } })", TIME],
];

/** What differs on V8, which finishes some of these, and must be killed in others, losing every variable. */
const ON_V8 = {
  "one enormous search": { expected: /-1|TimeLimitError/ },
  "one enormous walk": { restarts: true },
  "one enormous sort": { restarts: true },
  "a string bomb": { restarts: true },
  "deeply nested JSON": { expected: /SyntaxError/ },
  "a deeply nested regular expression": { expected: /\(\?:\(\?:|SyntaxError/ },
  "a flood of rejections": { restarts: true },
  "shared parts in a host object": { expected: EITHER },
};

/** The same for V8, with whether the REPL may have to restart. */
export const V8_RUNAWAYS = RUNAWAYS.map(([name, code, expected]) => {
  const differences = ON_V8[name] ?? {};
  return [name, code, differences.expected ?? expected, differences.restarts ?? false];
});
