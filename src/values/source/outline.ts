import { tsPlugin } from "@sveltejs/acorn-typescript";
import { type Comment, type Node, Parser } from "acorn";
import { cached } from "../once.js";
import { type CallForm, type SourcePrinter, sourcePrinter } from "./printer.js";
import { keyOf, patternText, type SourceNode, walk } from "./syntax.js";

/** A class, or an object literal. */
export interface MemberOwner {
  /** The offsets of the whole declaration. */
  readonly start: number;
  readonly end: number;
  /** The offset of the class or the literal itself. */
  readonly valueStart: number;
  readonly name: string | undefined;
  readonly doc: string | undefined;
  /** The members that are `private` or `protected`, or whose doc comment says so. */
  readonly hidden: Set<string>;
  /** Public fields and getters. */
  readonly fields: Map<string, { readonly type: string; readonly doc: string | undefined }>;
  /** The names of the types that the fields mention. */
  readonly uses: Set<string>;
}

export interface DeclaredFunction extends CallForm {
  /** The offsets from the start of the whole declaration to the start of the body. */
  readonly head: readonly [number, number];
  readonly start: number;
  readonly end: number;
  readonly line: number;
  readonly name: string | undefined;
  /** The parameters without their types. */
  readonly patterns: readonly string[];
  /** The function's `length` at run time. */
  readonly length: number;
  /** False for an overload, and in a declaration file. */
  readonly hasBody: boolean;
  readonly isAsync: boolean;
  readonly role: "function" | "constructor" | "method" | "static" | "accessor";
  readonly owner: MemberOwner | undefined;
  /** The offset of the enclosing block, or -1 at the top level. */
  readonly block: number;
  readonly uses: Set<string>;
}

/** The declarations of a file. */
export interface FileOutline {
  /** Absent for agent code. */
  readonly url: URL | undefined;
  readonly text: string;
  /** Whether the file is part of an installed package, as opposed to the user's own code. */
  readonly inLibrary: boolean;
  /** The offset at which each line begins. */
  readonly lineStarts: readonly number[];
  readonly functions: DeclaredFunction[];
  readonly classes: MemberOwner[];
  /** Each declaration's text is split around its name, since an import may rename it. */
  readonly types: Map<string, { readonly keyword: string; readonly rest: string; readonly uses: Set<string> }>;
  /** Imports and re-exports, by the name that they have in this file. */
  readonly imports: Map<string, { readonly from: string; readonly name: string }>;
  /** The specifiers of its `export *` statements. */
  readonly starExports: string[];
}

const FUNCTION = /^(Function(Declaration|Expression)|ArrowFunctionExpression|TSDeclare(Function|Method))$/;
const CLASS = /^Class(Declaration|Expression)$/;
const MEMBER = /^(MethodDefinition|PropertyDefinition|TSParameterProperty)$/;
const ANNOTATED = /^(VariableDeclarator|PropertyDefinition|TS(Method|Property)Signature)$/;
/** Nodes that wrap a function or a class and carry its name or doc comment, such as `export const f = …`. */
const WRAPPER =
  /^(VariableDeclarat|Property|MethodDefinition|Export|AssignmentExpression|ExpressionStatement|TSAs|TSSatisfies)/;
const KEYWORDS: Record<string, string> = {
  TSInterfaceDeclaration: "interface",
  TSTypeAliasDeclaration: "type",
  TSEnumDeclaration: "enum",
};
const parsers = new Map<string, typeof Parser>();

/** Whether a path is in an installed package. Deno and Bun can run packages from their caches. */
export const isLibraryPath = (path: string): boolean => /\/(node_modules|deno\/npm|\.bun\/install)\//.test(path);

export const lineStartsOf = (text: string): number[] => [
  0,
  ...Array.from(text.matchAll(/\r\n|[\r\n\u2028\u2029]/g), (end) => end.index + end[0].length),
];

export const parseTypeScript = (text: string): SourceNode => parse(text, "", []);

function parse(text: string, path: string, onComment: Comment[]): SourceNode {
  const flavour = { dts: /\.d\.[cm]?ts$/.test(path), jsx: /\.[jt]sx$/.test(path) };
  const parser = cached(parsers, JSON.stringify(flavour), () => Parser.extend(tsPlugin(flavour)));
  const lenient = { allowReturnOutsideFunction: true, allowAwaitOutsideFunction: true, checkPrivateFields: false };
  // Parsing as a script allows sloppy-mode code, and exports of names that are only types.
  const options = { ...lenient, allowImportExportEverywhere: true, locations: true, onComment };
  return parser.parse(text, { ...options, ecmaVersion: "latest", sourceType: "script" }) as Node;
}

