import type { AnyNode, ExpressionStatement, Identifier, Node, Program } from "acorn";
import { analyze } from "eslint-scope";
import { parseCell } from "../../repl/cell/parse.js";
import { childrenOf, isBranch, isDeferring, isLoop, nodesIn, propertyOf } from "./syntax.js";

/** `assign` is the statement `x = 1`, which declares `x` in a REPL. `global` is `globalThis.x = 1`. */
type DeclarationKind = "const" | "let" | "var" | "function" | "class" | "import" | "assign" | "global";

/** One read, write or declaration of a variable. */
export interface VariableUse {
  /** An identifier, or `globalThis.name`. */
  readonly node: AnyNode;
  readonly name: string;
  /** Identifies the variable: the name for a top-level REPL variable, and an `EslintVariable` for a local. */
  readonly variable: unknown;
  readonly writes: boolean;
  readonly declares?: DeclarationKind;
  /** The value written. With `partial` (destructuring, `for…of`), the variable gets only a part of it. */
  readonly value?: AnyNode;
  readonly partial?: boolean;
}

interface EslintVariable {
  readonly name: string;
  readonly scope: EslintScope;
  readonly defs: readonly { type: string; name: Identifier; node: AnyNode }[];
}

interface EslintScope {
  readonly type: string;
  readonly block: Node;
  readonly variables: readonly EslintVariable[];
  readonly references: readonly {
    identifier: Identifier;
    resolved: EslintVariable | null;
    writeExpr?: AnyNode | null;
    partial?: boolean;
    isWrite(): boolean;
  }[];
}

export const isReplVariable = (use: VariableUse | undefined): use is VariableUse & { variable: string } =>
  typeof use?.variable === "string";

/** The code of one turn, parsed as the REPL parsed it. */
export class TurnCell {
  readonly statements: readonly AnyNode[];
  readonly uses = new Map<Node, VariableUse>();
  /** The variables declared inside the cell's blocks and functions. */
  readonly locals: { name: string; block: Node }[] = [];
  readonly #parents = new Map<Node, AnyNode>();

  static async of(text: string): Promise<TurnCell> {
    const { javaScript, program } = await parseCell(text);
    return new TurnCell(javaScript, program);
  }

  private constructor(
    /** The code as JavaScript, with its types stripped. */
    readonly source: string,
    readonly program: Program,
  ) {
    this.statements = program.body;
    for (const node of nodesIn(program)) for (const child of childrenOf(node)) this.#parents.set(child, node);
    const scopes = analyze(program, { ecmaVersion: 2022, sourceType: "module" }).scopes as unknown as EslintScope[];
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

  /** Whether a node is inside a function or class body, and so may run later or never. */
  isDeferred(node: Node): boolean {
    return this.ancestorsOf(node).some(isDeferring);
  }

  isInTry(node: Node): boolean {
    return this.ancestorsOf(node).some(({ type }) => type === "TryStatement");
  }

  /** Whether a use is `globalThis.name` or `typeof name`, neither of which throws if the variable is undefined. */
  isProbe({ node }: VariableUse): boolean {
    const parent = this.parentOf(node);
    return node.type === "MemberExpression" || (parent?.type === "UnaryExpression" && parent.operator === "typeof");
  }

  usesIn(root: Node): VariableUse[] {
    return nodesIn(root).flatMap((node) => this.uses.get(node) ?? []);
  }

  /** The names of the top-level REPL variables that a node uses. */
  namesIn(root: Node): string[] {
    return this.usesIn(root).flatMap((use) => (isReplVariable(use) ? [use.name] : []));
  }

  /** Whether a node runs exactly once whenever its top-level statement gets that far. */
  runsExactlyOnce(node: Node): boolean {
    return !this.ancestorsOf(node).some((above) => isDeferring(above) || isLoop(above) || isBranch(above));
  }

  /** The last statement, if it is an expression, whose value the REPL shows and keeps as `_`. */
  get trailing(): ExpressionStatement | undefined {
    const last = this.statements.findLast(({ type }) => type !== "EmptyStatement");
    return last?.type === "ExpressionStatement" ? last : undefined;
  }

  textOf({ start, end }: Node): string {
    return this.source.slice(start, end);
  }

  #addReferences({ references }: EslintScope): void {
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
        ...{ value: reference.writeExpr ?? undefined, partial: reference.partial },
        declares: declares ? "assign" : undefined,
      });
    }
  }

  #addDeclarations({ type, block, variables }: EslintScope): void {
    for (const variable of variables) {
      // A class has a second variable of its name, which only its own body sees.
      const defs = variable.defs.filter((def) => type !== "class" || def.node.type !== "ClassDeclaration");
      if (type !== "module" && defs.length > 0) this.locals.push({ name: variable.name, block });
      for (const { type: kind, name: node, node: holder } of defs) {
        const declaration = this.parentOf(holder);
        const keyword = declaration?.type === "VariableDeclaration" && kind === "Variable" && declaration.kind;
        const declares = (keyword || /^(function|class|import)/.exec(kind.toLowerCase())?.[0]) as DeclarationKind;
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
