import { setTimeout as sleep } from "node:timers/promises";
import { image } from "jaz-ts";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { DivergenceError, readTrace } from "jaz-ts/trace";
import { describe, expect, test } from "vitest";
import {
  byDepth,
  byTurn,
  cutBefore,
  echoTool,
  failureOf,
  never,
  recorded,
  replayed,
  resumed,
  textOf,
} from "../trace/support.js";

/** Data that no prompt shows. */
const hidden = (value) => ({ read: () => value });

async function divergenceOf(run) {
  const error = await failureOf(run);
  expect(error).toBeInstanceOf(DivergenceError);
  return error.message;
}

describe("by default, a run diverges", () => {
  test("when it asks about Japan where the record asked about France, and shows the difference", async () => {
    const { path } = await recorded("return 'Paris'", { task: "Name the capital of France" });
    const model = byTurn("return 'Tokyo'");
    const message = await divergenceOf(replayed(path, { task: "Name the capital of Japan" }, { model }));
    expect(message).toMatch(/recorded: .*capital of France.*\n {2}now: .*capital of Japan/);
    expect(model.requests).toEqual([]);
  });

  test("when a key is resumed with other inputs, and the journal stays as it is", async () => {
    const { path } = await recorded(["print(n)", "return n"], { n: 1 }, { key: "job" });
    const cut = cutBefore(path, "query", 1);
    const before = textOf(cut);
    const message = await divergenceOf(resumed(cut, { n: 2 }, { key: "job", model: byTurn() }));
    expect([message, textOf(cut)]).toEqual([expect.stringContaining('turn 0 of the run "job", the prompt'), before]);
  });

  test("when an observation changes, before the next reply runs", async () => {
    const { echo, calls } = echoTool();
    const { path } = await recorded(["print(read())", "return echo(1)"], { echo, ...hidden("red") });
    const message = await divergenceOf(replayed(path, { echo, ...hidden("\x1b[2J") }, { tools: "live" }));
    expect([calls.length, message.includes("\x1b")]).toEqual([1, false]);
    expect(message).toMatch(/recorded: .*red/);
  });

  test("when a finished turn calls a tool with another argument, whatever the agent catches", async () => {
    const { echo, calls } = echoTool();
    const { path } = await recorded("return echo(read()).catch(() => 0)", { echo, ...hidden(5) });
    expect(await divergenceOf(replayed(path, { echo, ...hidden(6) }))).toMatch(/echo\(5\).*\n.*echo\(6\)/);
    expect(calls).toHaveLength(1);
  });

  test("when a child has another prompt", async () => {
    const model = byDepth("return invoke({ city: read() })", "return city");
    const { path } = await recorded(model, hidden("Paris"));
    expect(await divergenceOf(replayed(path, hidden("Tokyo"), { model }))).toMatch(/child .* not recorded.*Tokyo/s);
    expect(model.requests).toHaveLength(2);
  });

  test("when it ends sooner or later than its record", async () => {
    const replies = ["if (read()) return 1", "return 2"];
    const [soon, late] = [await recorded(replies, hidden(true)), await recorded(replies, hidden(false))];
    expect(await divergenceOf(replayed(soon.path, hidden(false)))).toMatch(/asked again/);
    expect(await divergenceOf(replayed(late.path, hidden(true)))).toMatch(/not reached/);
  });

  test("when a hook edits the transcript in another way", async () => {
    const adding = (content) => [
      { name: "add", queryEnter: ({ transcript }) => ({ transcript: [...transcript, { role: "user", content }] }) },
    ];
    const { path } = await recorded("return 1", {}, { hooks: adding("Be brief") });
    expect(await replayed(path, {}, { hooks: adding("Be brief") })).toBe(1);
    expect(await divergenceOf(replayed(path, {}, { hooks: adding("Be long") }))).toMatch(/Be brief.*Be long/s);
  });

  test("when only a picture has changed", async () => {
    const picture = (end) => ({ picture: image(Buffer.from(`GIF89a${end}`)) });
    const { path } = await recorded(scripted(["return 'cat'"], { vision: true }), picture("a"));
    expect(await replayed(path, picture("a"))).toBe("cat");
    expect(await divergenceOf(replayed(path, picture("b")))).toMatch(/recorded: .*\[image /);
  });

  test("when only a picture has changed, under a key or in a child", async () => {
    const [picture, seeing] = [(end) => image(Buffer.from(`GIF89a${end}`)), { vision: true }];
    const keyed = await recorded(scripted(["return 'cat'"], seeing), { all: [picture("a")] }, { key: "k" });
    expect(await divergenceOf(resumed(keyed.path, { all: [picture("b")] }, { key: "k" }))).toMatch(/\[image /);
    const camera = (end) => ({ shoot: () => picture(end) });
    const { path } = await recorded(scripted(["return invoke({ shot: shoot() })", "return 1"], seeing), camera("a"));
    expect(await divergenceOf(replayed(path, camera("b")))).toMatch(/\[image /);
  });

  class Order {
    constructor(fields) {
      Object.assign(this, fields);
    }
  }

  test.each([
    ["an instance", (id) => new Order({ id })],
    ["an instance that keeps its data inside", (id) => ({ order: new Order({ row: { id } }) })],
    ["a URL", (id) => new URL(`file:///${id}`)],
    ["a regular expression", (id) => new RegExp(id)],
    ["a buffer", (id) => new TextEncoder().encode(id).buffer],
    ["an error", (id) => new Error(id)],
  ])("when a tool is given %s with other contents, and does not take one call for another", async (_, make) => {
    const { echo, calls } = echoTool({ run: () => calls.push("refund") });
    const inputs = (...ids) => ({ refund: echo, list: () => ids.map(make) });
    const { path } = await recorded("for (const one of list()) await refund(one); return 1", inputs("a", "b"));
    expect(await replayed(path, inputs("a", "b"))).toBe(1);
    expect(await divergenceOf(resumed(path, inputs("c", "a")))).toMatch(/refund\(/);
    expect(calls).toHaveLength(2);
  });

  test("when a tool is given an instance of the agent's own class with other contents", async () => {
    const { echo } = echoTool({ run: ({ id }) => id });
    const code = "class Order { constructor(id) { this.id = id } }; return echo(new Order(next()))";
    const inputs = (id) => ({ echo, next: () => id });
    const { path } = await recorded(code, inputs("a"));
    expect(await replayed(path, inputs("a"))).toBe("a");
    expect(await divergenceOf(replayed(path, inputs("b")))).toMatch(/is called with other data/);
  });

  test("but not when an argument holds a connection that has changed", async () => {
    const { echo } = echoTool({ run: () => 1 });
    const inputs = (port) => ({ echo, load: () => new Order({ id: 7, connection: new Order({ port }) }) });
    const { path } = await recorded("return echo(load())", inputs(1));
    expect(await replayed(path, inputs(2))).toBe(1);
  });

  test.each([
    ["prints something else", ["print(read())", "return 1"]],
    ["ends sooner", ["if (!read()) return 0", "return 1"]],
    ["ends later", ["if (read()) return 1"]],
    ["gets something else from a child", ["print(await invoke({ read }))", "return 1"]],
  ])("when it %s, and can then still be resumed", async (_, replies) => {
    const { path } = await recorded(byDepth(replies, "return read()"), hidden(true));
    const before = textOf(path);
    await divergenceOf(resumed(path, hidden(false)));
    expect([textOf(path), await resumed(path, hidden(true))]).toEqual([before, 1]);
  });

  test("but not when only data that nothing shows has changed", async () => {
    const { path } = await recorded("return read()", hidden(1));
    expect(await replayed(path, hidden(2))).toBe(2);
  });
});

describe.concurrent("a replay that cannot go on does not hang", () => {
  test("when it needs one child more", async () => {
    const model = byDepth("return Promise.all(read().map((n) => invoke({ n })))", "return n");
    const { path } = await recorded(model, hidden([1]));
    expect(await divergenceOf(replayed(path, hidden([1, 2])))).toMatch(/child .* not recorded/);
  });

  test("when it needs a child that the record left behind", async () => {
    const parent = "const slow = invoke({ n: 0 }); await invoke({ n: 1 }); return read() ? slow : 1";
    const model = scripted(({ depth, messages }) =>
      depth === 1 ? parent : /\b0\b/.test(messages[1].content) ? never() : "return n",
    );
    const { path } = await recorded(model, hidden(false));
    expect(await divergenceOf(replayed(path, hidden(true)))).toMatch(/waits for a reply|not recorded/);
  });

  test("when what settled first never settles", async () => {
    const code = "return Promise.race([run('a'), run('b')])";
    const racers = (winner) => ({ run: (name) => (name === winner ? Promise.resolve(name) : never()) });
    const { path } = await recorded(code, racers("a"));
    expect(await divergenceOf(replayed(path, racers("b")))).toMatch(/recorded order.*"a.*"b/s);
  });

  test("when things must settle in another order that changes nothing", async () => {
    const code = "const [a, b] = [run('a'), run('b')]; await b; done(); return a";
    const plain = (a) => ({ run: (name) => (name === "a" ? a.promise : sleep(20)), done: a.resolve ?? (() => {}) });
    const { path } = await recorded(code, plain({ promise: Promise.resolve(7) }));
    const late = {};
    late.promise = new Promise((resolve) => Object.assign(late, { resolve: () => resolve(7) }));
    const inputs = plain(late);
    expect(await replayed(path, inputs)).toBe(7);
  });

  test("when a turn that was cut off would charge again with another argument", async () => {
    const { echo: charge, calls } = echoTool();
    const options = { repl: nativeRepl(), key: "order" };
    const { path } = await recorded("await charge(read()); return 1", { charge, ...hidden(5) }, options);
    const run = resumed(cutBefore(path, "finish"), { charge, ...hidden(6) }, options);
    expect(await divergenceOf(run)).toMatch(/charge\(5\).*charge\(6\)/s);
    expect(calls).toHaveLength(1);
  });
});

describe('with "live"', () => {
  test("the model is asked from the first difference on", async () => {
    const { path } = await recorded(["print(read())", "return 'old'"], hidden(1));
    const model = scripted(["return 'new'"]);
    expect(await replayed(path, hidden(2), { model, onDivergence: "live" })).toBe("new");
    expect(model.requests.map(({ turn }) => turn)).toEqual([1]);
  });

  test.each([
    ["prompt", { n: 2, ...hidden("a") }, 2],
    ["call", { n: 1, ...hidden("b") }, 1],
  ])("a journal goes on from a changed %s, and keeps what the old turns cost", async (_, changed, asked) => {
    const { echo, calls } = echoTool();
    const replies = ["await echo('same'); print(n, await echo(read()))", "return __history__[0].output"];
    const { path } = await recorded(replies, { echo, n: 1, ...hidden("a") }, { key: "job" });
    const model = byTurn(...replies);
    const value = await resumed(path, { echo, ...changed }, { key: "job", model, onDivergence: "live" });
    expect([value, model.requests.length, calls.length]).toEqual([
      `${changed.n} ${changed.read()}\n`,
      asked,
      2 + asked,
    ]);
    expect(await replayed(path, { echo, ...changed }, { key: "job" })).toBe(value);
    const { roots, usage } = await readTrace(path);
    expect([roots.length, roots[0].turns.length, usage.calls]).toEqual([1, 2, 2 + asked]);
  });

  test.each([true, false])("a run that now ends at another turn (sooner: %s) becomes the record", async (sooner) => {
    const replies = ["if (read()) return 1", "return 2"];
    const { path } = await recorded(replies, hidden(!sooner));
    const value = await resumed(path, hidden(sooner), { model: byTurn(...replies), onDivergence: "live" });
    expect([value, await replayed(path, hidden(sooner))]).toEqual(sooner ? [1, 1] : [2, 2]);
  });

  test("a child that differs goes live alone, and its siblings are still replayed", async () => {
    const inputs = (last) => ({ sources: [1, last].map((value) => hidden(value)) });
    const parent = ["print(await Promise.all(sources.map(({ read }, n) => invoke({ read, n }))))", "return 0"];
    const replies = [parent, ["print(read())", "return read()"]];
    const { path } = await recorded(byDepth(...replies), inputs(2));
    const model = byDepth(...replies);
    await resumed(path, inputs(3), { model, onDivergence: "live" });
    expect(model.requests.map(({ depth, turn }) => `${depth}/${turn}`)).toEqual(["2/1", "1/1"]);
    expect(await replayed(path, inputs(3))).toBe(0);
  });
});

test('with "ignore", a run whose prompts have all changed gets its replies and tool results', async () => {
  const { echo, calls } = echoTool();
  const parent = "return Promise.all(names.map((name) => invoke({ name, echo, note })))";
  const model = scripted(({ depth, messages }) =>
    depth === 1 ? parent : `return echo("${/ann|bob/.exec(messages[1].content)}")`,
  );
  const { path } = await recorded(model, { names: ["ann", "bob"], echo, note: 1 });
  const value = await replayed(path, { names: ["bob", "ann"], echo, note: 2 }, { onDivergence: "ignore" });
  expect([value, calls.length]).toEqual([["bob", "ann"], 2]);
});

test("under resume, a run that matches nothing is new", async () => {
  const { path } = await recorded("return n", { n: 1 });
  expect(await resumed(path, { n: 2 }, { model: byTurn("return n") })).toBe(2);
  expect((await readTrace(path)).roots).toHaveLength(2);
  expect((await failureOf(resumed(path, { n: 3 }))).name).toBe("UsageError");
});
