import type { AnyNode } from "acorn";
import type { Use } from "./cell.js";
import type { Effects } from "./effects.js";
import type { Step } from "./steps.js";
import { defers, encloses, isCall, isLoop, nodesInAll, within } from "./syntax.js";

/** Where data crosses between the agent and the host. The sandbox copies what the agent made. */
export interface Crossings {
  /** Expressions that hand the agent's data to a host function, or store it in a host object. */
  readonly leaving: ReadonlySet<AnyNode>;
  /** Calls whose result is the host's. */
  readonly arriving: ReadonlySet<AnyNode>;
  /** Whether the code may tell a copy from the original. */
  readonly matter: boolean;
  /** Whether it may change an object that it was given. */
  readonly changesGiven: boolean;
}

/** The parts of an expression that become part of its value as they are. */
function partsOf(node: AnyNode): AnyNode[] {
  if (node.type === "ArrayExpression") return node.elements.flatMap((element) => (element ? partsOf(element) : []));
  if (node.type === "ObjectExpression") return node.properties.flatMap(partsOf);
  if (node.type === "Property") return partsOf(node.value);
  if (node.type === "SpreadElement") return partsOf(node.argument);
  const field = node.type === "MemberExpression" && !node.computed && "name" in node.property ? node.property.name : "";
  return /^(length|size)$/.test(field) ? [] : [node];
}

export function crossingsOf(steps: readonly Step[], effects: Effects): Crossings {
  const { variables } = effects;
  const statements = steps.flatMap((step) => step.statements);
  const functions = nodesInAll(statements).filter((node) => variables.isNamedFunction(node));
  const all = effects.ofAll([...statements, ...functions.map((node) => (node as { body: AnyNode }).body)]);
  const changed = new Set(
    all.flatMap(({ kind, target }) => (kind === "change" && target ? [variables.rootUseOf(target)?.variable] : [])),
  );
  const [leaving, arriving] = [new Set<AnyNode>(), new Set<AnyNode>()];
  let matter = false;

  const madeIn = (node: AnyNode) =>
    partsOf(node).flatMap((part) => {
      const use = variables.rootUseOf(part);
      return use && variables.isMade(use.node) ? [use] : [];
    });

  function isSeenAgain(use: Use): boolean {
    const cell = variables.cellOf(use.node);
    const repeats = cell.ancestorsOf(use.node).find((above) => isLoop(above) || defers(above));
    const isOutside = ({ node }: Use) => variables.cellOf(node) !== cell || !encloses(repeats as AnyNode, node);
    const mentions = variables.mentionsOf(use.variable);
    return mentions.at(-1) !== use || (repeats !== undefined && mentions.some(isOutside));
  }

  for (const { kind, node, target } of all) {
    if (!target || (kind !== "call" && kind !== "change")) continue;
    const values = isCall(node) ? node.arguments : node.type === "AssignmentExpression" ? [node.right] : [];
    if (variables.isFrom(target, "invoke")) {
      matter ||= values.flatMap(madeIn).some((use) => changed.has(use.variable) && isSeenAgain(use));
    } else if (variables.isGiven(target)) {
      const handed = values.filter((value) => madeIn(value).length > 0);
      for (const value of handed) leaving.add(value.type === "SpreadElement" ? value.argument : value);
      matter ||= handed.flatMap(madeIn).some(isSeenAgain);
      const parent = variables.parentOf(node);
      const chained =
        parent?.type === "ChainExpression" || within(node).some((inner) => "optional" in inner && inner.optional);
      if (kind === "call" && !chained && parent?.type !== "ExpressionStatement") arriving.add(node);
    }
  }
  return { leaving, arriving, matter, changesGiven: all.some(({ kind, outside }) => kind === "change" && outside) };
}
