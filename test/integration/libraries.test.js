// Real libraries, which .ci/run installs. What they give in the sandbox is compared with what they give in Node.
import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import * as aq from "arquero";
import Decimal from "decimal.js";
import { readonly } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { compileWorkflow } from "jaz-ts/trace";
import { afterAll, describe, expect, test, vi } from "vitest";
import { onRepl } from "../support/agent.js";
import { traced } from "../trace/compile-support.js";
import { recorded, replayed } from "../trace/support.js";

const cache = mkdtempSync(join(tmpdir(), "jaz-libraries-"));
vi.stubEnv("JAZ_CACHE_DIR", cache);
afterAll(() => rmSync(cache, { recursive: true }));

const LIBRARIES = ["lodash", "date-fns", "decimal.js", "papaparse", "arquero"];
const inputs = () => ({
  rows: [
    { id: 1, region: "north", amount: 10.1, at: new Date(2024, 0, 31), tags: ["a", "b"] },
    { id: 2, region: "south", amount: 20.2, at: new Date(2024, 1, 29), tags: [] },
    { id: 3, region: "north", amount: 0.3, at: new Date(2024, 5, 1), tags: ["b"] },
  ],
  config: { limits: { daily: 5 }, names: new Map([["a", 1]]), seen: new Set([1]) },
  csv: 'name,count\n"Smith, J",2\nLee,3\n',
});

const LODASH = 'import _ from "lodash";';
const ARQUERO = 'import * as aq from "arquero"; const { op } = aq;';
const PROGRAMS = [
  `${LODASH} return _(rows).groupBy("region").mapValues((group) => _.sumBy(group, "amount")).value()`,
  `${LODASH} return [_.orderBy(rows, "amount", "desc"), _.uniqBy(rows, "region"), _.flatMap(rows, "tags")]`,
  `${LODASH} const own = { list: [1, 2, 3] }; _.set(own, "a.b[0]", 1); _.remove(own.list, (n) => n > 1); return own`,
  `${LODASH} _.set(config, "a.b[0].c", 1); _.unset(config, "limits.daily"); return _.get(config, "a.b")`,
  `${LODASH} return _.remove(rows, { region: "north" })`,
  `${LODASH} _.pull(rows[0].tags, "a"); _.pullAt(rows, 1); _.fill(rows[1].tags, "z"); return _.reverse(rows).length`,
  `${LODASH} _.merge(config, { limits: { weekly: { max: 9 } } }); _.defaults(rows[0], { id: 9, note: "" }); return 0`,
  `${LODASH} const copy = _.cloneDeep({ rows, config }); copy.rows[0].tags.push("c"); return copy`,
  `${LODASH} return [_.isEqual(config, _.cloneDeep(config)), _.isPlainObject(rows[0]), _.size(config.names)]`,
  `${LODASH} return [_.isDate(rows[0].at), _.isEmpty(rows[1].tags), _.omit(rows[0], "at"), _.toPairs(config.names)]`,
  `${LODASH} return _.template("<%= region %>: <%- tags %>")(rows[0])`,
  `${LODASH} return await new Promise((resolve) => _.debounce(resolve, 5)("late"))`,
  'import { format, addMonths, max } from "date-fns"; return format(addMonths(max(rows.map((r) => r.at)), 1), "PPPP")',
  `import { format, setDefaultOptions } from "date-fns"; import { de } from "date-fns/locale";
   import { format as fromSubpath } from "date-fns/format"; setDefaultOptions({ locale: de });
   const names = [format(rows[0].at, "MMMM"), fromSubpath(rows[0].at, "MMMM")];
   setDefaultOptions({ locale: undefined }); return names`,
  'import Decimal from "decimal.js"; return Decimal.sum(...rows.map((row) => row.amount)).toFixed(20)',
  'import { Decimal } from "decimal.js"; return new Decimal(2).sqrt().toString()',
  'import Papa from "papaparse"; return Papa.parse(csv, { header: true, dynamicTyping: true, skipEmptyLines: true })',
  'import Papa from "papaparse"; return Papa.unparse(rows)',
  `${ARQUERO} return aq.from(rows).groupby("region").rollup({ sum: (d) => op.sum(d.amount) }).objects()`,
  `${ARQUERO} return aq.from(rows).filter((d) => d.amount > 1).derive({ twice: (d) => { return d.amount * 2; } }).objects()`,
  `${ARQUERO} return aq.from(rows).derive({ year: aq.escape((d) => d.at.getFullYear()) }).select("year").toCSV()`,
  `${ARQUERO} return aq.fromCSV(csv).join(aq.table({ count: [2], word: ["two"] })).orderby(aq.desc("count")).objects()`,
  `${ARQUERO} return aq.fromArrow(aq.from(rows).select("region", "amount").toArrowIPC()).objects()`,
];

const AsyncFunction = (async () => {}).constructor;

/** Runs a program as plain JavaScript, on the modules that Node itself loads. */
async function inNode(code, given) {
  const names = [...code.matchAll(/from "(.*?)"/g)].map(([, name]) => name);
  const modules = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await import(name)])));
  const body = code.replace(/import (.*?) from (".*?")/g, (_, bound, name) => {
    const target = bound.replace(/^\w+$/, "{ default: $& }").replace("* as ", "").replace(" as ", ": ");
    return `const ${target} = modules[${name}]`;
  });
  return new AsyncFunction("modules", ...Object.keys(given), body)(modules, ...Object.values(given));
}

