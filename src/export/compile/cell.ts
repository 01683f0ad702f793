import type { AnyNode, ExpressionStatement, Identifier, Node, Program } from "acorn";
import { analyze } from "eslint-scope";
import { parseCell } from "../../repl/cell/parse.js";
import { childrenOf, defers, isBranch, isLoop, propertyOf, within } from "./syntax.js";

/** `assign` is `x = 1` as a statement, which declares in a REPL, and `global` is `globalThis.x = 1`. */
export type Declaration = "const" | "let" | "var" | "function" | "class" | "import" | "assign" | "global";

/** One mention of a variable. */
export interface Use {
  /** An identifier, or `globalThis.name`. */
  readonly node: AnyNode;
  readonly name: string;
  /** What its mentions have in common: for a variable of the REPL, its name. */
  readonly variable: unknown;
  readonly writes: boolean;
  readonly declares?: Declaration;
  /** What is written, or with `part` what the written value is taken out of. */
  readonly value?: AnyNode;
  readonly part?: boolean;
}

interface Variable {
  readonly name: string;
  readonly scope: Scope;
  readonly defs: readonly { type: string; name: Identifier; node: AnyNode }[];
}

interface Scope {
  readonly type: string;
  readonly block: Node;
  readonly variables: readonly Variable[];
  readonly references: readonly {
    identifier: Identifier;
    resolved: Variable | null;
    writeExpr?: AnyNode | null;
    partial?: boolean;
    init?: boolean;
    isWrite(): boolean;
  }[];
}

export const isOfRepl = (use: Use | undefined): use is Use & { variable: string } => typeof use?.variable === "string";

/** The code of one turn, parsed as the REPL parsed it. */
export class Cell {
  readonly statements: readonly AnyNode[];
  readonly uses = new Map<Node, Use>();
  /** The variables of its blocks and functions. */
  readonly locals: { name: string; block: Node }[] = [];
  readonly #parents = new Map<Node, AnyNode>();

  static async of(text: string): Promise<Cell> {
    const { javaScript, program } = await parseCell(text);
    return new Cell(javaScript, program);
  }

  private constructor(
    /** Without types. */
    readonly source: string,
    readonly program: Program,
  ) {
    this.statements = program.body;
    for (const node of within(program)) for (const child of childrenOf(node)) this.#parents.set(child, node);
    const { scopes } = analyze(program, { ecmaVersion: 2022, sourceType: "module" }) as unknown as { scopes: Scope[] };
    for (const scope of scopes) this.#addReferences(scope);
    for (const scope of scopes) this.#addDeclarations(scope);
  }

  parentOf(node: Node): AnyNode | undefined {
    return this.#parents.get(node);
  }

  /** Innermost first. */
  ancestorsOf(node: Node): AnyNode[] {
    const ancestors = [];
    for (let at = this.parentOf(node); at; at = this.parentOf(at)) ancestors.push(at);
    return ancestors;
  }

  isDeferred(node: Node): boolean {
    return this.ancestorsOf(node).some(defers);
  }

  isInTry(node: Node): boolean {
    return this.ancestorsOf(node).some(({ type }) => type === "TryStatement");
  }

  /** Whether a use is `globalThis.name` or `typeof name`, neither of which throws if the variable is undefined. */
  isProbe({ node }: Use): boolean {
    const parent = this.parentOf(node);
    return node.type === "MemberExpression" || (parent?.type === "UnaryExpression" && parent.operator === "typeof");
  }

  usesIn(root: Node): Use[] {
    return within(root).flatMap((node) => this.uses.get(node) ?? []);
  }

  /** The variables of the REPL that a node mentions. */
  namesIn(root: Node): string[] {
    return this.usesIn(root).flatMap((use) => (isOfRepl(use) ? [use.name] : []));
  }

  /** Whether a node runs exactly once whenever its top-level statement gets that far. */
  isCertain(node: Node): boolean {
    return !this.ancestorsOf(node).some((above) => defers(above) || isLoop(above) || isBranch(above));
  }

  /** The last statement, if it is an expression, whose value the REPL shows and keeps as `_`. */
  get trailing(): ExpressionStatement | undefined {
    const last = this.statements.findLast(({ type }) => type !== "EmptyStatement");
    return last?.type === "ExpressionStatement" ? last : undefined;
  }

  textOf({ start, end }: Node): string {
    return this.source.slice(start, end);
  }

  #addReferences({ references }: Scope): void {
    for (const reference of references) {
      const { identifier, resolved } = reference;
      const parent = this.parentOf(identifier) as AnyNode;
      if (parent.type === "ExportSpecifier") continue;
      const local = resolved && resolved.scope.type !== "module";
      const property = !local && identifier.name === "globalThis" ? propertyOf(parent) : undefined;
      if (property !== undefined) {
        const above = this.parentOf(parent) as AnyNode;
        const value = above.type === "AssignmentExpression" && above.left === parent ? above.right : undefined;
        const declares = value && "global";
        this.uses.set(parent, { node: parent, name: property, variable: property, writes: !!value, value, declares });
        continue;
      }
      const { name } = identifier;
      const writes = reference.isWrite();
      const alone = parent.type === "AssignmentExpression" && parent.operator === "=" && writes;
      const statement = this.parentOf(parent);
      const declares = alone && statement?.type === "ExpressionStatement" && this.parentOf(statement) === this.program;
      this.uses.set(identifier, {
        ...{ node: identifier, name, variable: local ? resolved : name, writes },
        ...{ value: reference.writeExpr ?? undefined, part: reference.partial },
        declares: declares ? "assign" : undefined,
      });
    }
  }

  #addDeclarations({ type, block, variables }: Scope): void {
    for (const variable of variables) {
      // A class has a second variable of its name, which only its own body sees.
      const defs = variable.defs.filter((def) => type !== "class" || def.node.type !== "ClassDeclaration");
      if (type !== "module" && defs.length > 0) this.locals.push({ name: variable.name, block });
      for (const { type: kind, name: node, node: holder } of defs) {
        const declaration = this.parentOf(holder);
        const keyword = declaration?.type === "VariableDeclaration" && kind === "Variable" && declaration.kind;
        const declares = (keyword || /^(function|class|import)/.exec(kind.toLowerCase())?.[0]) as Declaration;
        const own = declares === "function" || declares === "class";
        this.uses.set(node, {
          ...this.uses.get(node),
          ...{ node, name: node.name, variable: type === "module" ? node.name : variable, writes: true, declares },
          ...(own && { value: holder }),
        });
      }
    }
  }
}
