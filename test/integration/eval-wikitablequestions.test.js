import { join } from "node:path";
import { expect, test } from "vitest";
import suite from "../../evals/suites/wikitablequestions.ts";
import { isCorrect } from "../../evals/suites/wikitablequestions-checker.ts";
import { folder } from "../cli/support.js";

const QUESTIONS =
  "id\tutterance\tcontext\ttargetValue\ttargetCanon\nq1\twho?\tcsv/1.csv\tAnn\\pBo|17 years\tAnn\\pBo|17.0\n";
const TABLE = "Name\t\tName\nAnn\\pBo\tone\\ntwo\tback\\\\n\n";

const tasksIn = (questions, table) =>
  suite.tasks(folder({ [join("tagged", "data", "pristine-unseen-tables.tagged")]: questions, "csv/1.tsv": table }));

test.each([
  [["17"], [["17 years", "17.0"]], true],
  [["17.0000001"], [["17", "17.0"]], true],
  [["17.01"], [["17", "17.0"]], false],
  [["1,200"], [["1200", "1200.0"]], false],
  [["2010-05-xx"], [["May 2010", "2010-05-xx"]], true],
  [["2010-xx-xx"], [["2010", "2010.0"]], true],
  [["“José” (ESP)[3]†"], [["jose"]], true],
  [["(ESP)"], [[""]], false],
  [["2–1."], [["2-1"]], true],
  [["b", "a", "A"], [["a"], ["b"]], true],
  [["a", "b"], [["a"]], false],
  [[], [["a"]], false],
  [[""], [["0", "0.0"]], false],
])("the answer %j against %j is %s", (answer, targets, expected) => {
  expect(
    isCorrect(
      answer,
      targets.map(([text, canon = text]) => ({ text, canon })),
    ),
  ).toBe(expected);
});

test("escapes are read, and a column with no name or a repeated one is kept", () => {
  const [task] = tasksIn(QUESTIONS, TABLE);
  expect(task.table).toEqual([{ Name: "Ann|Bo", "(2)": "one\ntwo", "Name (3)": "back\\n" }]);
  expect(suite.start(task).check([17, "ann|bo"]).fault).toBeUndefined();
});

test("a copy that was checked out on Windows, or saved with a byte order mark, reads the same", () => {
  const resaved = (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`;
  expect(tasksIn(resaved(QUESTIONS), resaved(TABLE))).toEqual(tasksIn(QUESTIONS, TABLE));
});

test("a damaged or wrong folder is refused, with the file and the line", () => {
  expect(() => tasksIn(QUESTIONS, `${TABLE}short\n`)).toThrow(/Line 3 of .*1\.tsv does not have 3 fields/);
  expect(() => tasksIn(QUESTIONS.replace("targetCanon", "other"), TABLE)).toThrow("has no column targetCanon");
  expect(() => tasksIn(QUESTIONS, "")).toThrow("1.tsv has no rows");
  expect(() => suite.tasks(folder())).toThrow("--data must name a copy of");
});