/** Throws if the text does not parse. */
export function parseOutline(text: string, url?: URL): FileOutline {
  const comments: Comment[] = [];
  const program = parse(text, url?.pathname ?? "", comments);
  // In a user's file, only a doc comment is meant for callers.
  const print = sourcePrinter(text, comments, url === undefined);
  const declared = { functions: [], classes: [], types: new Map(), imports: new Map(), starExports: [] };
  const inLibrary = isLibraryPath(url?.pathname ?? "");
  const file: FileOutline = { url, text, inLibrary, lineStarts: lineStartsOf(text), ...declared };
  const owners = new Map<SourceNode | undefined, MemberOwner>();

  function addOwner(body: SourceNode, wrappers: readonly SourceNode[]): MemberOwner {
    const start = wrappers.at(-1)?.start ?? 0;
    const valueStart = wrappers[0]?.start ?? start;
    const facts = { start, end: body.end, valueStart, name: nameOf(wrappers), doc: print.doc(wrappers) };
    const owner: MemberOwner = { ...facts, hidden: new Set(), fields: new Map(), uses: new Set() };
    owners.set(body, owner);
    return owner;
  }

  function addFunction(wrappers: readonly SourceNode[], block: SourceNode | undefined): void {
    const place = { owner: owners.get(block), block: block && block !== program ? block.start : -1 };
    file.functions.push(declaredFunction(wrappers, place, print));
  }

  /** In a declaration file, a constant or a field has a function type or an object type in place of a value. */
  function addAnnotated(node: SourceNode, ancestors: readonly SourceNode[]): void {
    const wrappers = withWrappers(node, ancestors);
    const block = ancestors.at(-wrappers.length);
    const type = node.type === "TSMethodSignature" ? node : (node.id ?? node).typeAnnotation?.typeAnnotation;
    if (!type || (node.key && !owners.has(block))) return;
    if (type.type === "TSTypeLiteral" && node.id) addOwner(type, [type, ...wrappers]);
    if (type !== node && type.type !== "TSFunctionType") return;
    addFunction([{ ...type, params: type.parameters, returnType: type.typeAnnotation }, ...wrappers], block);
  }

  walk(program, (node, ancestors) => {
    if (ANNOTATED.test(node.type)) addAnnotated(node, ancestors);
    if (CLASS.test(node.type)) file.classes.push(addOwner(node.body as SourceNode, withWrappers(node, ancestors)));
    else if (node.type === "ObjectExpression") addOwner(node, withWrappers(node, ancestors));
    else if (MEMBER.test(node.type)) {
      addMember(node, owners.get(ancestors.findLast(({ type }) => type === "ClassBody")) as MemberOwner, print);
    } else if (FUNCTION.test(node.type)) {
      const wrappers = withWrappers(node, ancestors);
      addFunction(wrappers, ancestors.at(-wrappers.length));
    } else addTypeOrImport(node, file, print);
  });
  return file;
}

/** A node, followed by the `WRAPPER` nodes around it, innermost first. */
function withWrappers(node: SourceNode, ancestors: readonly SourceNode[]): SourceNode[] {
  const outside = ancestors.findLastIndex(({ type }) => !WRAPPER.test(type));
  return [node, ...ancestors.slice(outside + 1).reverse()];
}

function nameOf([node, wrapper]: readonly SourceNode[]): string | undefined {
  return node?.id?.name ?? (wrapper && (keyOf(wrapper) ?? wrapper.id?.name));
}

function declaredFunction(
  chain: readonly SourceNode[],
  place: Pick<DeclaredFunction, "owner" | "block">,
  print: SourcePrinter,
): DeclaredFunction {
  // In `const a = …, b = …`, the statement's doc comment belongs to `a` alone.
  const shared = chain.findIndex(({ declarations }, at) => declarations && declarations[0] !== chain[at - 1]);
  const wrappers = shared < 0 ? chain : chain.slice(0, shared);
  const [fn, wrapper] = wrappers as [SourceNode, SourceNode?];
  const parameters = (fn.params ?? []).filter(({ name }) => name !== "this").map((node) => node.parameter ?? node);
  const firstOptional = parameters.findIndex(({ type }) => type === "AssignmentPattern" || type === "RestElement");
  const uses = new Set<string>();
  return {
    ...print.form(fn, wrappers, uses),
    ...place,
    head: [(wrappers.at(-1) as SourceNode).start, (fn.body as SourceNode | undefined)?.start ?? fn.end],
    start: fn.start,
    end: fn.end,
    line: fn.loc?.start.line ?? 0,
    name: nameOf(wrappers),
    patterns: parameters.map(patternText),
    length: firstOptional < 0 ? parameters.length : firstOptional,
    hasBody: Boolean(fn.body),
    isAsync: fn.async === true,
    role: roleOf(wrapper),
    uses,
  };
}

function roleOf(wrapper: SourceNode | undefined): DeclaredFunction["role"] {
  if (!wrapper?.key) return "function";
  if (wrapper.kind === "get" || wrapper.kind === "set") return "accessor";
  return wrapper.kind === "constructor" ? "constructor" : wrapper.static ? "static" : "method";
}

function addMember(node: SourceNode, owner: MemberOwner, print: SourcePrinter): void {
  const field = node.parameter?.left ?? node.parameter;
  const name = field?.name ?? keyOf(node);
  if (name === undefined || node.key?.type === "PrivateIdentifier") return;
  const doc = print.doc([node]);
  const isTagged = /(^|\s)@(private|protected|internal)\b/.test(doc ?? "");
  if (isTagged || /^(private|protected)$/.test(node.accessibility ?? "")) {
    owner.hidden.add(name);
  } else if (!node.static && (node.type !== "MethodDefinition" || node.kind === "get")) {
    const annotation = node.kind === "get" ? (node.value as SourceNode).returnType : (field ?? node).typeAnnotation;
    owner.fields.set(name, { type: print.type(annotation, owner.uses), doc });
  }
}

function addTypeOrImport(node: SourceNode, file: FileOutline, print: SourcePrinter): void {
  const keyword = KEYWORDS[node.type];
  if (keyword && node.id?.name && !file.types.has(node.id.name)) {
    const uses = new Set<string>();
    file.types.set(node.id.name, { keyword, rest: print.type(node, uses, node.id.end, !file.inLibrary), uses });
  }
  const from = node.source?.value;
  if (typeof from !== "string") return;
  if (node.type === "ExportAllDeclaration" && !node.exported) file.starExports.push(from);
  for (const { local, imported, exported } of node.specifiers ?? []) {
    const [here, name] = exported ? [exported.name, local?.name] : [local?.name, imported?.name];
    if (here && name) file.imports.set(here, { from, name });
  }
}
