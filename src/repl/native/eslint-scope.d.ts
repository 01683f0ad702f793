declare module "eslint-scope" {
  import type { Node } from "acorn";

  interface Scope {
    readonly type: string;
    readonly block: Node;
    readonly references: readonly { identifier: Node; resolved: { scope: Scope } | null }[];
  }

  export function analyze(program: Node, options: { ecmaVersion: number; sourceType: string }): { scopes: Scope[] };
}
