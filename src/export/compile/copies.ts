import type { AnyNode } from "acorn";
import type { VariableUse } from "./cell.js";
import type { EffectAnalysis } from "./effects.js";
import type { TurnStep } from "./steps.js";
import { type CallNode, encloses, isCall, isDeferring, isLoop, nodesIn, nodesInAll } from "./syntax.js";

/** Where data crosses between agent code and the host. The sandbox copied the agent's data there. */
export interface CopySites {
  /** Expressions that hand the agent's data to a host function, or store it in a host object. */
  readonly outgoing: ReadonlySet<AnyNode>;
  /** Expressions whose value is the host's: the results of calls, and data that is shared by storing it. */
  readonly incoming: ReadonlySet<AnyNode>;
  /** Calls after which the agent's data took on the changes to its copy. */
  readonly copyingBack: ReadonlySet<AnyNode>;
  /** Whether the code could tell a copy from the original, so that the workflow must copy too. */
  readonly observable: boolean;
  /** Whether the code may mutate an object that came from the host, and its caller had given it only a copy. */
  readonly changesHostData: boolean;
}

/** The subexpressions that an expression's value holds by reference. */
function partsOf(node: AnyNode): AnyNode[] {
  if (node.type === "ArrayExpression") return node.elements.flatMap((element) => (element ? partsOf(element) : []));
  if (node.type === "ObjectExpression") return node.properties.flatMap(partsOf);
  if (node.type === "Property") return partsOf(node.value);
  if (node.type === "SpreadElement") return partsOf(node.argument);
  const field = node.type === "MemberExpression" && !node.computed && "name" in node.property ? node.property.name : "";
  return /^(length|size)$/.test(field) ? [] : [node];
}

/** With `shares`, stored data was not copied, and an argument took on what its function had changed in the copy. */
export function findCopySites(steps: readonly TurnStep[], effects: EffectAnalysis, shares: boolean): CopySites {
  const { variables } = effects;
  const statements = steps.flatMap((step) => step.statements);
  const functions = nodesInAll(statements).filter((node) => variables.isNamedFunction(node));
  const all = effects.ofAll([...statements, ...functions.map((node) => (node as { body: AnyNode }).body)]);
  const changed = new Set(
    all.flatMap(({ kind, target }) => (kind === "change" && target ? [variables.rootUseOf(target)?.variable] : [])),
  );
  const [outgoing, incoming, copyingBack] = [new Set<AnyNode>(), new Set<AnyNode>(), new Set<AnyNode>()];
  let observable = false;

  const agentValuesIn = (node: AnyNode) =>
    partsOf(node).flatMap((part) => {
      const use = variables.rootUseOf(part);
      return use && variables.isAgentValue(use.node) ? [use] : [];
    });

  function isUsedLater(use: VariableUse): boolean {
    const cell = variables.cellOf(use.node);
    const repeats = cell.ancestorsOf(use.node).find((above) => isLoop(above) || isDeferring(above));
    const isOutside = ({ node }: VariableUse) => variables.cellOf(node) !== cell || !encloses(repeats as AnyNode, node);
    const uses = variables.usesOf(use.variable);
    return uses.at(-1) !== use || (repeats !== undefined && uses.some(isOutside));
  }

  /** What a function left in its `this`, or in a host object that it was given, was shared from then on. */
  const mayShareArguments = ({ callee, arguments: values }: CallNode) =>
    callee.type === "MemberExpression" || values.some((value) => variables.isHostValue(value));

  for (const { kind, node, target } of all) {
    if (!target || (kind !== "call" && kind !== "change")) continue;
    const values = isCall(node) ? node.arguments : node.type === "AssignmentExpression" ? [node.right] : [];
    const isInvoke = variables.isFromGlobal(target, "invoke");
    const changesLater = (use: VariableUse) => changed.has(use.variable) && isUsedLater(use);
    if (isInvoke && !shares) observable ||= values.flatMap(agentValuesIn).some(changesLater);
    else if (isInvoke || variables.isHostValue(target)) {
      const isStore = shares && kind === "change";
      const getsOriginal = isCall(node) && mayShareArguments(node);
      // Unless the agent goes on to change it, a copy that takes the function's changes is as good as the original.
      const handed = values.filter((value) =>
        agentValuesIn(value).some((use) => !shares || isStore || (!getsOriginal && changesLater(use))),
      );
      const sites = isStore ? incoming : outgoing;
      for (const value of handed) sites.add(value.type === "SpreadElement" ? value.argument : value);
      observable ||= !isStore && handed.flatMap(agentValuesIn).some(isUsedLater);
      const parent = variables.parentOf(node);
      const chained =
        parent?.type === "ChainExpression" || nodesIn(node).some((inner) => "optional" in inner && inner.optional);
      if (kind === "call" && !chained && parent?.type !== "ExpressionStatement" && !isInvoke) incoming.add(node);
      if (shares && kind === "call" && handed.length > 0) {
        copyingBack.add(parent?.type === "ChainExpression" ? parent : node);
      }
    }
  }
  const changesHostData = !shares && all.some(({ kind, external }) => kind === "change" && external);
  return { outgoing, incoming, copyingBack, observable, changesHostData };
}
