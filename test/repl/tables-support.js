import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { vi } from "vitest";
import { random } from "../support/random.js";

export const table = (length) => Array.from({ length }, (_, id) => ({ id, region: `r${id % 7}`, amount: id % 100 }));

/** For each turn: how many requests the sandbox made, and how many characters the replies had. */
export async function traffic(replies, inputs, options) {
  const turns = [];
  const { parse, stringify } = JSON;
  // Every request and reply is JSON. A spy would keep them all.
  const patched = Object.assign(Object.create(JSON), {
    parse(text, ...rest) {
      if (turns.length > 0 && /^\["\w+",\d+,\[\[/.test(text)) turns.at(-1).requests++;
      return parse(text, ...rest);
    },
    stringify(value, ...rest) {
      const text = stringify(value, ...rest);
      if (turns.length > 0 && /^\[[01],/.test(text)) turns.at(-1).chars += text.length;
      return text;
    },
  });
  vi.stubGlobal("JSON", patched);
  try {
    const hooks = [{ name: "count", execEnter: () => void turns.push({ requests: 0, chars: 0 }) }];
    return { value: await invoke(inputs, { model: scripted(replies), hooks, ...options }), turns };
  } finally {
    vi.unstubAllGlobals();
  }
}

/** Changes to `rows`, `index` and `members`, as code. Both the host and the agent make them. */
const CHANGES = [
  (n) => `rows[${n} % rows.length].amount = ${n % 3}`,
  (n) => `rows[${n} % 5].amount = ${n % 2}`,
  (n) => `rows[${n} % rows.length].extra = "x${n}"`,
  (n) => `delete rows[${n} % rows.length].region`,
  (n) => `{ const row = rows[${n} % rows.length], id = row.id; delete row.id; row.id = id }`,
  (n) => `rows[${n} % rows.length].owner = { name: ${n} }`,
  (n) => `rows.forEach((row) => { if (row.owner) row.owner.name = ${n} })`,
  (n) => `rows[${n} % rows.length].tags?.push(${n})`,
  (n) => `rows[${n} % rows.length] = { id: -${n}, amount: 1 }`,
  (n) => `rows.splice(${n} % rows.length, 2)`,
  (n) => `rows.push(rows[${n} % rows.length])`,
  () => "rows.reverse()",
  (n) => `index.delete(${n % 90})`,
  (n) => `index.set(${n % 90}, rows[${n} % rows.length])`,
  (n) => `{ members.delete(${n % 90}); members.add(${n % 90}) }`,
  (n) => `members.delete(${n % 90})`,
  (n) => `{ const all = [...members]; members.clear(); for (const member of all.slice(${n % 3})) members.add(member) }`,
];

/** Changes that only the host can make. */
const HOST_CHANGES = [
  ...CHANGES,
  (n) => `Object.defineProperty(rows[${n} % rows.length], "hidden", { value: ${n}, configurable: true })`,
  (n) =>
    `Object.defineProperty(rows[${n} % rows.length], "got", { get: () => ${n}, enumerable: true, configurable: true })`,
  (n) => `rows[${n} % rows.length].at = new Date(${n})`,
  (n) => `rows.forEach((row) => row.at?.setTime(${n}))`,
];

const READS = [
  () => "see(rows)",
  () => "see(held)",
  () => "see(held.map((row) => [row.amount, row.hidden, 'region' in row]))",
  () => "see(held.map((row) => ({ ...row })))",
  (n) => `see(rows[${n} % rows.length]); see(rows.length)`,
  () => "held = [...rows].sort((a, b) => a.amount - b.amount)",
  () => "see([...index])",
  (n, change) => `held.forEach((row, at) => { if (at === ${n % 300}) { ${change} } see(row.amount) })`,
  (n, change) => `{ let at = 0; for (const row of rows) { if (at++ === ${n % 300}) { ${change} } see(row.id) } }`,
  (n, change) => `{ let at = 0; for (const entry of index) { if (at++ === ${n % 70}) { ${change} } see(entry) } }`,
  (n, change) => `{ let at = 0; for (const member of members) { if (at++ === ${n % 70}) { ${change} } see(member) } }`,
  (n, change) =>
    `for (let key = 0; key < 90; key++) { if (key === ${n % 90}) { ${change} } see([index.get(key)?.id, members.has(key)]) }`,
];

const PRELUDE = `var held = [...rows], seen = [], hash = 0;
  var see = (value) => { for (const c of String(JSON.stringify(value)).match(/.{1,4}/g)) hash = (hash * 31 + parseInt(c.replace(/\\W/g, "0"), 36)) | 0 };`;

function world() {
  const rows = table(330).map((row) => (row.id % 3 ? row : { ...row, owner: { name: "" }, tags: [1] }));
  const index = new Map(rows.slice(0, 70).map((row) => [row.id, row]));
  const members = new Set(index.keys());
  const host = (code) => void new Function("rows", "index", "members", code)(rows, index, members);
  return { rows, index, members, host };
}

/** Runs a random mix of reads and changes in a REPL and in plain Node. Gives what each of them saw at every step. */
export async function bothWays(seed, repl) {
  const draw = random(seed);
  const pick = (list, ...rest) => list[draw(list.length)](draw(1000), ...rest);
  const change = () => (draw(2) ? pick(CHANGES) : `host(${JSON.stringify(pick(HOST_CHANGES))})`);
  const step = () => `${draw(2) ? change() : pick(READS, change())}; seen.push(hash);`;
  const turns = Array.from({ length: 4 }, () => ({
    before: pick(HOST_CHANGES),
    code: Array.from({ length: 10 }, step).join("\n"),
  }));

  const plain = world();
  const whole = turns.map(({ before, code }) => `host(${JSON.stringify(before)}); ${code}`).join("\n");
  const expected = new Function(...Object.keys(plain), `${PRELUDE} ${whole} return seen`)(...Object.values(plain));

  const live = world();
  const hooks = [
    { name: "change", execEnter: ({ turn }) => void (turns[turn - 1] && live.host(turns[turn - 1].before)) },
  ];
  const model = scripted([PRELUDE, ...turns.map(({ code }) => code), "return seen"]);
  const seen = await invoke(live, { model, hooks, repl });
  return [
    { seen, rows: live.rows },
    { seen: expected, rows: plain.rows },
  ];
}
