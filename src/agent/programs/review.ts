// What a person can decide about a stored program.
import { quote } from "../../journal/quote.js";
import type { RecordAddress } from "../../store/store.js";
import { UsageError } from "../../values/errors.js";
import { type ProgramsRecord, updatePrograms } from "./format.js";
import { approved, retired } from "./program.js";

export type Decision = "approve" | "retire";

/** Stores the decision, and returns the updated record. */
export function decide(address: RecordAddress, id: string, decision: Decision): Promise<ProgramsRecord> {
  return updatePrograms(address, (record) => {
    const chosen = record?.programs.find((program) => program.id === id);
    if (!record || !chosen) {
      throw new UsageError(`There is no program ${quote(String(id))} for this task, these types and this tenant.`);
    }
    const reason = (chosen.state === "retired" && chosen.reason) || "It was retired by hand.";
    const changed = decision === "approve" ? approved(chosen, record) : retired(chosen, reason);
    return { ...record, programs: record.programs.map((program) => (program === chosen ? changed : program)) };
  });
}
