// What `jaz programs` prints for a person. Every stored string may come from a model or a stranger.
import type { AgentProgram } from "../../agent/reports.js";
import { plural } from "../../hooks/format.js";
import { cached } from "../../values/once.js";
import { clip, formatCount } from "../../values/text.js";
import { escapeInvisible } from "../terminal/invisible.js";
import type { FoundRecord } from "./records.js";

const COLUMNS = ["TENANT", "RECORD", "ID", "STATE", "TRIALS", "SERVED", "FALLBACKS", "AGE", "REASON"];
/** A longer cell pushes only its own row to the right. */
const MAX_COLUMN_CHARS = 40;
const MAX_SUMMARY_CHARS = 200;
const MIN_WRAP_COLUMNS = 20;
const AGE_UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000 });

/** Quoted unless it is one plain word, so that it cannot pass for another name or for several cells. */
export function nameText(name: string): string {
  if (/^\w[\w@.:+/-]*$/.test(name)) return name;
  return escapeInvisible(JSON.stringify(name)).replace(/(?<= ) /g, "\\u{20}");
}

const summaryOf = (text: string) => escapeInvisible(clip(text.replace(/\s+/g, " ").trim(), MAX_SUMMARY_CHARS));

function ageOf({ createdAt }: AgentProgram): string {
  const ms = Math.max(0, Date.now() - createdAt);
  const [unit, unitMs] = AGE_UNITS.find(([, size]) => ms >= size) ?? ["s", 1_000];
  return `${Math.floor(ms / unitMs)}${unit}`;
}

export const ownerText = ({ name, tenant, label }: FoundRecord): string =>
  `agent ${nameText(name)}, ${tenant === undefined ? "" : `tenant ${nameText(tenant)}, `}record ${nameText(label)}`;

/** Why a record has no live program. Undefined if it has one, or if its retired programs give the reason. */
export function whyNoProgram({ programs, backoff }: FoundRecord): string | undefined {
  if (programs.some(({ state }) => state !== "retired")) return undefined;
  return backoff.reason ?? (programs.length === 0 ? "Nothing has been learnt yet." : undefined);
}

function rowsOf(record: FoundRecord): string[][] {
  const owner = [record.tenant === undefined ? "-" : nameText(record.tenant), nameText(record.label)];
  const rows = record.programs.map((program) => {
    const { id, state, trials, served, fallbacks, reason = "" } = program;
    const counts = [trials, served, fallbacks].map(formatCount);
    return [...owner, nameText(id), state, ...counts, ageOf(program), summaryOf(reason)];
  });
  const why = whyNoProgram(record);
  return why === undefined ? rows : [...rows, [...owner, "-", "no program", "-", "-", "-", "-", summaryOf(why)]];
}

function tableOf(rows: readonly string[][]): string {
  const widthOf = (at: number) => rows.reduce((width, row) => Math.max(width, row[at]?.length ?? 0), 0);
  const widths = COLUMNS.map((_, at) => Math.min(widthOf(at), MAX_COLUMN_CHARS));
  return rows.map((row) => `  ${row.map((cell, at) => cell.padEnd(widths[at] ?? 0)).join("  ")}`.trimEnd()).join("\n");
}

/** One table for each agent and task. */
export function listText(records: readonly FoundRecord[]): string {
  const groups = new Map<string, FoundRecord[]>();
  for (const record of records) cached(groups, JSON.stringify([record.name, record.task]), () => []).push(record);
  return Array.from(groups.values(), (group) => {
    const [{ name, task }] = group as [FoundRecord];
    return `${nameText(name)}: ${summaryOf(task)}\n${tableOf([COLUMNS, ...group.flatMap(rowsOf)])}`;
  }).join("\n\n");
}

/** Any character beyond ASCII is taken to fill two columns, which is the most that it can. */
function wrap(line: string, columns: number): string[] {
  const rows = [""];
  let used = 0;
  for (const character of line) {
    const width = character <= "~" ? 1 : 2;
    if (used + width > columns) {
      rows.push("");
      used = 0;
    }
    rows[rows.length - 1] += character;
    used += width;
  }
  return rows;
}

/**
 * Numbers the lines as JavaScript counts them: a carriage return ends a `//` comment, so what follows must not look
 * like part of it. Long lines are wrapped here, since the rest of one that the terminal wrapped could pose as a line.
 */
function numberedLines(text: string, columns: number): string {
  const lines = text.replaceAll("\r\n", "\n").split(/\n|(?<=[\r\u2028\u2029])/);
  const digits = String(lines.length).length + 2;
  const room = Math.max(MIN_WRAP_COLUMNS, columns - digits - 4);
  return lines
    .flatMap((line, at) =>
      wrap(escapeInvisible(line).replaceAll("\t", "  "), room).map(
        (row, part) => `${part === 0 ? `${String(at + 1).padStart(digits)} ┃` : `${" ".repeat(digits)} ↪`} ${row}`,
      ),
    )
    .join("\n");
}

export function programText(record: FoundRecord, program: AgentProgram, columns: number): string {
  const { id, state, reason, trials, served, fallbacks, source } = program;
  return [
    `Program    ${nameText(id)}`,
    `Agent      ${nameText(record.name)}`,
    `Tenant     ${record.tenant === undefined ? "-" : nameText(record.tenant)}`,
    `Record     ${nameText(record.label)}`,
    `State      ${state}`,
    `Trials     ${formatCount(trials)} (${formatCount(record.confirmations)} needed)`,
    `Served     ${formatCount(served)}`,
    `Fallbacks  ${formatCount(fallbacks)}`,
    `Age        ${ageOf(program)}`,
    ...(reason ? [`\nReason\n${numberedLines(reason, columns)}`] : []),
    `\nTask\n${numberedLines(record.task, columns)}`,
    ...(record.types ? [`\nTypes\n${numberedLines(record.types, columns)}`] : []),
    `\nSource\n${numberedLines(source, columns)}`,
  ].join("\n");
}

export function decisionText(record: FoundRecord, before: AgentProgram, after: AgentProgram): string {
  const subject = `The program ${nameText(after.id)} (${ownerText(record)})`;
  if (after.state === "retired") return `${subject} is retired.`;
  const history = before.state === "retired" ? `\nIt had been retired: ${summaryOf(before.reason ?? "")}` : "";
  if (after.state === "serving") return `${subject} is approved, and now serves.${history}`;
  const needed = plural(record.confirmations - after.trials, "more trial");
  return `${subject} is approved, but does not serve until it has passed ${needed}.${history}`;
}
