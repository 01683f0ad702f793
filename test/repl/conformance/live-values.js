import { invoke, tool } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth } from "../../support/agent.js";

export function liveValues({ make, say, play, resultOf }) {
  test("data that was stored and is then changed, in that turn or a later one, changes for the host", async () => {
    const state = { lists: new Map() };
    const { seen } = await play(
      [
        "let l; state.lists.set('k', l = []); l.push(1); const todo = []; state.todo = todo; todo.push({ n: 1 })",
        "todo[0].n++; todo.push('b'); l.unshift(0)",
        "todo.pop(); todo.push('c'); return 0",
      ],
      [
        "l = state['lists']['k'] = []\nl.append(1)\ntodo = []\nstate['todo'] = todo\ntodo.append({'n': 1})",
        "todo[0]['n'] += 1\ntodo.append('b')\nl.insert(0, 0)",
        "todo.pop()\ntodo.append('c')\nreturn 0",
      ],
      { state },
    );
    expect(state).toEqual({ lists: new Map([["k", [0, 1]]]), todo: [{ n: 2 }, "c"] });
    expect(seen.join()).not.toContain("Error");
  });

  test("a function, a getter and code that runs during an await find the stored data as it is now", async () => {
    const state = {};
    const view = {
      get size() {
        return state.log.length;
      },
    };
    const untilThree = () =>
      expect
        .poll(() => state.log.length, { interval: 1 })
        .toBe(3)
        .then(() => true);
    const value = await resultOf(
      `const log = []; state.log = log; log.push(1); const a = count(); log.push(2); const b = view.size;
       const waiting = untilThree(); log.push(3); return [a, b, await waiting]`,
      "log = []\nstate['log'] = log\nlog.append(1)\na = count()\nlog.append(2)\nb = view['size']\n" +
        "waiting = untilThree()\nlog.append(3)\nreturn [a, b, await waiting]",
      { state, view, untilThree, count: () => state.log.length },
    );
    expect(value).toEqual([1, 2, true]);
  });

  test("what the host changes in stored data shows in the agent's own variable", async () => {
    const state = {};
    const hooks = [{ name: "between", execEnter: ({ turn }) => void (turn === 1 && state.order.items.push("tea")) }];
    const value = await resultOf(
      ["const order = { items: [] }; state.order = order; ship(); const was = order.status", "return [was, order]"],
      ["order = {'items': []}\nstate['order'] = order\nship()\nwas = order['status']", "return [was, order]"],
      { state, ship: () => void Object.assign(state.order, { status: "sent" }) },
      { hooks },
    );
    expect(value).toEqual(["sent", { items: ["tea"], status: "sent" }]);
    expect(value[1]).toBe(state.order);
  });

  test("a stored object keeps its identity", async () => {
    const inputs = { rows: [], state: {} };
    const value = await resultOf(
      "const o = {}; rows.push(o); state.o = o; return [rows.includes(o), rows[0] === o, state.o === rows[0]]",
      "o = {}\nrows.append(o)\nstate['o'] = o\nreturn [o in rows, rows[0] is o, state['o'] is rows[0]]",
      inputs,
    );
    expect(value).toEqual([true, true, true]);
    expect(inputs.state.o).toBe(inputs.rows[0]);
  });

  test("a function that fills or sorts the agent's data changes it, also if it is async or throws", async () => {
    const value = await resultOf(
      `const row = { n: 2 }, list = [row]; fill(list); await fillLater(row); try { fail(list) } catch {}
       return [list, list[1] === row]`,
      "row = {'n': 2}\nrows = [row]\nfill(rows)\nawait fillLater(row)\ntry:\n  fail(rows)\nexcept Exception:\n  pass\n" +
        "return [rows, rows[1] is row]",
      {
        fill: (list) => void list.unshift({ n: 1 }),
        fillLater: async (row) => void Object.assign(row, { late: await true }),
        fail(list) {
          list.push("partial");
          throw new Error("no");
        },
      },
    );
    expect(value).toEqual([[{ n: 1 }, { n: 2, late: true }, "partial"], true]);
  });

  test("a row that a function or a sub-invoke hands back is the agent's own, and a child's changes reach it", async () => {
    const model = byDepth(
      say(
        `const rows = [{ n: 1 }, { n: 2 }]; const same = last(rows) === rows[1]; const mine = [{ n: 3 }];
         const picks = await Promise.all([invoke({ mine }), invoke({ mine })]);
         return [same, picks.map((pick) => pick === mine[0]), mine]`,
        "import asyncio\nrows = [{'n': 1}, {'n': 2}]\nsame = last(rows) is rows[1]\nmine = [{'n': 3}]\n" +
          "picks = await asyncio.gather(invoke(mine=mine), invoke(mine=mine))\n" +
          "return [same, [pick is mine[0] for pick in picks], mine]",
      ),
      say("mine[0].seen = true; return mine[0]", "mine[0]['seen'] = True\nreturn mine[0]"),
    );
    const value = await invoke({ last: (rows) => rows.at(-1) }, { model, repl: make() });
    expect(value).toEqual([true, [true, true], [{ n: 3, seen: true }]]);
  });

  test.each([0, 5000])("what a method keeps in its object is shared, beside %i other items", async (length) => {
    class Shop {
      lines = Array.from({ length }, (_, id) => ({ id }));
      byId = Object.fromEntries(this.lines.map((line) => [line.id, line]));
      cache = new Map(this.lines.map((line) => [line.id, { value: line }]));
      add = (line) => void this.lines.push(line);
      set = (key, value) => void this.cache.set(key, { value });
      async put(order) {
        this.byId[await order.id] = order;
      }
      quantity = () => this.lines.at(-1).qty;
    }
    const shop = new Shop();
    const value = await resultOf(
      [
        "const line = { qty: 1 }, tags = [], order = { id: 'a' }; shop.add(line); shop.set('k', tags); await shop.put(order)",
        "line.qty = 3; tags.push('new'); order.paid = true; return shop.quantity()",
      ],
      [
        "line, tags, order = {'qty': 1}, [], {'id': 'a'}\nshop.add(line)\nshop.set('k', tags)\nawait shop.put(order)",
        "line['qty'] = 3\ntags.append('new')\norder['paid'] = True\nreturn shop.quantity()",
      ],
      { shop },
    );
    expect([value, shop.cache.get("k").value, shop.byId.a]).toEqual([3, ["new"], { id: "a", paid: true }]);
  });

  test.each([2, 2000])("a row of %i that a function picks by a callback is the agent's own", async (length) => {
    const value = await resultOf(
      "const rows = Array.from({ length }, (_, n) => ({ n })); pick(rows, (row) => row.n === 1)[0].hit = true; return rows[1]",
      "rows = [{'n': n} for n in range(length)]\npick(rows, lambda row: row['n'] == 1)[0]['hit'] = True\nreturn rows[1]",
      { length, pick: (rows, test) => rows.filter((row) => test(row)) },
    );
    expect(value).toEqual({ n: 1, hit: true });
  });

  test("concurrent sub-invokes and the agent itself each add to one list, and nothing is lost", async () => {
    const model = byDepth(
      say(
        `const out = []; const all = Promise.all(["a", "b"].map((name) => invoke({ name, out })));
         out.push("own"); await all; return out.sort()`,
        "import asyncio\nout = []\ncalls = [invoke(name=name, out=out) for name in 'ab']\nout.append('own')\n" +
          "await asyncio.gather(*calls)\nreturn sorted(out)",
      ),
      say("out.push(name); return 0", "out.append(name)\nreturn 0"),
    );
    expect(await invoke({}, { model, repl: make() })).toEqual(["a", "b", "own"]);
  });

  test("concurrent calls that count up one field give the right count or an error", async () => {
    const { value, seen } = await play(
      ["const o = { n: 0 }; await Promise.all([bump(o), bump(o)]); return o.n", "return 'told'"],
      ["import asyncio\no = {'n': 0}\nawait asyncio.gather(bump(o), bump(o))\nreturn o['n']", "return 'told'"],
      { bump: async (o) => void o.n++ },
    );
    expect(value === 2 || /changed the same data at the same time/.test(seen[0])).toBe(true);
  });

  test("a stored queue keeps what the agent adds while a function is about to take from it", async () => {
    const state = {};
    await resultOf(
      "state.queue = [1, 2]; const taking = take(); state.queue.push(3); await taking; return 0",
      "state['queue'] = [1, 2]\ntaking = take()\nstate['queue'].append(3)\nawait taking\nreturn 0",
      { state, take: () => Promise.resolve().then(() => state.queue.shift()) },
    );
    expect(state.queue).toEqual([2, 3]);
  });

  test("changes to an argument that cannot reach the agent's data are never passed over in silence", async () => {
    const kept = [];
    const { value, seen } = await play(
      ["const a = []; await fill(a)", "const b = []; keep(b); fillKept()", "return [a.length, b.length]"],
      ["a = []\nawait fill(a)", "b = []\nkeep(b)\nfillKept()", "return [len(a), len(b)]"],
      {
        fill: tool({ description: "Fills a list", run: (list) => void list.push(1) }),
        keep: (list) => void kept.push(list),
        fillKept: () => void kept[0].push(1),
      },
    );
    const outcomes = [value[0] === 1 || /tools get a copy/.test(seen[0]), value[1] === 1 || /had a copy/.test(seen[1])];
    expect(outcomes).toEqual([true, true]);
  });

  test("a change to stored data that the host has frozen is an error, and is undone", async () => {
    const state = {};
    const { value, seen } = await play(
      ["const o = { n: 1 }; state.o = o; freeze(); o.n = 2; return 'lost'", "return o.n"],
      ["o = {'n': 1}\nstate['o'] = o\nfreeze()\no['n'] = 2\nreturn 'lost'", "return o['n']"],
      { state, freeze: () => void Object.freeze(state.o) },
    );
    expect([value, state.o.n]).toEqual([1, 1]);
    expect(seen[0]).toMatch(/TypeError/);
  });

  test("a function that the agent returned goes on changing what it stored", async () => {
    const state = {};
    const add = await resultOf(
      "const log = []; state.log = log; return (item) => log.push(item)",
      "log = []\nstate['log'] = log\ndef add(item):\n  log.append(item)\n  return len(log)\nreturn add",
      { state },
    );
    add("a");
    state.log.push("b");
    expect([add("c"), state.log]).toEqual([3, ["a", "b", "c"]]);
  });

  test("changes that were made before the time limit stand", async () => {
    const state = {};
    const { seen } = await play(
      ["const log = []; state.log = log; log.push(1); for (;;);", "return 0"],
      ["log = []\nstate['log'] = log\nlog.append(1)\nwhile True: pass", "return 0"],
      { state },
      { options: { timeoutMs: 200 } },
    );
    expect(seen[0]).toContain("TimeLimitError");
    expect(state.log).toEqual([1]);
  });
}
