import { invoke, readonly, tool } from "jaz-ts";
import { expect, test } from "vitest";
import { byDepth, onRepl, patient } from "../support/agent.js";
import { inReplAndNode } from "./live-programs.js";

const dated = (length) => Array.from({ length }, (_, id) => ({ id, at: new Date(id * 1000) }));

/** What a sandbox does with the values that it holds as real objects of its own. `seeds` are for random programs. */
export function replicas(make, seeds) {
  const { play, resultOf } = onRepl(make);

  test.each(seeds)("a random program over shared data does what it does in Node (seed %i)", async (seed) => {
    const [actual, expected] = await inReplAndNode(seed, make());
    expect(actual).toEqual(expected);
  });

  test("a setter on a row's date changes the host's own date, and a date keeps its identity", async () => {
    const rows = dated(100);
    const dates = rows.map(({ at }) => at);
    const value = await resultOf(
      `for (const row of rows) row.at.setUTCFullYear(2030);
       const held = rows[1].at; postpone();
       return [rows[0].at === rows[0].at, held.getTime(), byDate.get(rows[2].at), rows[3].at]`,
      { rows, byDate: new Map([[dates[2], "found"]]), postpone: () => void dates[1].setTime(5) },
    );
    expect(value.slice(0, 3)).toEqual([true, 5, "found"]);
    expect(value[3]).toBe(dates[3]);
    expect(dates.filter((date) => date.getUTCFullYear() === 2030)).toHaveLength(99);
  });

  test("writes to a typed array land in the host's own, by index, by method and through another view", async () => {
    const pool = new Uint8Array(64).fill(7);
    const image = { pixels: pool.subarray(3, 43), gains: new Float32Array(3) };
    const value = await resultOf(
      `image.pixels[0] = 1; image.pixels[39] = 2; image.pixels.subarray(10, 12).fill(3);
       new DataView(image.pixels.buffer).setUint8(20, 4); image.gains.set([0.5], 2);
       const own = new Uint8Array(2); fill(own); fill(image.gains.subarray(0, 1));
       return [image.pixels === image.pixels, image.pixels.buffer.byteLength, [...own]]`,
      { image, fill: (bytes) => void bytes.fill(9) },
    );
    expect(value).toEqual([true, 40, [9, 9]]);
    const changed = [...pool].flatMap((byte, at) => (byte === 7 ? [] : `${at}:${byte}`));
    expect(changed).toEqual(["3:1", "13:3", "14:3", "23:4", "42:2"]);
    expect([...image.gains]).toEqual([9, 0, 0.5]);
  });

  test("the agent's object works as a key of the host's map, and is in the host's set once", async () => {
    const inputs = { map: new Map(), set: new Set() };
    const code = "const key = {}; map.set(key, 5); set.add(key); set.add(key); return [map.get(key), map.has({})]";
    expect(await resultOf(code, inputs)).toEqual([5, false]);
    expect(inputs.set.size).toBe(1);
    expect(inputs.map.get([...inputs.set][0])).toBe(5);
  });

  test("a loop over the matches of the host's global pattern ends", async () => {
    const code = "let n = 0; while (rules.word.exec('a b c')) n++; return n";
    expect(await resultOf(code, { rules: { word: /\w/g } })).toBe(3);
    expect(await resultOf(code, { rules: readonly({ word: /\w/g }) })).toBe(3);
  });

  test("a change to the host's error reaches whoever gets that error next", async () => {
    const error = Object.assign(new Error("timed out"), { status: 504 });
    const fail = () => Promise.reject(error);
    await resultOf("try { await fail() } catch (e) { e.message += ' twice'; e.retried = true; return e }", { fail });
    expect({ ...error, message: error.message }).toEqual({ status: 504, retried: true, message: "timed out twice" });
  });

  test("a write to read-only bytes is an error, and read-only dates can be looked up", async () => {
    const at = new Date(0);
    const data = { bytes: new Uint8Array(2), byDate: new Map([[at, "found"]]) };
    const { value, seen } = await play(
      ["data.bytes[0] = 1; return 'lost'", "return [data.bytes[0], data.byDate.get([...data.byDate.keys()][0])]"],
      { data: readonly(data) },
    );
    expect(seen[0]).toMatch(/TypeError: This data is read-only/);
    expect([value, data.bytes[0]]).toEqual([[0, "found"], 0]);
  });

  test("a hidden property that the host adds to stored data can be neither read nor overwritten", async () => {
    const state = {};
    const { value, seen } = await play(
      ["const user = {}; state.user = user; log(); print(user)", "user.token = 'forged'", "return Object.keys(user)"],
      { state, log: () => void Object.assign(state.user, { token: "s3cret", name: "Ada" }) },
      { repl: make({ properties: ["*", "!token"] }) },
    );
    expect(seen[0]).toContain("{ name: 'Ada' }");
    expect(seen[1]).toContain("PolicyError");
    expect([state.user.token, value]).toEqual(["s3cret", ["name"]]);
  });

  test("the agent cannot change an argument under a function that is still running", async () => {
    let seen;
    async function pay(order) {
      await new Promise((resolve) => Object.assign(pay, { resolve }));
      seen = order.amount;
    }
    const code =
      "const order = { amount: 5 }; const paid = pay(order); order.amount = 5000; go(); await paid; return order";
    expect(await resultOf(code, { pay, go: () => pay.resolve() })).toEqual({ amount: 5000 });
    expect(seen).toBe(5);
  });

  test("the agent cannot change what a method has checked and keeps out of its reach", async () => {
    class Bank {
      #orders = [];
      ledger = [];
      submit(order, entry) {
        this.#orders.push(order);
        this.ledger.push(entry);
      }
      amounts = () => [this.#orders[0].amount, this.ledger[0].amount];
    }
    const code =
      "const a = { amount: 5 }, b = { ...a }; bank.submit(a, b); a.amount = b.amount = 5000; return bank.amounts()";
    expect(await resultOf(code, { bank: new Bank() }, { repl: make({ properties: ["*", "!ledger"] }) })).toEqual([
      5, 5,
    ]);
  });

  test("data that a function only showed to a callback is still a copy for a tool", async () => {
    const put = tool({ description: "Saves a row", run: (row) => void Object.assign(row, { id: 99 }) });
    const code = "const rows = [{ id: 1 }]; each(rows, () => {}); await put(rows[0]); return rows[0].id";
    expect(await resultOf(code, { put, each: (rows, visit) => void rows.map(visit) })).toBe(1);
  });

  test("the fields of the agent's own instance take the host's changes", async () => {
    const code = `class Report { lines = []; count() { return this.lines.length } }
      const report = new Report(); addLine(report); return [report, report.lines.length]`;
    const [report, count] = await resultOf(code, { addLine: ({ lines }) => void lines.push("a") });
    report.lines.push("b");
    expect([count, report.count(), Object.is(report.lines, report.lines)]).toEqual([1, 2, true]);
  });

  test("a child's change to what its parent's function returned reaches the parent", async () => {
    const model = byDepth(
      "const rows = [{}, {}]; await invoke({ first: () => rows[0], last: async () => rows[1] }); return rows",
      "first().label = 'a'; (await last()).label = 'b'; return 0",
    );
    expect(await invoke({}, { model, repl: make() })).toEqual([{ label: "a" }, { label: "b" }]);
  });

  test("a stored object keeps its getter, however many are stored", async () => {
    const code = `for (let n = 0; n < 300; n++) { out.push({ qty: 1, get total() { return this.qty * 2 } }); log() }
      for (const line of out) line.qty = 5;
      return out.reduce((sum, line) => sum + line.total, 0)`;
    expect(await resultOf(patient(code), { out: [], log() {} })).toBe(3000);
  });

  test.each([
    ["Object.freeze(row)", "Do that to a copy"],
    ["Object.setPrototypeOf(row, null)", "Do that to a copy"],
    ["Object.defineProperty(row, 'n', { get: () => 1 })", "Do that to a copy"],
    ["Object.defineProperty(row, 'n', { value: 1 })", "Do that to a copy"],
    ["Number(Object.assign(Object.create(Object.getPrototypeOf(row.price)), row.price))", "Use the original Money"],
  ])("%s cannot be done, and says what to write", async (code, advice) => {
    class Money {
      cents = 5;
    }
    const row = { price: new Money() };
    const { value, seen } = await play([code, "return String(row.price)"], { row });
    expect([seen[0], Object.keys(row), value]).toEqual([expect.stringContaining(advice), ["price"], "[object Object]"]);
  });

  test("a getter that throws in stored data fails one call, and not every later one", async () => {
    const code =
      "let ok = true; state.o = { get n() { if (!ok) throw new Error('broken'); return 1 } }; ok = false; f()";
    const { value, seen } = await play([code, "return f()"], { state: {}, f: () => "called" });
    expect([value, seen[0]]).toEqual(["called", expect.stringContaining("broken")]);
  });

  test("a sparse array is compared by its elements, whatever its length", async () => {
    const state = {};
    await resultOf("const seen = []; state.seen = seen; seen[2e7] = true; f(); seen[5] = 1; return 0", {
      state,
      f() {},
    });
    expect(Object.keys(state.seen)).toEqual(["5", "20000000"]);
  });

  test("a turn that fills its memory leaves stored data the same on both sides", async () => {
    const state = {};
    const { value, seen } = await play(
      [
        "const log = []; state.log = log; const due = when.due",
        "log.push(1); add(); globalThis.hoard = []; for (;;) hoard.push(new Array(1e4).fill(0))",
        "return globalThis.log ? [[...log], due.getTime()] : [[...state.log], when.due.getTime()]",
      ],
      ((when) => ({ state, when, add: () => void [state.log.push(2), when.due.setTime(9)] }))({ due: new Date(0) }),
      { repl: make({ memoryMb: 16 }) },
    );
    expect(value).toEqual([[1, 2], 9]);
    expect(/put back|restart/.test(seen[1])).toBe(/since your last call or await may be lost/.test(seen[1]));
  });
}

/** The same at sizes that take seconds. */
export function manyReplicas(make) {
  const { play, resultOf } = onRepl(make);

  test.each(["out.push(row)", "out[id] = row"])(
    "rows that are stored and dropped do not fill the memory: %s",
    async (store) => {
      const out = [];
      const code = `for (let id = 0; id < 700; id++) { const row = { note: String(id).padEnd(2e4) }; ${store}; row.done = true }`;
      await resultOf(patient(`${code} return 0`), { out }, { repl: make({ memoryMb: 14 }) });
      expect(out.filter(({ done }) => done)).toHaveLength(700);
    },
  );

  test("bytes that a method keeps and the agent drops do not fill the memory", async () => {
    const api = { send: (body) => void Object.assign(api, { body }) };
    const code = "for (let n = 1; n <= 150; n++) api.send(new Uint8Array(2e5).fill(n)); return api.body[0]";
    expect(await resultOf(patient(code), { api }, { repl: make({ memoryMb: 24 }) })).toBe(150);
  });

  test("rows that a function sorted by a callback can then be changed, with no error", async () => {
    const code = `const rows = Array.from({ length: 400 }, (_, id) => ({ id, n: (id * 37) % 400 }));
      sorted(rows, (a, b) => a.n - b.n).forEach((row, rank) => { row.rank = rank }); return rows[1].rank`;
    expect(await resultOf(patient(code), { sorted: (rows, order) => rows.toSorted(order) })).toBe(37);
  });

  test("a long loop that stores a row, calls and then changes the row runs to its end with no error", async () => {
    const out = [];
    const code = "for (let id = 0; id < 1500; id++) { const row = { id }; out.push(row); row.count = count(); }";
    expect(await resultOf(patient(`${code} return 'done'`), { out, count: () => out.at(-2)?.count + 1 || 1 })).toBe(
      "done",
    );
    expect(out.at(-1).count).toBe(1500);
  });

  test.each([
    "for (const row of rows) (out[key(row.id % 50)] ??= []).push({ id: row.id }); return out[7].length * 50",
    "for (const row of rows) row.meta = {}; for (const row of rows) row.meta.n = key(row.id); return rows[1199].meta.n + 1",
  ])(
    "a long loop of calls that changes stored data through the host's objects ends with no error: %s",
    async (code) => {
      expect(await resultOf(patient(code), { rows: dated(1200), out: {}, key: (id) => id })).toBe(1200);
    },
  );

  test("when there are too many calls to share each change, the turn says so, and the changes land", async () => {
    const state = {};
    const { value, seen } = await play(
      [
        patient(`const big = Array.from({ length: 20000 }, (_, id) => ({ id })); state.big = big;
          for (let at = 0; at < 200; at++) { big[at].done = true; ping() } return 'unsure'`),
        patient(
          "let right = 0; for (const row of big.slice(0, 200)) { row.n = row.id; right += check(row) } return right",
        ),
      ],
      { state, ping() {}, check: (row) => row.n === row.id },
    );
    expect(seen[0]).toMatch(/RangeError: This turn made too many calls/);
    expect(state.big.filter(({ done }) => done)).toHaveLength(200);
    expect(value).toBe(200);
  });
}
