import { type AnyNode, type Comment, type Node, parse } from "acorn";
import type MagicString from "magic-string";
import type { Cell } from "./cell.js";
import type { Form } from "./declarations.js";
import { refusal } from "./error.js";
import { type Rewriting, rewriteImport } from "./globals.js";
import { unexported, within } from "./syntax.js";
import { escaped, KEPT_BREAK } from "./text.js";

const UNSAFE = /[^\P{Cc}\t\r\n]|[\u202a-\u202e\u2066-\u2069]|\p{Cs}/gu;
const LENIENT = {
  allowReturnOutsideFunction: true,
  allowAwaitOutsideFunction: true,
  allowImportExportEverywhere: true,
};

export const wrap = (code: MagicString, node: Node, callee: string): void => {
  const [open, close] = node.type === "SequenceExpression" ? ["((", "))"] : ["(", ")"];
  code.prependRight(node.start, callee + open).appendLeft(node.end, close);
};

/** Puts `await` before an expression, unless its value surely is no promise. */
export function awaited(code: MagicString, node: AnyNode): void {
  if (/^(Call|Member|Chain|New|TaggedTemplate|Import)Expression$|^Identifier$/.test(node.type)) {
    code.prependRight(node.start, "await ");
  } else if (/^(Conditional|Logical|Sequence)Expression$/.test(node.type)) wrap(code, node, "await ");
}

/**
 * Keeps the lines of literals from being indented, spells out characters that a terminal or an editor would obey,
 * and respells the comments that only a script may have.
 */
export function protectText({ step: { cell, where }, code }: Rewriting): void {
  const comments: Comment[] = [];
  parse(cell.source, { ecmaVersion: "latest", ...LENIENT, onComment: comments });
  const spellable: Node[] = [...comments];
  for (const { start } of comments) {
    const [opening] = /^(<!--|-->)/.exec(cell.source.slice(start, start + 4)) ?? [];
    if (opening) code.update(start, start + opening.length, "//");
  }
  for (const node of within(cell.program, ({ type }) => /^Import/.test(type))) {
    if (node.type !== "TemplateElement" && (node.type !== "Literal" || node.regex)) continue;
    for (const { index } of cell.textOf(node).matchAll(/\n/g))
      code.update(node.start + index, node.start + index + 1, KEPT_BREAK);
    const tagged = node.type === "TemplateElement" && cell.ancestorsOf(node)[1]?.type === "TaggedTemplateExpression";
    if (!tagged) spellable.push(node);
  }
  spellable.sort((a, b) => a.start - b.start);
  let next = 0;
  for (const { index, 0: mark } of cell.source.matchAll(UNSAFE)) {
    while ((spellable[next]?.end ?? Infinity) <= index) next++;
    const inside = (spellable[next]?.start ?? Infinity) <= index && cell.source[index - 1] !== "\\";
    if (inside) code.update(index, index + 1, escaped(mark));
    else if (!/[\v\f]/.test(mark))
      throw refusal(where, `holds the character ${escaped(mark)} where it cannot be spelled out`);
  }
}

/** Whether a statement would run into the next if it had no semicolon. */
function isOpenEnded(node: AnyNode): boolean {
  if (node.type === "IfStatement") return isOpenEnded(node.alternate ?? node.consequent);
  if (/^(For|ForIn|ForOf|While|Labeled)Statement$/.test(node.type))
    return isOpenEnded((node as { body: AnyNode }).body);
  return !/^(Block|Try|Switch)Statement$|^(Function|Class|Import)Declaration$/.test(node.type);
}

export function terminate(statement: AnyNode, { step, code }: Rewriting): void {
  const closed = step.cell.source[statement.end - 1] === ";";
  if (!closed && isOpenEnded(unexported(statement))) code.appendLeft(statement.end, ";");
}

/** Writes a top-level declaration in the form that was planned for it. */
export function redeclare(statement: AnyNode, form: Form | undefined, at: Rewriting): void {
  const { code } = at;
  const node = unexported(statement);
  if (node !== statement) code.remove(statement.start, node.start);
  if (node.type === "ImportDeclaration") rewriteImport(node, form, at);
  if (!form || form === "as written") return;
  const keyword = form === "assignment" ? "" : `${form} `;
  if (node.type === "ExpressionStatement") code.prependRight(node.start, keyword);
  else if ((node.type === "FunctionDeclaration" || node.type === "ClassDeclaration") && node.id) {
    // Without a name of its own, a function that calls itself gets the newest one, as it did in the REPL.
    if (node.type === "FunctionDeclaration") code.remove(node.id.start, node.id.end);
    code.prependRight(node.start, `${keyword}${node.id.name} = `).appendLeft(node.end, ";");
  } else if (node.type === "VariableDeclaration") {
    const { declarations } = node;
    code.remove(node.start, (declarations[0] as Node).start).prependRight((declarations[0] as Node).start, keyword);
    if (keyword) return;
    for (const { id, init, start, end } of declarations) {
      if (!init) code.appendLeft(end, " = undefined");
      else if (id.type === "ObjectPattern") code.prependRight(start, "(").appendLeft(end, ")");
    }
  }
}

/** The text of each statement, with the comments above it and beside it. */
export function pieces(cell: Cell, code: MagicString): Map<AnyNode, { lead: string; text: string }> {
  const found = new Map<AnyNode, { lead: string; text: string }>();
  const slice = (start: number, end: number) => (start < end ? code.slice(start, end) : "");
  let from = 0;
  for (const [at, statement] of cell.statements.entries()) {
    const next = cell.statements[at + 1]?.start;
    const gap = cell.source.slice(statement.end, next);
    const beside = next === undefined ? gap : (/^[ \t]*(\/\/.*)?\r?\n?/.exec(gap)?.[0] ?? "");
    const end = statement.end + beside.length;
    found.set(statement, { lead: slice(from, statement.start), text: slice(statement.start, end).trimEnd() });
    from = end;
  }
  return found;
}
