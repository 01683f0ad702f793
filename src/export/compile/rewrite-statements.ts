import { type AnyNode, type Comment, type Node, parse } from "acorn";
import type MagicString from "magic-string";
import type { TurnCell } from "./cell.js";
import type { DeclarationForm } from "./declarations.js";
import { refusal } from "./error.js";
import { type RewriteContext, rewriteImport } from "./rewrite-globals.js";
import { nodesIn, withoutExport } from "./syntax.js";
import { escapeUnsafe, LITERAL_NEWLINE } from "./text.js";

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

/** Puts `await` before an expression, unless its value certainly is not a promise. */
export function insertAwait(code: MagicString, node: AnyNode): void {
  if (/^(Call|Member|Chain|New|TaggedTemplate|Import)Expression$|^Identifier$/.test(node.type)) {
    code.prependRight(node.start, "await ");
  } else if (/^(Conditional|Logical|Sequence)Expression$/.test(node.type)) wrap(code, node, "await ");
}

/**
 * Protects multi-line literals from indentation, escapes control and bidirectional characters, and turns HTML-style
 * comments, which a module may not have, into `//` comments.
 */
export function protectText({ step: { cell, where }, code }: RewriteContext): void {
  const comments: Comment[] = [];
  parse(cell.source, { ecmaVersion: "latest", ...LENIENT, onComment: comments });
  const escapable: Node[] = [...comments];
  for (const { start } of comments) {
    const [opening] = /^(<!--|-->)/.exec(cell.source.slice(start, start + 4)) ?? [];
    if (opening) code.update(start, start + opening.length, "//");
  }
  for (const node of nodesIn(cell.program, ({ type }) => /^Import/.test(type))) {
    if (node.type !== "TemplateElement" && (node.type !== "Literal" || node.regex)) continue;
    for (const { index } of cell.textOf(node).matchAll(/\n/g))
      code.update(node.start + index, node.start + index + 1, LITERAL_NEWLINE);
    const tagged = node.type === "TemplateElement" && cell.ancestorsOf(node)[1]?.type === "TaggedTemplateExpression";
    if (!tagged) escapable.push(node);
  }
  escapable.sort((a, b) => a.start - b.start);
  let next = 0;
  for (const { index, 0: mark } of cell.source.matchAll(UNSAFE)) {
    while ((escapable[next]?.end ?? Infinity) <= index) next++;
    const inside = (escapable[next]?.start ?? Infinity) <= index && cell.source[index - 1] !== "\\";
    if (inside) code.update(index, index + 1, escapeUnsafe(mark));
    else if (!/[\v\f]/.test(mark))
      throw refusal(where, `holds the character ${escapeUnsafe(mark)} where it cannot be spelled out`);
  }
}

/** Whether a statement would run into the next if it had no semicolon. */
function isOpenEnded(node: AnyNode): boolean {
  if (node.type === "IfStatement") return isOpenEnded(node.alternate ?? node.consequent);
  if (/^(For|ForIn|ForOf|While|Labeled)Statement$/.test(node.type))
    return isOpenEnded((node as { body: AnyNode }).body);
  return !/^(Block|Try|Switch)Statement$|^(Function|Class|Import)Declaration$/.test(node.type);
}

export function addSemicolon(statement: AnyNode, { step, code }: RewriteContext): void {
  const closed = step.cell.source[statement.end - 1] === ";";
  if (!closed && isOpenEnded(withoutExport(statement))) code.appendLeft(statement.end, ";");
}

/** Writes a top-level declaration in the form that was planned for it. */
export function redeclare(statement: AnyNode, form: DeclarationForm | undefined, at: RewriteContext): void {
  const { code } = at;
  const node = withoutExport(statement);
  if (node !== statement) code.remove(statement.start, node.start);
  if (node.type === "ImportDeclaration") rewriteImport(node, form, at);
  if (!form || form === "as written") return;
  const keyword = form === "assignment" ? "" : `${form} `;
  if (node.type === "ExpressionStatement") code.prependRight(node.start, keyword);
  else if ((node.type === "FunctionDeclaration" || node.type === "ClassDeclaration") && node.id) {
    // Once anonymous, a recursive function calls the variable's newest value, as it did in the REPL.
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

/** The rewritten text of each statement with its trailing comment, and in `lead` the comments above it. */
export function statementTexts(cell: TurnCell, code: MagicString): Map<AnyNode, { lead: string; text: string }> {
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
