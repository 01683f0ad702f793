import { inspect } from "node:util";
import { preview } from "../../values/preview.js";
import { terminalText } from "../../values/terminal-text.js";
import { HISTORY_NAME } from "../names.js";
import { printBriefly, printResult } from "../result.js";
import type { Runner } from "../runner.js";
import { bindGetter, bindings } from "./bindings.js";
import { Conversation } from "./conversation.js";
import { evaluate, trailingExpression } from "./evaluate.js";
import { Helper } from "./helper.js";
import { NamedTypes } from "./named-types.js";
import { runPrompt, type Surroundings } from "./prompts.js";
import { mayDeclare } from "./source-map.js";
import { type Code, readStatements, type Statement } from "./statements.js";

const INSPECT_CHARS = 4_000;
const DOC_COMMENT = /^\s*\/\*\*((?!\*\/).)*\*\/\s*$/s;

/** The state of a console or a script: its variables, types and conversations. */
export class Session implements Surroundings {
  readonly types = new NamedTypes();
  readonly conversation = new Conversation();
  readonly helper: Helper;
  variables: Record<string, unknown> = {};
  #signal = new AbortController().signal;
  /** The statement before, if it was nothing but a doc comment. */
  #comment = "";

  constructor(
    readonly runner: Runner,
    readonly path: string,
    private readonly interactive: boolean,
  ) {
    this.helper = new Helper(runner, this.conversation, async (code, signal) => {
      for (const statement of await readStatements(code, false)) await this.run(statement, signal);
    });
  }

  /** Starts afresh, with the model and the budget as they are. */
  async reset(): Promise<this> {
    this.conversation.clear();
    this.types.forget();
    this.helper.history = [];
    this.variables = await bindings(this.runner, this.path, () => this.#signal);
    bindGetter(this.variables, HISTORY_NAME, () => this.conversation.entries);
    bindGetter(this.variables, "helperHistory", () => this.helper.history);
    return this;
  }

  /** Runs a statement and prints what it gives. Once `signal` aborts, the user's own code is no longer waited for. */
  async run(statement: Statement, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#signal = signal;
    const { text } = statement;
    const comment = this.#comment;
    this.#comment = statement.kind === "code" && DOC_COMMENT.test(text) ? text : "";
    if (statement.kind === "help") return this.helper.help(statement.text, signal);
    const { json } = this.runner.flags;
    const attend = <T>(work: () => Promise<T>) => this.runner.attend(signal, () => unlessAborted(signal, work()));
    if (statement.kind === "prompt") {
      const { target } = statement;
      const { result } = await attend(() => runPrompt(this, statement, signal));
      this.variables._ = result;
      if (target) this.variables[target] = result;
      else if (this.interactive && !json && typeof result !== "string") printBriefly(result);
      else printResult(result, json);
      return;
    }
    const declaring = statement.kind === "code" && mayDeclare(text);
    const written = declaring ? { text, comment, types: this.types.declarationsFor(text) } : undefined;
    const { trailing: value } = await attend(() => evaluate(this, statement.parsed, statement.line, written));
    if (statement.kind === "inspect") {
      process.stdout.write(`${terminalText(await explain(statement.text, value))}\n`);
      return;
    }
    this.types.learn(statement.text);
    if (value === undefined || !this.#echoes(statement)) return;
    this.variables._ = value;
    if (this.interactive) printBriefly(value);
    else printResult(value, json);
  }

  /** A script's output is its results, so there an assignment or a closing semicolon keeps a value out of it. */
  #echoes({ parsed: { program, javaScript } }: Code): boolean {
    const last = trailingExpression(program);
    const quiet = last?.expression.type === "AssignmentExpression" || javaScript[(last?.end ?? 0) - 1] === ";";
    return this.interactive || !quiet;
  }
}

/** What a model would read, less the types that a function's own signature does not name. */
async function explain(name: string, value: unknown): Promise<string> {
  if (typeof value === "string") return inspect(value);
  const { text } = await preview(name, value, typeof value === "function" ? 50_000 : INSPECT_CHARS);
  if (typeof value !== "function") return text;
  const lines = text.split("\n");
  const named = new Set(lines[0]?.match(/\w+/g));
  const declared = (line: string) => /^(?:type|interface) (\w+)/.exec(line)?.[1];
  return lines.filter((line) => !declared(line) || named.has(declared(line) as string)).join("\n");
}

function unlessAborted<T>(signal: AbortSignal, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abandon = () => reject(signal.reason);
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abandon));
  });
}