describe.each(["quickjs", "v8"])("on %s", (engine) => {
  const repl = sandboxRepl({ engine, modules: LIBRARIES });
  const { resultOf, observe } = onRepl(() => repl);

  test.each(PROGRAMS)("the result and the changes to live data are as in Node: %s", async (code) => {
    const [actual, expected] = [inputs(), inputs()];
    expect(await resultOf(code, actual)).toEqual(await inNode(code, expected));
    expect(actual).toEqual(expected);
  });

  test.each([
    ['import { chunk } from "lodash"; return chunk([1, 2, 3], 2)', [[1, 2], [3]]],
    ['import * as _ from "lodash"; return _.camelCase("a b")', "aB"],
    ['import fp from "lodash/fp"; return fp.map("id")(rows)', [1, 2, 3]],
    ['import sumBy from "lodash/sumBy"; return sumBy(rows, "id")', 6],
    ['import dates from "date-fns"; return dates.getYear(rows[0].at)', 2024],
    ['import { parse } from "papaparse"; return parse("1,2").data', [["1", "2"]]],
    ['import aq from "arquero"; return aq.from(rows).numRows()', 3],
    ['import { from, op } from "arquero"; return from(rows).rollup({ n: op.count() }).get("n")', 3],
    [`${ARQUERO} return aq.from(rows).filter((d: { id: number }): boolean => d.id! > 1).numRows()`, 2],
  ])("imports and types that Node would refuse work: %s", async (code, expected) => {
    expect(await resultOf(code, inputs())).toEqual(expected);
  });

  test("arquero can read a function whose steps a journal counts, and the run replays", async () => {
    const table = "aq.from(rows).filter((d) => { return d.id > 1; }).derive({ n: (d) => d.id * op.random() })";
    const { path, value } = await recorded(`${ARQUERO} return ${table}.array("n")`, inputs(), { repl });
    expect(value).toEqual([expect.any(Number), expect.any(Number)]);
    expect(await replayed(path, inputs(), { repl })).toEqual(value);
  });

  test("lodash removes rows from a long live array with one write for each", async () => {
    const rows = Array.from({ length: 2000 }, (_, id) => ({ id }));
    const odd = rows.filter(({ id }) => id % 2);
    expect(await resultOf(`${LODASH} return _.remove(rows, ({ id }) => id % 2 === 0).length`, { rows })).toBe(1000);
    expect(rows).toEqual(odd);
  });

  test("a lodash template does not reach the host's process", async () => {
    const code = `${LODASH} return _.template("<%= typeof process %> <%= typeof require %>")()`;
    expect(await resultOf(code)).toBe("undefined undefined");
  });

  test("lodash's write to read-only data throws", async () => {
    const { rows } = inputs();
    const code = `${LODASH} for (const row of rows) _.set(row, "id", 0)`;
    expect(await observe(code, { rows: readonly(rows) })).toMatch(/TypeError: .*read-only/);
  });

  test("Decimal.set reaches neither the host nor the next tenant", async () => {
    const third = (setUp) => resultOf(`import D from "decimal.js"; ${setUp}; return String(new D(1).div(3))`);
    expect(await third("D.set({ precision: 2 })")).toBe("0.33");
    expect([await third(""), String(new Decimal(1).div(3))]).toEqual(Array(2).fill("0.33333333333333333333"));
  });

  test("a Decimal crosses in both directions", async () => {
    const total = await resultOf('import D from "decimal.js"; return new D(price).plus(0.2)', {
      price: new Decimal(0.1),
    });
    const texts = [String(total), JSON.stringify(total), total.times(2).toFixed(2), String(new Decimal(1).plus(total))];
    expect(texts).toEqual(["0.3", '"0.3"', "0.60", "1.3"]);
  });

  test("an arquero table that is returned can be read and worked on", async () => {
    const { rows } = inputs();
    const table = await resultOf(`${ARQUERO} return aq.from(rows).select("id", "region")`, { rows });
    const expected = aq.from(rows).select("id", "region");
    expect([table.objects(), [...table], table.toCSV()]).toEqual([expected.objects(), [...expected], expected.toCSV()]);
    expect(table.filter("d.id > 1").numRows()).toBe(2);
  });

  test("an installed package that needs Node's own modules is refused with the reason", async () => {
    const needsNode = sandboxRepl({ engine, modules: ["commander"] });
    await expect(resultOf("return 1", {}, { repl: needsNode })).rejects.toThrow(
      /"commander" cannot run in the sandbox: .*needs Node's own module "node:events".*imports/,
    );
  });
});

test("a compiled workflow imports what Node alone would not", async () => {
  const code = `import { sumBy } from "lodash"; import fp from "lodash/fp"; import max from "lodash/max";
    import { parse } from "papaparse"; import dates from "date-fns"; import Decimal from "decimal.js";
    return [sumBy(rows, "id"), max(fp.map("id")(rows)), parse("1").data, dates.getYear(rows[0].at), +Decimal.abs(-1)]`;
  const { trace, live } = await traced(code, inputs(), { repl: sandboxRepl({ modules: LIBRARIES }) });
  symlinkSync(resolve("node_modules"), join(cache, "node_modules"));
  const file = join(cache, "workflow.mjs");
  writeFileSync(file, await compileWorkflow(trace));
  expect(live.value).toEqual([6, 3, [["1"]], 2024, 1]);
  expect(await createRequire(file)(file).default(inputs())).toEqual(live.value);
});

test("imports still runs a library in the host, with the host's rights", async () => {
  const code = `${LODASH} return _.template("<%= process.pid %>")()`;
  for (const make of [sandboxRepl, nativeRepl]) {
    expect(await onRepl(() => make({ imports: ["lodash"] })).resultOf(code)).toBe(String(process.pid));
  }
});
