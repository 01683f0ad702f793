import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { currentOptions } from "../../index.js";
import { withSlashes } from "../../repl/policy/allow-list.js";
import { replKindOf } from "../repl-choice.js";
import type { CliRunner } from "../runner.js";
import { redactKeys } from "../setup/keys.js";
import { ENTRY_POINTS } from "./bindings.js";

export const PACKAGE_ROOT = fileURLToPath(new URL("../../..", import.meta.url));

export const HELPER_TASK = `You help the user of the jaz console, a TypeScript REPL for the package jaz-ts. Deal with \`request\`.
- For a question, return { kind: "answer", text } with a few plain sentences.
- To do something in the console, return { kind: "code", text } with the shortest TypeScript that does it. The user reads it and decides whether it runs. The package's API is bound there, so it needs no imports. Do not run it here.
- \`reference\` has the console's manual and lists the other pages. Print one with fs.readFile when you need it, and do not guess at an API.
- To change the model or its options, prefer switchModel. Never ask for a key or put one in code: setCredential(provider) asks for it safely.`;

/** The helper's reference text: the console's manual, the API's names, and an index of the other docs. */
export async function referenceText(): Promise<string> {
  const docs = withSlashes(join(PACKAGE_ROOT, "docs"));
  const read = (name: string) => readFileSync(join(docs, name), "utf8");
  const pages = readdirSync(docs, { recursive: true, encoding: "utf8" })
    .map(withSlashes)
    .filter((name) => name.endsWith(".md"))
    .map((name) => `${docs}/${name}: ${[...read(name).matchAll(/^##? (.*)/gm)].map(([, title]) => title).join("; ")}`);
  const names = Object.entries(ENTRY_POINTS).map(async ([name, load]) => {
    return `${name}: ${Object.keys(await load()).join(", ")}`;
  });
  const source = `Declarations (.d.ts) and code (.js) are under ${withSlashes(join(PACKAGE_ROOT, "dist"))}.`;
  return [
    read("reference/console.md"),
    "# Bound names",
    ...(await Promise.all(names)),
    "# Pages",
    ...pages,
    source,
  ].join("\n");
}

const ENGINE_OPTIONS = ["memoryMb", "totalMemoryMb", "engine", "thread", "python"];

const pick = (values: object | undefined, names: readonly string[]) =>
  Object.fromEntries(Object.entries(values ?? {}).filter(([name]) => names.includes(name)));

/** The current settings, for the helper. Fields are allow-listed, so a new option cannot leak by mistake. */
export function settingsText({ choice, flags, settings }: CliRunner): string {
  const { model, hooks = [], scope = {}, repl } = currentOptions();
  const { baseUrl } = choice?.options ?? {};
  const shown = {
    model: typeof model === "object" ? ("modelId" in model ? model.modelId : model.id) : model,
    server: baseUrl && new URL(baseUrl).origin,
    modelOptions: pick(choice?.options, ["temperature", "topP", "seed", "maxOutputTokens", "price", "contextWindow"]),
    repl: replKindOf(flags, settings),
    replPolicy: repl?.describe({ recursion: true, history: true }).policy,
    replOptions: pick(settings.replOptions, ["timeoutMs", "maxTimeoutMs", "allowThrow", ...ENGINE_OPTIONS]),
    flags: pick(flags, ["engine", "python", "maxCost", "maxCalls", "maxRecursion", "returns", "json", "trace", "log"]),
    hooks: hooks.map(({ name }) => name),
    scope: Object.keys(scope),
  };
  return redactKeys(JSON.stringify(shown));
}
