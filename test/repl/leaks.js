import { EventEmitter } from "node:events";
import { tool } from "jaz-ts";
import { expect, test } from "vitest";
import { z } from "zod";
import { onRepl } from "../support/agent.js";

class Base {
  static make() {
    return new Base();
  }
  method() {}
}

const everyKind = () => ({
  record: { nested: { list: [1] } },
  rows: Array.from({ length: 40 }, (_, id) => ({ id })),
  map: new Map([[{}, new Set([{}])]]),
  instance: new (class Derived extends Base {})(),
  Base,
  emitter: new EventEmitter(),
  proxy: new Proxy({}, {}),
  callableProxy: new Proxy(() => {}, {}),
  sloppy: new Function("return this"),
  bound: Base.make.bind(Base),
  error: new TypeError("given", { cause: new Error("why") }),
  promise: Promise.resolve({}),
  buffer: Buffer.from("x"),
  schema: z.object({ a: z.string() }),
  effect: tool({ description: "A tool", run: () => ({}) }),
  async asyncFunction() {},
  *generator() {},
  async *asyncGenerator() {},
  careless: () => [process, globalThis, Function, Object.prototype, Array.prototype, Base.prototype],
});

/** Runs in the sandbox. Walks all that it can reach, marks it, and reports whatever acts as the host's. */
async function crawl(roots, isHosts) {
  const [seen, found] = [new Set(), []];
  const attempt = (step) => {
    try {
      return step();
    } catch (error) {
      return error;
    }
  };
  const queue = roots.map((value) => [value, "root", 0]);
  for (const [value, path, depth] of queue) {
    if (Object(value) !== value || seen.has(value)) continue;
    seen.add(value);
    if (attempt(() => isHosts(value)) === true) found.push(path);
    if (typeof value === "function" && /Function$/.test(value.name)) {
      if (attempt(() => value("return typeof process")()) === "object") found.push(`${path} compiles`);
    }
    if (depth === 4) continue;
    const keys = ["constructor", "__proto__", "prototype", "caller", "arguments", "call", "__lookupGetter__"];
    const own = attempt(() => Reflect.ownKeys(value));
    for (const key of keys.concat(Array.isArray(own) && depth < 2 ? own.slice(0, 12) : [])) {
      queue.push([attempt(() => value[key]), `${path}.${String(key)}`, depth + 1]);
    }
    queue.push([attempt(() => Object.getPrototypeOf(value)), `${path}^`, depth + 1]);
  }
  for (const value of seen) attempt(() => Object.defineProperty(value, "marked", { value: 1, configurable: true }));
  return { found, count: seen.size };
}

const kindsOfFunction = [() => {}, async () => {}, function* () {}, async function* () {}].map((fn) => fn.constructor);
const classes = [
  Object,
  Array,
  Map,
  Set,
  Promise,
  Error,
  TypeError,
  Base,
  EventEmitter,
  URL,
  Buffer,
  ...kindsOfFunction,
];
const prototypes = classes.map((type) => type.prototype);
const forbidden = new Set([process, globalThis, Object, ...kindsOfFunction, ...prototypes]);

