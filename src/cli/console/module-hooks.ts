// Node's module hooks for `importFrom`. They never await, so they suit both `register` and `registerHooks`.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";

interface ResolveContext {
  readonly parentURL?: string;
}
type NextResolve<T> = (specifier: string, context: ResolveContext) => T;

/** Marks a specifier that encodes `[specifier, parent URL]`, since `import()` has no parameter for the parent. */
export const FROM_PREFIX = "jaz-from:";

const TYPESCRIPT = /^file:.*\.m?ts$/;

export function resolve<T>(given: string, context: ResolveContext, next: NextResolve<T>) {
  const [specifier, from] = given.startsWith(FROM_PREFIX)
    ? (JSON.parse(decodeURIComponent(given.slice(FROM_PREFIX.length))) as [string, string])
    : [given, context.parentURL];
  // Resolve to the running copy of the package, since only that copy has the console's model and budget.
  if (/^jaz-ts(\/|$)/.test(specifier)) return next(specifier, { ...context, parentURL: import.meta.url });
  if (from?.startsWith("file:") && /^\.\.?\//.test(specifier) && !existsSync(new URL(specifier, from))) {
    const typed = new URL(`${specifier.replace(/\.js$/, "")}.ts`, from);
    if (existsSync(typed)) return next(typed.href, { ...context, parentURL: from });
  }
  return next(specifier, { ...context, parentURL: from });
}

export function load<T, C>(url: string, context: C, next: (url: string, context: C) => T) {
  if (!TYPESCRIPT.test(url)) return next(url, context);
  const { transform } = createRequire(import.meta.url)("sucrase") as typeof import("sucrase");
  const options = { transforms: ["typescript" as const], disableESTransforms: true, filePath: url };
  return { format: "module", source: transform(readFileSync(new URL(url), "utf8"), options).code, shortCircuit: true };
}
