// The workloads on a table of orders, for the JavaScript runtimes. python_jaz.py has the same in Python.
import { strict as assert } from "node:assert";
import { timed } from "./harness.mjs";

const WARM_UP_ROWS = 1000;
/** Fewer than the analysis has, because some runtimes take a millisecond for each call. */
const PER_ROW_ROWS = 10_000;

/** No two amounts are the same, so there is only one sorted order. */
const orders = (length) =>
  Array.from({ length }, (_, id) => ({
    id,
    customer: `customer-${(id * 7919) % 5000}`,
    region: `r${id % 7}`,
    amount: (id * 2_654_435_761) % 1_000_003,
  }));

/** The five replies. The last leaves `answer`, which depends on every turn, for the runtime's own way to finish. */
export const ANALYSIS = [
  `const totals = {};
for (const row of rows) totals[row.region] = (totals[row.region] ?? 0) + row.amount;
console.log(totals);`,
  `const sorted = [...rows].sort((a, b) => b.amount - a.amount);
console.log(sorted.slice(0, 3));`,
  `const wide = rows.map((row) => ({ ...row, share: row.amount / totals[row.region] }));
console.log(wide[1]);`,
  `const matching = rows.filter((row) => /-\\d*7\\d$/.test(row.customer));
console.log(matching.length);`,
  `const byId = new Map(wide.map((row) => [row.id, row]));
const share = matching.reduce((sum, row) => sum + byId.get(row.id).share, 0);
const answer = [...Object.values(totals), sorted[0].id, sorted.at(-1).id, matching.length, Math.round(share * 1e9)];`,
];

/** Works the answer out with no copy of the table, which would count towards peak memory. */
function expectedAnswer(rows) {
  const totals = {};
  let [largest, smallest, count, share] = [rows[0], rows[0], 0, 0];
  for (const row of rows) {
    totals[row.region] = (totals[row.region] ?? 0) + row.amount;
    if (row.amount > largest.amount) largest = row;
    if (row.amount < smallest.amount) smallest = row;
  }
  for (const row of rows) {
    if (row.customer.at(-2) !== "7") continue;
    count++;
    share += row.amount / totals[row.region];
  }
  return [...Object.values(totals), largest.id, smallest.id, count, Math.round(share * 1e9)];
}

/** Runs `work(rows)` on a small table to warm up, then times it on a large one. Both results are checked. */
async function timeOnOrders(count, work, check) {
  let ms;
  for (const length of [WARM_UP_ROWS, count]) {
    const rows = orders(length);
    let result;
    ms = await timed(async () => {
      result = await work(rows);
    });
    check(rows, result);
  }
  return ms;
}

/** `analyse(rows)` gives the answer as an array, or joined by commas. */
export const timeAnalysis = (count, analyse) =>
  timeOnOrders(count, analyse, (rows, answer) => assert.equal(String(answer), String(expectedAnswer(rows))));

export const rate = (region) => Number(region.slice(1)) + 1;

/** `total(rows)` adds up each amount times `rate` of its region, calling the host for each row. */
export const timeCallPerRow = (total) =>
  timeOnOrders(PER_ROW_ROWS, total, (rows, result) => {
    const expected = rows.reduce((sum, row) => sum + rate(row.region) * row.amount, 0);
    assert.equal(result, expected);
  });

export const WRITE_PER_ROW = "for (const row of rows) row.doubled = row.amount * 2;";

/** `write(rows)` gives the changed rows as the host has them: the same ones, or a copy that came back. */
export const timeWritePerRow = (write) =>
  timeOnOrders(PER_ROW_ROWS, write, (rows, changed) =>
    assert(rows.every(({ amount }, at) => changed[at].doubled === amount * 2)),
  );
