import { createContext, Script } from "node:vm";
import { type Schema, type SchemaDraft, validate } from "@cfworker/json-schema";
import { messageOf, UsageError } from "../errors.js";
import { type CompiledSchema, limitsFor, type SchemaOptions } from "./contract.js";
import { jsonCopy } from "./json-copy.js";
import { oneLine, problemOf, SchemaMismatch } from "./problem.js";
import { renderer } from "./render.js";
import { audit } from "./schema-audit.js";
import { countUses, openDocument } from "./schema-document.js";
import { explain } from "./schema-errors.js";
import { FEW_VALUES, MAX_VALUES } from "./size.js";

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
    const document = openDocument(schema, options);
    return { document, ...audit(document, options), ...renderer(document) };
  } catch (cause) {
    const reason = oneLine(messageOf(cause), 300).replace(/\.$/, "");
    throw new UsageError(`${options.name} is not a usable JSON Schema: ${reason}.`, { cause });
  }
}

export function jsonSchemaShape(schema: object, options: SchemaOptions): CompiledSchema {
  const { document, recursive, whole, part } = prepare(schema, options);
  const draft = draftOf(document.root, [...countUses(document).keys()]);
  return {
    type: whole,
    async check(value) {
      try {
        const { copy, values } = jsonCopy(value, { values: MAX_VALUES, depth: MAX_DEPTH });
        return within(limitsFor(options).checkMs, () => {
          const { valid, errors } = validate(
            copy,
            document.root,
            draft,
            document.lookup,
            recursive || values > FEW_VALUES,
          );
          return valid ? { value } : { problem: problemOf(explain(document, part, copy, errors)) };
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
