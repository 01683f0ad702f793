declare module "prismjs/components/prism-core.js" {
  export type Tokens = string | Token | (string | Token)[];
  export interface Token {
    type: string;
    content: Tokens;
  }
  const Prism: {
    manual: boolean;
    languages: Record<string, unknown>;
    tokenize(text: string, grammar: unknown): Tokens;
  };
  export default Prism;
}

declare module "prismjs/components/*";