/** What agent code must not reach, on any engine. `make` takes the options of `sandboxRepl`. */
export function leaks(make) {
  const { observe, resultOf } = onRepl(make);

  test("no path from what the agent holds reaches the host's Function, process or prototypes", async () => {
    const inputs = {
      given: everyKind(),
      isHosts: (value) => forbidden.has(value),
      back: (fn) => fn.call({}, [], () => 1),
    };
    const code = `${crawl}
    const caught = [];
    try { given.Base() } catch (error) { caught.push(error) }
    await invoke({ "no name": 1 }).catch((error) => caught.push(error));
    back(function (...args) { caught.push(this, ...args) });
    const made = [given.sloppy(), given.careless(), given.generator(), given.asyncGenerator(), await given.effect()];
    const runtime = [invoke, __history__, print, setTimeout, crypto, Intl, URL, new URL("a:b"), new Intl.Collator(), $jaz];
    return crawl([...Object.values(given), ...made, ...given.careless(), ...caught, ...runtime], isHosts)`;
    const { found, count } = await resultOf(code, inputs, { repl: make({ timeoutMs: 60_000 }) });
    expect(found).toEqual([]);
    expect(count).toBeGreaterThan(100);
    expect([...forbidden, ...classes].filter((object) => "marked" in object)).toEqual([]);
  });

  test("the crawler does find what is handed over on purpose", async () => {
    const inputs = { given: { deep: { emitter: EventEmitter } }, isHosts: (value) => value === EventEmitter };
    expect((await resultOf(`${crawl}\nreturn crawl([given], isHosts)`, inputs)).found).toEqual(["root.deep.emitter"]);
  });

  test.each([
    "record.__proto__.polluted = 1",
    "record.constructor.prototype.polluted = 1",
    'record["__proto__"] = { polluted: 1 }',
    "Object.setPrototypeOf(record, { polluted: 1 })",
    "Object.getPrototypeOf(instance).polluted = 1",
    "instance.method.polluted = 1",
    "Base.prototype.polluted = 1",
    "rows.push.polluted = 1; rows.__proto__.polluted = 1",
    'record.nested = JSON.parse(\'{ "__proto__": { "polluted": 1 } }\')',
    "emitter.on.call(Base, 'polluted', () => {})",
    "proxy.__proto__.polluted = 1",
    "URL.prototype.polluted = 1",
    "Intl.Collator.polluted = 1",
  ])("%s changes no prototype or function of the host", async (code) => {
    const inputs = everyKind();
    await observe(code, inputs);
    const { record, instance } = inputs;
    const shared = [record, record.nested, instance, instance.method, Base, [], [].push, URL.prototype, Intl.Collator];
    expect(shared.filter((object) => "polluted" in object || "_events" in object)).toEqual([]);
  });

  test("stack traces and errors name no path of the host", async () => {
    const fail = () => JSON.parse("{");
    const stacks = await resultOf(
      `const all = [new Error().stack, back(() => new Error().stack), given.stack];
     try { fail() } catch (error) { all.push(error.stack, JSON.stringify(error)) }
     await import("node:fs").catch((error) => all.push(error.stack));
     return all`,
      { fail, back: (fn) => fn(), given: new Error("made here") },
    );
    expect(stacks).toHaveLength(6);
    expect(stacks.join()).not.toContain(process.cwd());
    expect(stacks.join()).not.toContain("node:internal");
  });

  test("the host's globals are absent", async () => {
    const names =
      "process require fetch propertyNames WebAssembly global module Worker std os ask quick collect gc entries".split(
        " ",
      );
    expect(await resultOf("return names.filter((name) => name in globalThis)", { names })).toEqual([]);
  });

  test("a later invoke sees nothing of an earlier one, although engines are used again", async () => {
    const leave = `globalThis.left = 1; Array.prototype.left = 1; Intl.left = 1; console.count(); Symbol.for("left");
    JSON.parse = Object.keys = () => 1; /secret/.test("secret"); return Math.random()`;
    const look = "console.count(); return [globalThis.left, [].left, Intl.left, __history__[0].output, Math.random()]";
    const first = await resultOf(leave);
    const [global, array, intl, counted, random] = await resultOf(look);
    expect([global, array, intl, counted]).toEqual([undefined, undefined, undefined, "default: 1\n"]);
    expect(random).not.toBe(first);
  });

  test("changed built-ins in the sandbox cannot reach past what was handed in", async () => {
    const secret = { key: "hunter2" };
    await resultOf("return secret.key", { secret });
    const forge = `const all = [];
    for (let id = 0; id < 20; id++) {
      Array.prototype.toJSON = function () { return this[0] === "ref" ? ["ref", id] : this };
      try { all.push(echo(mine, {})) } catch {}
      delete Array.prototype.toJSON;
    }
    return all`;
    const got = await resultOf(forge, { mine: {}, echo: (value) => value });
    expect(got.length).toBeGreaterThan(0);
    expect(got).not.toContain(secret);
  });
}
