import { createContext, Script } from "node:vm";
import { type Schema, type SchemaDraft, validate } from "@cfworker/json-schema";
import { messageOf, UsageError } from "../errors.js";
import { type CompiledSchema, limitsFor, type SchemaOptions } from "./contract.js";
import { jsonCopy } from "./json-copy.js";
import { auditSchema } from "./json-schema-audit.js";
import { countUses, loadDocument } from "./json-schema-document.js";
import { toMismatches } from "./json-schema-errors.js";
import { typeRenderer } from "./json-schema-render.js";
import { describeMismatches, oneLine, SchemaMismatch } from "./mismatch.js";
import { MAX_CHECKED_VALUES, MAX_VALUES_FOR_ALL_ERRORS } from "./size.js";

const MAX_DEPTH = 256;

const slot = createContext({ work: undefined });
const callWork = new Script("work()");

/** Node's one way to interrupt synchronous code. Formats, `uniqueItems` and recursive unions can all run away. */
function within<T>(timeout: number, work: () => T): T {
  slot.work = work;
  try {
    return callWork.runInContext(slot, { timeout });
  } catch (error) {
    if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new SchemaMismatch(`checking it took over ${timeout / 1000} seconds; make it smaller or less deep`);
  } finally {
    slot.work = undefined;
  }
}

function draftOf(root: Schema, schemas: readonly Schema[]): SchemaDraft {
  const flagged = schemas.some((schema) =>
    [typeof schema.exclusiveMinimum, typeof schema.exclusiveMaximum].includes("boolean"),
  );
  if (flagged || /draft-04/.test(String(root.$schema))) return "4";
  return /draft-0[67]/.test(String(root.$schema)) ? "7" : "2020-12";
}

function prepare(schema: object, options: SchemaOptions) {
  try {
    const document = loadDocument(schema, options);
    return { document, ...auditSchema(document, options), ...typeRenderer(document) };
  } catch (cause) {
    const reason = oneLine(messageOf(cause), 300).replace(/\.$/, "");
    throw new UsageError(`${options.name} is not a usable JSON Schema: ${reason}.`, { cause });
  }
}

export function compileJsonSchema(schema: object, options: SchemaOptions): CompiledSchema {
  const { document, recursive, whole, part } = prepare(schema, options);
  const draft = draftOf(document.root, [...countUses(document).keys()]);
  return {
    type: whole,
    async check(value) {
      try {
        const { copy, values } = jsonCopy(value, { values: MAX_CHECKED_VALUES, depth: MAX_DEPTH });
        return within(limitsFor(options).checkMs, () => {
          const { valid, errors } = validate(
            copy,
            document.root,
            draft,
            document.lookup,
            recursive || values > MAX_VALUES_FOR_ALL_ERRORS,
          );
          return valid ? { value } : { problem: describeMismatches(toMismatches(document, part, copy, errors)) };
        });
      } catch (error) {
        if (error instanceof SchemaMismatch) return { problem: error.message };
        if (error instanceof RangeError)
          return { problem: "it is nested too deeply or has too many mismatches to list" };
        if (error instanceof URIError) return { problem: "one of its keys is not valid Unicode" };
        throw error;
      }
    },
  };
}
