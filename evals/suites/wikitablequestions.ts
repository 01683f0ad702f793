// WikiTableQuestions (Pasupat and Liang, 2015; CC BY-SA 4.0): questions on tables from Wikipedia.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "jaz-ts";
import { z } from "zod";
import type { Suite, TaskSpec } from "../suite.js";
import { isCorrect, type Target } from "./wikitablequestions-checker.js";

interface Question extends TaskSpec {
  readonly question: string;
  readonly table: readonly Record<string, string>[];
  readonly targets: readonly Target[];
}

const QUESTIONS = join("tagged", "data", "pristine-unseen-tables.tagged");
const COLUMNS = ["id", "utterance", "context", "targetValue", "targetCanon"] as const;
const TASK =
  "Answer the question from `table`, whose cells are text. The result is a list of the answer's items, most often " +
  "one: each a number, or a name or value as the table writes it, with no other words.";

const unescaped = (field: string) =>
  field.replace(/\\([np\\])/g, (_, code: string) => ({ n: "\n", p: "|" })[code] ?? code);

/** The data set's own format: a line for each row, with tabs between fields and no quoting. */
function readRows(path: string): [header: string[], ...rows: string[][]] {
  if (!existsSync(path)) {
    throw new UsageError(`${path} is missing. --data must name a copy of github.com/ppasupat/WikiTableQuestions.`);
  }
  const lines = new TextDecoder()
    .decode(readFileSync(path))
    .replace(/[\r\n]+$/, "")
    .split(/\r\n?|\n/);
  const [header = [], ...rows] = lines.map((line) => line.split("\t"));
  if (rows.length === 0) throw new UsageError(`${path} has no rows.`);
  const uneven = rows.findIndex((row) => row.length !== header.length);
  if (uneven >= 0) throw new UsageError(`Line ${uneven + 2} of ${path} does not have ${header.length} fields.`);
  return [header, ...rows];
}

/** A heading that is empty or repeated gets its column's number, so that no column is lost. */
function readTable(path: string): Record<string, string>[] {
  const [header = [], ...rows] = readRows(path).map((row) => row.map(unescaped));
  const names = header.map((name, at) => (name && header.indexOf(name) === at ? name : `${name} (${at + 1})`.trim()));
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at] ?? ""])));
}

export default {
  limits: { turns: 20, calls: 40 },
  tasks(folder) {
    if (!folder) throw new UsageError("Give --data, with a copy of github.com/ppasupat/WikiTableQuestions.");
    const path = join(folder, QUESTIONS);
    const [header, ...rows] = readRows(path);
    const missing = COLUMNS.find((name) => !header.includes(name));
    if (missing) throw new UsageError(`${path} has no column ${missing}.`);
    const tables = new Map<string, Question["table"]>();
    return rows.map((row) => {
      const [id = "", question = "", group = "", value = "", canon = ""] = COLUMNS.map(
        (one) => row[header.indexOf(one)],
      );
      const table = tables.get(group) ?? readTable(join(folder, group.replace(/\.csv$/, ".tsv")));
      tables.set(group, table);
      const [texts = [], canons = []] = [value, canon].map((list) => list.split("|").map(unescaped));
      const targets = texts.map((text, at) => ({ text, canon: canons[at] || text }));
      return { id, group, question: unescaped(question), table, targets };
    });
  },
  start: ({ question, table, targets }) => ({
    task: TASK,
    data: { table, question },
    returns: z.array(z.union([z.string(), z.number()])),
    check: (answer) => ({
      fault: isCorrect((answer as unknown[]).map(String), targets) ? undefined : "wrong answer",
      expected: targets.map(({ text }) => text),
    }),
  }),
} satisfies Suite<Question>;
