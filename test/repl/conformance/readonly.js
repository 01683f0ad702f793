import { invoke, readonly, tool } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth } from "../../support/agent.js";

const REFUSAL = /TypeError: .*read-only.* Copy it first/is;

const sample = () => ({
  rows: Array.from({ length: 40 }, (_, id) => ({ id, tags: ["a"], owner: { name: `n${id}` } })),
  index: new Map([["k", { hits: 1 }]]),
  seen: new Set([1]),
});

export function readonlyData({ make, say, play, resultOf, observe }) {
  const WRITES = [
    ["data.extra = 1", "data['extra'] = 1"],
    ["data.rows[3].id = 9", "data['rows'][3]['id'] = 9"],
    ["[...data.rows][30].id = 9", "list(data['rows'])[30]['id'] = 9"],
    ["[...data.rows][30].more = 9", "list(data['rows'])[30].update(more=9)"],
    ["delete [...data.rows][30].id", "del data['rows'][30]['id']"],
    ["data.rows[30].owner.name = ''", "data['rows'][30]['owner']['name'] = ''"],
    ["data.rows[30].tags.push(1)", "data['rows'][30]['tags'].append(1)"],
    ["data.rows.sort((a, b) => b.id - a.id)", "data['rows'].sort(key=lambda row: -row['id'])"],
    ["data.rows.length = 0", "data['rows'].clear()"],
    ["data.rows.reverse()", "data['rows'].reverse()"],
    ["data.index.set('j', 1)", "data['index']['j'] = 1"],
    ["data.index.delete('k')", "del data['index']['k']"],
    ["data.index.get('k').hits++", "data['index']['k']['hits'] += 1"],
    ["data.seen.add(2)", "data['seen'].add(2)"],
    ["Object.defineProperty(data.rows[30], 'id', { value: 1 })", "data['rows'][30].pop('id')"],
    ["Object.defineProperty(data, 'x', { get() {} })", "data['rows'][0] = 1"],
    ["Object.assign(data.rows[30], { id: 1 })", "data['seen'].clear()"],
  ];

  test("a write at any depth throws a TypeError that says to copy, and the data stays as it was", async () => {
    const data = sample();
    const { seen } = await play(
      [...WRITES.map(([code]) => code), "return 0"],
      [...WRITES.map(([, code]) => code), "return 0"],
      { data: readonly(data) },
    );
    expect(WRITES.filter((_, at) => !REFUSAL.test(seen[at]))).toEqual([]);
    expect(data).toEqual(sample());
    expect([data, data.rows, data.rows[30]].some(Object.isFrozen)).toBe(false);
  });

  test("code that catches the error reads the same advice", async () => {
    const caught = await resultOf(
      "try { [...rows][30].id = 1 } catch (error) { return error.name + ': ' + error.message }",
      "try:\n    rows[30]['id'] = 1\nexcept TypeError as error:\n    return 'TypeError: ' + str(error)",
      { rows: readonly(sample().rows) },
    );
    expect(caught).toMatch(REFUSAL);
  });

  test("a copy can be changed", async () => {
    const { rows } = sample();
    const value = await resultOf(
      "const top = structuredClone([...rows].sort((a, b) => b.id - a.id)[0]); top.tags.push('b'); return top.tags",
      "import copy\ntop = copy.deepcopy(sorted(rows, key=lambda row: -row['id'])[0])\ntop['tags'].append('b')\nreturn top['tags']",
      { rows: readonly(rows) },
    );
    expect([value, rows[39].tags]).toEqual([["a", "b"], ["a"]]);
  });

  test("what comes back, as a result or an argument, is the host's own object", async () => {
    const { rows } = sample();
    const given = [];
    const value = await resultOf(
      "for (const row of rows) take(row); take({ inner: [rows[7]] }); return { all: rows, some: [rows[30].owner] }",
      "for row in rows:\n    take(row)\ntake({'inner': [rows[7]]})\nreturn {'all': rows, 'some': [rows[30]['owner']]}",
      { rows: readonly(rows), take: (row) => void given.push(row) },
    );
    expect(rows.filter((row, at) => given[at] !== row)).toEqual([]);
    expect(given[40].inner[0]).toBe(rows[7]);
    expect(value.all).toBe(rows);
    expect(value.some[0]).toBe(rows[30].owner);
  });

  test.each([
    ["a function that returns it", "same(rows[30]).id = 9", "same(rows[30])['id'] = 9"],
    ["a function that finds it", "find(30).owner.name = ''", "find(30)['owner']['name'] = ''"],
    ["an async function's selection", "(await select())[1].id = 9", "(await select())[1]['id'] = 9"],
    [
      "an object that can be changed",
      "box.row = rows[30]; box.row.id = 9",
      "box['row'] = rows[30]\nbox['row']['id'] = 9",
    ],
    ["an input that is the same data", "plain[30].id = 9", "plain[30]['id'] = 9"],
  ])("a row cannot be changed by way of %s", async (_, code, pythonCode) => {
    const { rows } = sample();
    const functions = { same: (row) => row, find: (id) => rows[id], select: async () => rows.slice(5, 9) };
    expect(await observe(code, pythonCode, { plain: rows, rows: readonly(rows), box: {}, ...functions })).toMatch(
      REFUSAL,
    );
    expect(rows).toEqual(sample().rows);
  });

  test("other inputs can still be changed, and so can the data in a later run", async () => {
    const [{ rows }, box] = [sample(), {}];
    await resultOf("box.n = rows.length; return 0", "box['n'] = len(rows)\nreturn 0", { rows: readonly(rows), box });
    await resultOf("rows[0].id = 9; return 0", "rows[0]['id'] = 9\nreturn 0", { rows });
    expect([box.n, rows[0].id]).toEqual([40, 9]);
  });

  test.each([
    ["inside another input", (view) => [{ shop: { view } }], "shop.view", "shop['view']"],
    ["in scope", (view) => [{}, { scope: { view } }], "view", "view"],
    ["from a function", (view) => [{ load: () => view }], "load()", "load()"],
    [
      "from a tool",
      (view) => [{ load: tool({ description: "Loads", run: () => view }) }],
      "(await load())",
      "(await load())",
    ],
  ])("data is read-only %s", async (_, given, path, pythonPath) => {
    const { rows } = sample();
    expect(await observe(`${path}[30].id = 9`, `${pythonPath}[30]['id'] = 9`, ...given(readonly(rows)))).toMatch(
      REFUSAL,
    );
    expect(rows[30].id).toBe(30);
  });

  test.each([
    ["whole", "rows", "rows", /change: part\./],
    ["row by row", "rows.filter(() => true)", "[row for row in rows]", /change: data in part\./],
  ])("data handed to a sub-invoke %s stays read-only there, and on its way back", async (_, part, pythonPart, note) => {
    const { rows } = sample();
    const model = byDepth(
      say(
        [`const row = await invoke({ part: ${part} }); row.id = 9`, "return [row, row === rows[30]]"],
        [`row = await invoke(part=${pythonPart})\nrow['id'] = 9`, "return [row, row == rows[30]]"],
      ),
      [say("part[30].id = 9", "part[30]['id'] = 9"), "return part[30]"],
    );
    const [row, same] = await invoke({ rows: readonly(rows) }, { model, repl: make() });
    const lastAt = (wanted) => model.requests.findLast(({ depth }) => depth === wanted).messages;
    expect([row === rows[30], same, row.id]).toEqual([true, true, 30]);
    expect(lastAt(2)[1].content).toMatch(note);
    for (const depth of [1, 2]) expect(lastAt(depth).at(-1).content).toMatch(REFUSAL);
  });

  test("rows that pass through a sub-invoke in a list reach the host as its own", async () => {
    const { rows } = sample();
    const model = byDepth(
      say("return await invoke({ part: rows.slice(5, 9), take })", "return await invoke(part=rows[5:9], take=take)"),
      "take(part); return part",
    );
    const given = [];
    const inputs = { rows: readonly(rows), take: (part) => void given.push(part[0]) };
    const part = await invoke(inputs, { model, repl: make() });
    expect([given[0] === rows[5], part[0] === rows[5]]).toEqual([true, true]);
  });

  test("hidden properties stay hidden", async () => {
    const rows = Array.from({ length: 40 }, (_, id) => ({ id, password: "hunter2" }));
    const { seen, value, model } = await play(
      ["print([...rows][30]); rows[30].password", "rows[30].id = 9", "return same(rows[30])"],
      ["print(list(rows)[30])\nrows[30]['password']", "rows[30]['id'] = 9", "return same(rows[30])"],
      { rows: readonly(rows), same: (row) => row === rows[30] && row },
      { options: { properties: ["*", "!password"] } },
    );
    expect(seen).toEqual([expect.stringContaining("PolicyError"), expect.stringMatching(REFUSAL)]);
    expect(JSON.stringify(model.requests)).not.toContain("hunter2");
    expect(value).toBe(rows[30]);
  });

  test("cycles and shared parts keep their shape", async () => {
    const shared = { n: 1 };
    const rows = Array.from({ length: 40 }, () => ({ shared }));
    for (const row of rows) Object.assign(row, { self: row, all: rows });
    const value = await resultOf(
      "return rows.every((row) => row.self === row && row.all === rows && row.shared === rows[0].shared)",
      "return all(row['self'] is row and row['all'] is rows and row['shared'] is rows[0]['shared'] for row in rows)",
      { rows: readonly(rows) },
    );
    expect(value).toBe(true);
  });

  test.skipIf(make().language === "Python")("a date refuses a change, and bytes stay as they are", async () => {
    const rows = Array.from({ length: 40 }, () => ({ at: new Date(5), bytes: Buffer.from("ab") }));
    const replies = [
      "[...rows][30].at.setTime(9)",
      "rows[30].bytes[0] = 0",
      "return [rows[30].at, new Date(rows[30].at).setTime(9)]",
    ];
    const { seen, value } = await play(replies, "", { rows: readonly(rows) });
    expect(seen[0]).toMatch(REFUSAL);
    expect([value, rows[30]]).toEqual([[new Date(5), 9], { at: new Date(5), bytes: Buffer.from("ab") }]);
  });
}
