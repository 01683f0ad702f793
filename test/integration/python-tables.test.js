// numpy, pandas and scipy in a CPython process. Set TEST_PYTHON to a Python that has them, as `.ci/run` does.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { invoke } from "jaz-ts";
import { pythonRepl } from "jaz-ts/repl";
import { record, replay } from "jaz-ts/trace";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { folder } from "../cli/support.js";
import { lines, PYTHONS, runnersFor } from "../support/python.js";

const IMPORTS = "import copy, json\nimport numpy as np, pandas as pd";
const day = (text) => new Date(`${text}T00:00:00Z`);

const given = () => ({
  rows: [
    { id: 1, city: "Oslo", amount: 2.5, at: day("2024-01-02"), tags: ["a"], user: { name: "Ada" } },
    { id: 2, city: "Rome", amount: null, at: day("2024-02-03"), tags: [], user: { name: "Bo" } },
    { id: 3, city: "Oslo", amount: Infinity, at: null, tags: ["b", "c"], user: { name: "Cy" }, big: 2n ** 60n },
  ],
  nums: [3, 1, 2],
  mixed: [1, "a", null],
  grid: [
    [1, 2],
    [3, 4.5],
  ],
  names: ["id", "city"],
  columns: { a: [1, 2], b: ["x", "y"] },
  rates: new Map([["Oslo", 2]]),
  nested: { Oslo: ["x", { deep: [1] }], Rome: { set: new Set([1]) } },
  probed: [2, 3].map((n) => ({ ndim: n, dtype: "x", shape: n, size: n, name: "a", _typ: "series", toDict: n })),
  floats: new Float64Array([0.5, -0, Number.NaN]),
});

