import type { AnyNode, Identifier, Node, Program } from "acorn";
import { simple } from "acorn-walk";
import type { CodeReview, ReviewContext } from "../../core/repl.js";
import { lazyImport } from "../../values/lazy-import.js";
import { isClass, isFunction } from "../cell/declarations.js";
import { parseCell } from "../cell/parse.js";
import type { ReplSettings } from "../settings.js";
import { misusedAsyncCallback } from "./async-callbacks.js";
import { describeValue, type FoundWrite, findWrites } from "./input-writes.js";
import { argumentWithColon, argumentWithEquals } from "./named-arguments.js";
import { reviewSummary } from "./review.js";
import type { StatementSummary } from "./summary.js";
import { innerOf, uncalledFunctions } from "./uncalled.js";

/** One use of a name. `declaredAt` is the offset of a local variable's declaration, and absent for the REPL's. */
interface NameUse {
  readonly name: string;
  readonly start: number;
  readonly isRead: boolean;
  readonly declaredAt?: number;
}

/** The parts of eslint-scope's analysis that are used here. */
interface AnalysedScope {
  readonly references: readonly {
    identifier: Identifier;
    resolved: { scope: { type: string; block: Node }; identifiers: Node[] } | null;
    isRead(): boolean;
  }[];
}

/** The reserved names through which code can reach data. */
const HOLDS_DATA = /^(?:_|globalThis|fs|eval|arguments)$/;
/** Each write costs a pass over its statement. */
const MAX_WRITES = 100;
const UNNAMED_EXPORT =
  "Nothing was run: your code is inside a function that nothing calls. Write its statements at top level, without " +
  "the function and without `export`.";

const loadScopes = lazyImport(() => import("eslint-scope"));

async function usesIn(program: Program, reserved: ReadonlySet<string>): Promise<NameUse[]> {
  const { scopes } = (await loadScopes()).analyze(program, { ecmaVersion: 2022, sourceType: "module" });
  const uses = (scopes as unknown as AnalysedScope[]).flatMap(({ references }) =>
    references.flatMap((reference): NameUse[] => {
      const { identifier, resolved } = reference;
      const { name, start } = identifier;
      if (!resolved && reserved.has(name) && !HOLDS_DATA.test(name)) return [];
      const isLocal = resolved && resolved.scope.type !== "module";
      const declaredAt = isLocal ? (resolved.identifiers[0] ?? resolved.scope.block).start : undefined;
      return [{ name, start, isRead: reference.isRead(), declaredAt }];
    }),
  );
  const addImport = ({ start }: Node) => void uses.push({ name: "import", start, isRead: true });
  simple(program, { ImportExpression: addImport });
  return uses.sort((a, b) => a.start - b.start);
}

const contains = ({ start, end }: Node, offset: number) => offset >= start && offset < end;

/** A function that calls its own name calls itself, and not the input that had the name. */
function readsOf({ name, value }: FoundWrite, uses: readonly NameUse[]): string[] {
  if (!value) return [];
  const isOwn = (use: NameUse) => use.name === name && (isFunction(value) || isClass(value));
  return uses
    .filter((use) => contains(value, use.start) && !contains(value, use.declaredAt ?? -1) && !isOwn(use))
    .map((use) => use.name);
}

/** Splits items that are in source order among nodes that are too. */
function groupedBy<T>(nodes: readonly Node[], items: readonly T[], startOf: (item: T) => number): T[][] {
  let next = 0;
  return nodes.map(({ end }) => {
    const from = next;
    while (next < items.length && startOf(items[next] as T) < end) next++;
    return items.slice(from, next);
  });
}

function summarise(program: Program, writes: readonly FoundWrite[], allUses: readonly NameUse[]): StatementSummary[] {
  const nodes = program.body
    .map(innerOf)
    .flatMap((node): AnyNode[] => (node.type === "VariableDeclaration" ? node.declarations : [node]));
  const usesByNode = groupedBy(nodes, allUses, ({ start }) => start);
  const writesByNode = groupedBy(nodes, writes, ({ target }) => target.start);
  return nodes.map((node, at) => {
    const uses = usesByNode[at] ?? [];
    const names = (isRead: boolean) =>
      uses.flatMap((use) => (use.declaredAt === undefined && use.isRead === isRead ? use.name : []));
    const declared =
      node.type === "FunctionDeclaration" || node.type === "ClassDeclaration" ? node.id?.name : undefined;
    return {
      reads: names(true),
      writes: [...names(false), ...(declared ? [declared] : [])],
      inputWrites: (writesByNode[at] ?? []).map((write) => ({
        name: write.name,
        form: write.form,
        reads: readsOf(write, uses),
        ...describeValue(write.value),
      })),
    };
  });
}

/** Code that cannot be analysed passes, and the REPL then says what is wrong with it. */
export async function reviewCell(
  code: string,
  context: ReviewContext,
  { settings, reserved }: { settings: ReplSettings; reserved: ReadonlySet<string> },
): Promise<CodeReview> {
  try {
    const { program, javaScript } = await parseCell(code);
    const isUnnamedExport = (node: AnyNode) => node.type === "FunctionDeclaration" && !node.id;
    if (program.body.map(innerOf).some(isUnnamedExport)) return { problem: UNNAMED_EXPORT };
    const problem =
      (await argumentWithColon(code, javaScript)) ??
      argumentWithEquals(program, context.inputs) ??
      misusedAsyncCallback(program, context.inputs);
    if (problem) return { problem };
    const writes = findWrites(program, context.inputs).slice(0, MAX_WRITES);
    const statements = writes.length > 0 ? summarise(program, writes, await usesIn(program, reserved)) : [];
    return reviewSummary(code, { statements, uncalled: uncalledFunctions(program) }, context, settings);
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof RangeError) return {};
    throw error;
  }
}
