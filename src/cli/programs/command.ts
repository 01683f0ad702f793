import { publicProgram, type StoredProgram } from "../../agent/programs/program.js";
import { type Decision, decide } from "../../agent/programs/review.js";
import { JazError, UsageError } from "../../values/errors.js";
import { EXIT, note, reportError } from "../report.js";
import { escapeInvisibleInJson } from "../terminal/invisible.js";
import { takeStdout } from "../user-module.js";
import { type FoundRecord, findRecords, type RecordFilter, storesOf } from "./records.js";
import { decisionText, listText, nameText, ownerText, programText, whyNoProgram } from "./text.js";

const DEFAULT_COLUMNS = 80;

interface ProgramsRequest extends RecordFilter {
  readonly action: "list" | "show" | Decision;
  readonly id?: string;
  readonly json?: boolean;
}

const jsonOf = (data: unknown) => escapeInvisibleInJson(JSON.stringify(data));

function ownerJson({ name, tenant, label, task, confirmations }: FoundRecord) {
  return { agent: name, tenant, record: label, task, confirmations };
}

const programJson = (record: FoundRecord, program: StoredProgram) => ({
  ...ownerJson(record),
  ...publicProgram(program),
});

const recordJson = (record: FoundRecord) => ({
  ...ownerJson(record),
  reason: whyNoProgram(record),
  programs: record.programs.map(publicProgram),
});

function findProgram(records: readonly FoundRecord[], id: string, isIncomplete: boolean) {
  const matches = records.flatMap((record) =>
    record.programs.filter((program) => program.id === id).map((program) => ({ record, program })),
  );
  const [match, another] = matches;
  if (!match && isIncomplete)
    throw new JazError(`There is no program ${nameText(id)} in the records that can be read.`);
  if (!match) throw new UsageError(`There is no program ${nameText(id)} here; check the id and any filter.`);
  if (!another) return match;
  const owners = matches
    .map(({ record }) => `(${ownerText(record)}, store ${record.address.store.name})`)
    .join(" and ");
  throw new UsageError(`Choose with --agent, --tenant or --label, since the program ${nameText(id)} is in ${owners}.`);
}

/** Runs `jaz programs`, and gives the exit code. */
export async function runPrograms(source: string, request: ProgramsRequest): Promise<number> {
  const { action, id, json } = request;
  if ((action === "list") !== (id === undefined)) {
    throw new UsageError("Follow jaz programs SOURCE with nothing, or with show, approve or retire and one id.");
  }
  // `flushAndExit` reports a failed write.
  const stdout = takeStdout().on("error", () => {});
  const print = (text: string) => new Promise((resolve) => stdout.write(`${text}\n`, resolve));

  const { records, failures } = await findRecords(await storesOf(source, request), request);
  const reportFailures = () => {
    for (const failure of failures) reportError(failure);
  };
  if (action === "list" || id === undefined) {
    if (json || records.length > 0) await print(json ? jsonOf(records.map(recordJson)) : listText(records));
    // After the list, which may be longer than the screen.
    reportFailures();
    if (records.length === 0 && failures.length === 0) note("No programs were found.");
    return failures.length > 0 ? EXIT.failed : EXIT.done;
  }

  reportFailures();
  const { record, program } = findProgram(records, id, failures.length > 0);
  if (action === "show") {
    const columns = process.stdout.columns || DEFAULT_COLUMNS;
    await print(json ? jsonOf(programJson(record, program)) : programText(record, program, columns));
    return EXIT.done;
  }
  const changed = { ...record, ...(await decide(record.address, id, action)) };
  const after = changed.programs.find((one) => one.id === id) as StoredProgram;
  await print(json ? jsonOf(programJson(changed, after)) : decisionText(changed, program, after));
  return EXIT.done;
}
