import { inspect } from "node:util";
import { preview } from "../../values/preview.js";
import { terminalText } from "../../values/terminal-text.js";
import { untilAborted } from "../../values/until-aborted.js";
import { printBriefly, printResult } from "../result.js";
import type { CliRunner } from "../runner.js";
import { CONVERSATION_NAME } from "../variable-names.js";
import { ConsoleAgent } from "./agent.js";
import { bindGetter, initialVariables } from "./bindings.js";
import { evaluate, trailingExpression } from "./evaluate.js";
import { ConsoleHelper } from "./helper.js";
import { NamedTypes } from "./named-types.js";
import { PromptHistory } from "./prompt-history.js";
import { type ConsoleContext, runPrompt } from "./prompts.js";
import { mayDeclare } from "./source-map.js";
import { type CodeStatement, type ConsoleStatement, readStatements } from "./statements.js";

const MAX_INSPECT_CHARS = 4_000;
const DOC_COMMENT = /^\s*\/\*\*((?!\*\/).)*\*\/\s*$/s;

/** The state of a console or a script: its variables, types and conversations. */
export class ConsoleSession implements ConsoleContext {
  readonly types = new NamedTypes();
  readonly prompts = new PromptHistory();
  readonly helper: ConsoleHelper;
  variables: Record<string, unknown> = {};
  agent: ConsoleAgent | undefined;
  #signal = new AbortController().signal;
  /** The previous statement, if it was only a doc comment. */
  #docComment = "";

  constructor(
    readonly runner: CliRunner,
    readonly path: string,
    private readonly interactive: boolean,
  ) {
    this.helper = new ConsoleHelper(runner, this.prompts, async (code, signal) => {
      for (const statement of await readStatements(code, false)) await this.run(statement, signal);
    });
  }

  /** Clears the variables, types and conversations. The model and the budget stay as they are. */
  async reset(): Promise<this> {
    const { record, replay, resume, continue: continues } = this.runner.flags;
    // Under a journal or in a script, each prompt is a separate invoke, so that a rerun finds its record by that prompt
    // alone.
    const converses = continues || (this.interactive && !(record ?? replay ?? resume));
    const isFirst = !this.agent;
    await this.agent?.close();
    this.agent = converses ? new ConsoleAgent(this.runner) : undefined;
    this.prompts.clear();
    // Otherwise --continue would bring back what was cleared.
    if (!isFirst) await this.agent?.markAsLatest();
    if (continues && isFirst) this.prompts.addStored((await this.agent?.continueLast()) ?? []);
    this.types.clear();
    this.helper.history = [];
    this.variables = await initialVariables(this.runner, this.path, () => this.#signal);
    bindGetter(this.variables, CONVERSATION_NAME, () => this.prompts.entries);
    bindGetter(this.variables, "helperHistory", () => this.helper.history);
    return this;
  }

  /** Runs a statement and prints its value. If `signal` aborts, rejects without waiting for the user's own code. */
  async run(statement: ConsoleStatement, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.#signal = signal;
    const { text } = statement;
    const comment = this.#docComment;
    this.#docComment = statement.kind === "code" && DOC_COMMENT.test(text) ? text : "";
    if (statement.kind === "help") return this.helper.help(statement.text, signal);
    const { json } = this.runner.flags;
    const abortable = <T>(work: () => Promise<T>) => this.runner.runForUser(signal, () => untilAborted(work(), signal));
    if (statement.kind === "prompt") {
      const { target } = statement;
      const { result } = await abortable(() => runPrompt(this, statement, signal));
      this.variables._ = result;
      if (target) this.variables[target] = result;
      else if (this.interactive && !json && typeof result !== "string") printBriefly(result);
      else printResult(result, json);
      return;
    }
    const declaring = statement.kind === "code" && mayDeclare(text);
    const original = declaring ? { text, comment, types: this.types.declarationsFor(text) } : undefined;
    const { trailing: value } = await abortable(() => evaluate(this, statement.parsed, statement.line, original));
    if (statement.kind === "inspect") {
      process.stdout.write(`${terminalText(await inspectText(statement.text, value))}\n`);
      return;
    }
    this.types.remember(statement.text);
    if (value === undefined || !this.#shouldPrint(statement)) return;
    this.variables._ = value;
    if (this.interactive) printBriefly(value);
    else printResult(value, json);
  }

  /** Whether to print the statement's value. In a script, an assignment or a final semicolon suppresses it. */
  #shouldPrint({ parsed: { program, javaScript } }: CodeStatement): boolean {
    const last = trailingExpression(program);
    const quiet = last?.expression.type === "AssignmentExpression" || javaScript[(last?.end ?? 0) - 1] === ";";
    return this.interactive || !quiet;
  }
}

/** The text for `?name`: the preview that a model would get, but for a function only the types in its signature. */
async function inspectText(name: string, value: unknown): Promise<string> {
  if (typeof value === "string") return inspect(value);
  const { text } = await preview(name, value, typeof value === "function" ? 50_000 : MAX_INSPECT_CHARS);
  if (typeof value !== "function") return text;
  const lines = text.split("\n");
  const named = new Set(lines[0]?.match(/\w+/g));
  const declared = (line: string) => /^(?:type|interface) (\w+)/.exec(line)?.[1];
  return lines.filter((line) => !declared(line) || named.has(declared(line) as string)).join("\n");
}