describe.each(PYTHONS)("%s", (python) => {
  const { play, resultOf } = runnersFor({ python });
  /** Importing pandas takes most of a test's time, so one invoke serves a whole table of cases. */
  let evaluate;
  beforeAll(async () => {
    evaluate = await resultOf(
      lines(IMPORTS, "from scipy import stats", "return lambda code, names={}: eval(code, globals() | dict(names))"),
    );
  });

  test.each([
    "pd.DataFrame(rows).to_dict('list'), pd.DataFrame(rows).dtypes",
    "pd.DataFrame(data=rows, columns=names), pd.DataFrame.from_records(rows, index='id').city",
    "pd.DataFrame([row for row in rows if row['id'] > 1]).to_dict(), pd.DataFrame(rows[:2]).dtypes",
    "pd.DataFrame(grid, columns=names), pd.DataFrame(columns), pd.DataFrame({'n': nums, 'm': mixed})",
    "pd.DataFrame.from_dict(columns, orient='index'), pd.json_normalize(rows).columns",
    "pd.Series(mixed), pd.Series(rates), pd.Series(nums, index=mixed), pd.Series(floats)",
    "pd.DataFrame(rows).assign(m=mixed, n=nums)[['m', 'n']], pd.DataFrame(rows)[names].groupby(names).size()",
    "pd.DataFrame(rows).explode('tags').tags, pd.DataFrame(rows).city.map(rates), pd.Series([1, 5]).isin(nums)",
    "pd.DataFrame(rows).sort_values(names).id, pd.DataFrame(rows).drop(columns=names).shape, pd.Index(mixed)",
    "np.array(nums), np.array(grid), np.array(mixed, dtype=object), np.array(floats), np.mean(grid, axis=0)",
    "np.array(rows).shape, np.array(rows)[1]['city'], np.array([columns]).shape, np.asarray(rates).shape",
    "nums == np.array([3, 0, 2]), nums + np.array([1, 1, 1]), nums * np.arange(3), nums < np.int64(2)",
    "np.arange(9)[nums], nums[np.int64(1)], np.concatenate([nums, nums]), np.dot(grid, grid), np.unique(nums)",
    "pd.DataFrame(row for row in probed), pd.DataFrame.from_records(row for row in probed)",
    "np.ndim(probed[0]), np.shape(probed[0]), np.size(rates), pd.api.types.is_dict_like(names)",
    "pd.Series([0, 1]).map(lambda at: probed[at]).to_json()",
    "pd.DataFrame([{'id': row['id'], 'tags': row['tags']} for row in rows]).to_json(orient='records')",
    "pd.DataFrame([{**row} for row in rows]).user.to_json(), pd.DataFrame(dict(row) for row in rows).tags.to_json()",
    "pd.DataFrame(rows)[['id']].assign(u=[row['user'] for row in rows]).to_json(orient='records', lines=True)",
    "[pd.DataFrame(rows).city.map(nested).to_json(orient=way, indent=2) for way in ('split', 'table', 'index')]",
    "pd.Series([1j, {'own': nested}]).to_json(), pd.Series([1j, {'own': nested}]).to_json(default_handler=str)",
    "stats.describe(nums).mean, stats.pearsonr(nums, [1, 2, 4]).statistic",
  ])("%s gives on live values what it gives on Python's own", (expression) => {
    const own = evaluate("lambda values, code: eval(code, globals() | copy.deepcopy(values))");
    expect(evaluate(`repr((${expression}))`, given())).toBe(own(given(), `repr((${expression}))`));
  });

  test.each([
    ["np.int64(3), np.float32(0.5), np.bool_(True), np.str_('a'), np.uint8(7)", [3, 0.5, true, "a", 7]],
    ["np.int64(2**62 + 1), np.array([2**53 - 1, 2**53 + 1])", [2n ** 62n + 1n, [2 ** 53 - 1, 2n ** 53n + 1n]]],
    ["np.float64('nan'), np.array([np.nan, -np.inf]), np.longdouble(1.5)", [NaN, [NaN, -Infinity], 1.5]],
    ["np.arange(4).reshape(2, 2).T[0], np.array(5), np.ma.array([1, 2], mask=[0, 1])", [[0, 2], 5, [1, null]]],
    ["np.array(['2024-01-02', 'NaT'], dtype='datetime64[ns]')", [day("2024-01-02"), null]],
    ["np.timedelta64(2, 's'), np.array([3], dtype='timedelta64[ns]'), pd.Timedelta('1min')", [2000, [3e-6], 60_000]],
    ["np.array([(1, 'a')], dtype=[('n', 'i4'), ('s', 'U1')])", [{ n: 1, s: "a" }]],
    ["{np.int64(1): np.float64(2)}, {np.str_('a'): 1}", [new Map([[1, 2]]), { a: 1 }]],
    ["pd.NaT, pd.NA, pd.Period('2024-03'), pd.Interval(0, 1)", [null, null, "2024-03", "(0, 1]"]],
    [
      "pd.Timestamp('2024-01-02'), pd.Timestamp('2024-01-02 01:00', tz='Europe/Oslo')",
      [day("2024-01-02"), day("2024-01-02")],
    ],
    [
      "pd.Series([1.5, None]), pd.Series(['a', None]), pd.Series([2**60, None], dtype='Int64')",
      [
        [1.5, null],
        ["a", null],
        [2n ** 60n, null],
      ],
    ],
    ["pd.Series(list('aab')).value_counts(), pd.Series([5, 6, 7])[1:2]", [{ a: 2, b: 1 }, new Map([[1, 6]])]],
    [
      "pd.Series([7, 8], index=pd.Index([0, 1], name='class'))",
      new Map([
        [0, 7],
        [1, 8],
      ]),
    ],
    ["pd.Index(['a']), pd.Categorical(['x', None]), pd.Series([1, 1]).unique()", [["a"], ["x", null], [1]]],
    ["pd.DataFrame({'n': [1, 2], 'x': [0.5, None]}).query('n > 1')", [{ n: 2, x: null }]],
    ["pd.DataFrame({'n': [2**60 + 1], 'x': [0.5], 'ok': [True]})", [{ n: 2n ** 60n + 1n, x: 0.5, ok: true }]],
    ["pd.DataFrame({'at': pd.to_datetime(['2024-01-02', None])})", [{ at: day("2024-01-02") }, { at: null }]],
    ["pd.DataFrame({'k': ['a', 'a'], 'j': [1, 1], 'n': [1, 2]}).groupby(['k', 'j']).sum()", [{ k: "a", j: 1, n: 3 }]],
    ["pd.DataFrame({2024: [1]}, index=['mean'])", [{ index: "mean", 2024: 1 }]],
    ["pd.DataFrame({'id': [4]}).set_index('id', drop=False), pd.DataFrame()", [[{ id: 4 }], []]],
    ["pd.DataFrame({'y': [1], 'c': pd.Categorical(['a'])}).dtypes", { y: "int64", c: "category" }],
    ["np.ones(1).dtype, pd.Series([1], dtype='Int64').dtype", ["float64", "Int64"]],
    ["stats.describe([1, 3]).minmax, stats.ttest_1samp([1, 3], 2)", [[1, 3], { statistic: 0, pvalue: 1, df: 1 }]],
  ])("%s leaves as ordinary data", (expression, expected) => {
    expect(evaluate(expression)).toStrictEqual(expected);
  });

  test.each([
    ["pd.Series([1, 2], index=['a', 'a'])", "a label twice"],
    ["pd.DataFrame([[1, 2]], columns=['a', 'a'])", "two columns with one name"],
    ["pd.DataFrame({'k': [1], 'n': [2]}).groupby('k').agg(['min', 'max'])", "several levels of columns"],
    ["pd.DataFrame({'k': [1]}, index=pd.Index([2], name='k'))", "both an index and a column"],
    ["np.fft.fft([1, 2])", "no complex numbers"],
  ])("%s, which would lose data, is refused", (expression, message) => {
    expect(() => evaluate(expression)).toThrow(message);
  });

  test("the JSON writer still writes the attributes of an object that it does not know", () => {
    const code = "pd.Series([type('Point', (), {'x': nums, '_y': 2, 'move': len})()]).to_json()";
    expect(evaluate(code, given())).toBe('{"0":{"x":[3,1,2]}}');
  });

  test("the agent reads as an attribute, also in a query, a field that is hidden from pandas", () => {
    const code = "probed[0].ndim, pd.DataFrame({'n': nums}).query('n > @limits.size').n.tolist()";
    expect(evaluate(code, { ...given(), limits: { size: 2 } })).toEqual([2, [3]]);
  });

  const inFrame = (code) => evaluate(`(lambda df: ${code})(pd.DataFrame({'k': list('abab'), 'n': [5, 3, 9, 1]}))`);

  test.each([
    ["pd.DataFrame({'n': pd.Series({2020: 1, 2021: 2})})", [2020, 2021]],
    ["pd.DataFrame({'n': pd.Series({0: 5, 1: 2})}).sort_values('n')", [1, 0]],
    ["pd.DataFrame({0: [5], 1: [2]}).T.sort_values(0)", [1, 0]],
    ["df.set_axis(range(1, 5)).query('n > 3')", [1, 3]],
    ["df.groupby(np.array([0, 1, 0, 1]))[['n']].sum().sort_values('n')", [1, 0]],
    ["pd.Series([0, 1, 1]).value_counts().to_frame()", [1, 0]],
    ["pd.concat([df.head(1), pd.DataFrame({'n': [1]}, index=[2020])])", [0, 2020]],
    ["df.reindex([3, 7])", [3, 7]],
  ])("%s keeps its integer labels", (code, labels) => {
    expect(inFrame(code).map((row) => row.index)).toEqual(labels);
  });

  test.each([
    ["df[df.n < 9].sort_values('n').copy()", [1, 3, 5]],
    ["df[::-1].drop(index=2).dropna().head(2)", [1, 3]],
    ["df.nlargest(2, 'n')", [9, 5]],
    ["df.loc[df.groupby('k').n.idxmax()]", [9, 3]],
    ["df.reindex(df.n.sort_values().index)", [1, 3, 5, 9]],
    ["pd.concat([df.tail(1), df.head(1)])", [1, 5]],
    ["pd.DataFrame({'k': df.k[2:], 'n': df.n[[3, 1]]})", [3, null, 1]],
    ["df.groupby('k', as_index=False).sum().sort_values('n')", [4, 14]],
  ])("%s gets no field from its leftover row numbers", (code, numbers) => {
    expect(inFrame(code)).toStrictEqual(numbers.map((n) => ({ k: expect.toBeOneOf(["a", "b", null]), n })));
  });

  test("a frame that was grown row by row gets no field from its row numbers", async () => {
    const grow = "df = pd.DataFrame(columns=['n'])\nfor n in (3, 1, 2): df.loc[len(df)] = [n]";
    expect(await resultOf(lines(IMPORTS, grow, "return df.sort_values('n')"))).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  });

  test("a time without a zone is UTC, wherever the host is", async () => {
    const code = `${IMPORTS}\nreturn pd.Timestamp('2024-01-02'), np.datetime64('2024-01-02')`;
    const value = await resultOf(code, {}, { options: { env: { TZ: "Asia/Tokyo" } } });
    expect(value).toEqual([day("2024-01-02"), day("2024-01-02")]);
  });

  test("results from 100,000 rows are passed, stored and checked as plain data", async () => {
    const rows = Array.from({ length: 100_000 }, (_, id) => ({ id, region: `r${id % 2}`, amount: id % 10 }));
    const [report, save] = [{}, vi.fn()];
    const replies = [
      `${IMPORTS}\ndf = pd.DataFrame(rows)\ntotals = df.groupby("region").amount.sum()`,
      'report["totals"] = totals\nsave(df.tail(1), df.id.max())\nreturn df',
    ];
    const returns = z.array(z.object({ id: z.number(), region: z.string(), amount: z.number() }));
    const value = await resultOf(replies, { rows, report, save }, { returns });
    expect(JSON.stringify(value) === JSON.stringify(rows)).toBe(true);
    expect([report, save.mock.calls]).toEqual([{ totals: { r0: 200_000, r1: 250_000 } }, [[[rows.at(-1)], 99_999]]]);
  });

  test("a frame is made without hidden fields, with getters, and from rows that hold cycles", async () => {
    const row = { id: 1, password: "hunter2", ["__proto__"]: 5 };
    Object.defineProperty(row, "twice", { enumerable: true, get: () => 2 * row.id });
    row.self = row;
    const [copied] = await resultOf(
      `${IMPORTS}\nreturn pd.DataFrame(rows)`,
      { rows: [row] },
      { options: { properties: ["*", "!password"] } },
    );
    expect(Object.keys(copied)).toEqual(["id", "__proto__", "twice", "self"]);
    expect([copied.twice, copied.self === row]).toEqual([2, true]);
  });

  test("pandas reads and writes only the files that are granted, and its own", async () => {
    const root = folder({ "in/a.csv": "n\n1\n", "secret.csv": "hunter2\n", "out/.keep": "" });
    const code = lines(
      IMPORTS,
      'df = pd.read_csv(f"{root}/in/a.csv")',
      'df.to_csv(f"{root}/out/b.csv", index=False)',
      'np.save(f"{root}/out/c.npy", df.n)',
      "refused = []",
      'for use in (lambda: pd.read_csv(f"{root}/in/../secret.csv"), lambda: df.to_csv(f"{root}/in/b.csv")):',
      "    try: use()",
      "    except PermissionError as error: refused.append(str(error).split()[0])",
      "return refused, str(pd.Timestamp(0, tz='Asia/Tokyo'))",
    );
    const options = { read: [join(root, "in")], write: [join(root, "out")] };
    expect(await resultOf(code, { root }, { options })).toEqual([["Reading", "Writing"], "1970-01-01 09:00:00+09:00"]);
    expect(readFileSync(join(root, "out/b.csv"), "utf8")).toBe("n\n1\n");
    expect([existsSync(join(root, "out/c.npy")), existsSync(join(root, "in/b.csv"))]).toEqual([true, false]);
  });

  test("the prompt names no path, and a denied package is neither named nor imported", async () => {
    const { model, seen } = await play(["import pandas", "return 0"], {}, { options: { imports: ["!pandas"] } });
    const system = model.requests[0].messages[0].content;
    expect(system).toMatch(/This is CPython 3\.\d+\..*include numpy \d+\.\d+, scipy \d+\.\d+/s);
    expect(system).not.toMatch(/pandas \d|DataFrame|\/bin|site-packages/);
    expect(seen[0]).toContain('Importing "pandas" is not allowed');
  });

  test("imports are not timed, warnings name no path, and a huge array costs no variable", async () => {
    const replies = [
      `${IMPORTS}\nfrom scipy import stats\nkept = np.log(np.zeros(1))`,
      "big = np.ones(2**28)",
      "return kept",
    ];
    const { value, seen } = await play(replies, {}, { options: { timeoutMs: 300, memoryMb: 512 } });
    expect(seen[0]).toContain("<output>\nRuntimeWarning: divide by zero encountered in log\n</output>");
    expect([value, seen[1]]).toEqual([[-Infinity], expect.stringContaining("MemoryError: Unable to allocate")]);
  });

  test("a replay draws the same random numbers from numpy and pandas", async () => {
    const journal = join(folder(), "run.jsonl");
    const draw = "[np.random.rand(), np.random.default_rng().random(), pd.Series(range(10**4)).sample(2).tolist()]";
    const recorded = await play(
      [`${IMPORTS}\nprint(drawn := ${draw})`, "return drawn"],
      {},
      { hooks: [record(journal)] },
    );
    const model = { id: recorded.model.id, complete: vi.fn() };
    const repl = pythonRepl({ python, timeoutMs: 60_000 });
    expect(await invoke({}, { model, repl, hooks: [replay(journal)] })).toEqual(recorded.value);
    expect(evaluate(draw)).not.toEqual(recorded.value);
  });
});
