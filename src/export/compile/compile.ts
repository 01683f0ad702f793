// The workflow compiler. write-module.ts drives it: program.ts analyses each invoke, functions.ts merges invokes that
// ran the same code, dispatch-rules.ts maps calls of `invoke` to those functions, and write-*.ts emit the source.
import type { Trace, TraceInvoke } from "../../journal/trace.js";
import { UsageError } from "../../values/errors.js";
import { checkKeys } from "../../values/options.js";
import { refusal } from "./error.js";
import { oneLine, proseList, quoted } from "./text.js";

export interface CompileOptions {
  /** Which run of a trace that holds several: its `key`, or its place counted from 0. */
  root?: string | number;
}

function rootOf({ roots }: Trace, choice: CompileOptions["root"]): TraceInvoke {
  if (roots.length === 0) throw refusal("the trace", "holds no invoke");
  const keyed = roots.findLast(({ key }) => key !== undefined && key === choice);
  const indexed = /^\d+$/.test(String(choice)) ? roots[Number(choice)] : undefined;
  const root = choice === undefined && roots.length === 1 ? roots[0] : (keyed ?? indexed);
  if (root) return root;
  const keys = roots.flatMap(({ key }) => (key === undefined ? [] : [quoted(oneLine(key, 40))]));
  const problem =
    choice === undefined ? `holds ${roots.length} runs` : `has no run ${quoted(oneLine(String(choice), 40))}`;
  const byKey = keys.length > 0 ? `, or to a key: ${proseList(keys, 5)}` : "";
  throw new UsageError(`The trace ${problem}. Set root to a number from 0 to ${roots.length - 1}${byKey}.`);
}

/**
 * Gives the source of an ES module that does what a recorded run did, with no model and no dependency. Its default
 * export takes the inputs. Throws a `CompileError` with the reason if the module would do something else.
 */
export async function compileWorkflow(trace: Trace, options: CompileOptions = {}): Promise<string> {
  if (!Array.isArray(trace?.roots)) throw new UsageError("compileWorkflow takes a trace: pass await readTrace(path).");
  checkKeys("compileWorkflow", options, ["root"]);
  if (trace.foreign) {
    const author = oneLine(trace.foreign.name, 60);
    throw refusal(`${author} wrote this trace,`, "and only TypeScript that jaz-ts ran can be compiled");
  }
  const root = rootOf(trace, options.root);
  const { writeModule } = await import("./write-module.js");
  return writeModule(root).catch((error: unknown) => {
    throw error instanceof RangeError ? refusal("its code", "is too large or nested too deeply") : error;
  });
}
