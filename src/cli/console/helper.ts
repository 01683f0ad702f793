import { join } from "node:path";
import { IterationLimitError } from "../../hooks/errors.js";
import { plural } from "../../hooks/format.js";
import { iterationLimit } from "../../hooks/limits/iteration-limit.js";
import { recursionLimit } from "../../hooks/limits/recursion-limit.js";
import { validateReturn } from "../../hooks/validation/validate-return.js";
import { currentOptions, invoke } from "../../index.js";
import { codeOnly } from "../../protocol/code-only.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";
import { AuthenticationError, JazError, messageOf } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { assertNoKeys } from "../invoke-prompt.js";
import { literalGlob } from "../repl-choice.js";
import { errorSentence, errorWithoutAdvice, note } from "../report.js";
import { printResult } from "../result.js";
import type { CliRunner } from "../runner.js";
import { redactKeys } from "../setup/keys.js";
import { setup } from "../setup/wizard.js";
import { canAsk, confirm, forReview } from "../terminal/questions.js";
import { HELPER_TASK, PACKAGE_ROOT, referenceText, settingsText } from "./helper-prompt.js";
import { formatLatest, type PromptHistory } from "./prompt-history.js";
import { readStatements } from "./statements.js";

interface HelperReply {
  readonly kind: "answer" | "code";
  readonly text: string;
}

interface HelperEntry extends HelperReply {
  readonly request: string;
  /** Set for code only. "shown" means that there was no terminal at which to confirm it. */
  outcome?: "shown" | "declined" | "succeeded" | "failed";
  error?: string;
}

/** The turn limit of each successive attempt. */
const TURN_LIMITS = [3, 10, 20, 40];
const MAX_ENTRIES = 50;
const MAX_TEXT_CHARS = 4_000;
const MAX_TRANSCRIPT_CHARS = 12_000;
const MAX_CODE_CHARS = 10_000;

/** Answers `%` lines. Its model gets only text, never live values, and its code runs only if the user confirms. */
export class ConsoleHelper {
  history: readonly HelperEntry[] = [];

  constructor(
    private readonly runner: CliRunner,
    private readonly prompts: PromptHistory,
    private readonly run: (code: string, signal: AbortSignal) => Promise<void>,
  ) {}

  async help(request: string, signal: AbortSignal): Promise<void> {
    await assertNoKeys(request, {});
    const { kind, text } = await this.#askWithRetries(request, signal);
    const entry: HelperEntry = { request, kind, text: kind === "code" ? stripCodeFence(text) : text };
    this.history = [...this.history.slice(1 - MAX_ENTRIES), entry];
    if (kind === "answer") return printResult(text, this.runner.flags.json);

    const lines = entry.text.split("\n");
    process.stderr.write(`${forReview(entry.text)}\n`);
    entry.outcome = canAsk() ? "declined" : "shown";
    if (!canAsk()) throw new JazError("The helper's code was not run, because there is no terminal to confirm it at.");
    if (!(await confirm(`Run the ${plural(lines.length, "line")} above, outside the sandbox?`)))
      return note("Not run.");
    try {
      await this.run(entry.text, signal);
      entry.outcome = "succeeded";
    } catch (error) {
      Object.assign(entry, { outcome: "failed", error: errorSentence(error) });
      throw error;
    }
  }

  /** At a terminal, offers retries: one after setup if the model or key is bad, and one for each higher turn limit. */
  async #askWithRetries(request: string, signal: AbortSignal): Promise<HelperReply> {
    let mayOfferSetup = canAsk();
    for (let attempt = 0; ; ) {
      const [turns = 0, more] = TURN_LIMITS.slice(attempt);
      try {
        return await this.#askOnce(request, turns, signal);
      } catch (error) {
        if (error instanceof IterationLimitError) {
          const failure = `The helper did not finish in ${turns} turns`;
          const again = more && canAsk() && (await confirm(`${failure}. Start again with ${more}?`));
          if (!again) throw new JazError(`${failure}; ask for less, or in other words.`, { cause: error });
          attempt++;
          continue;
        }
        if (!mayOfferSetup || !(error instanceof AuthenticationError || !currentOptions().model)) throw error;
        mayOfferSetup = false;
        const agreed = await confirm("Set up a model now?", true, { about: errorWithoutAdvice(error) });
        if (!agreed || !(await setup(this.runner, signal))) throw error;
      }
    }
  }

  async #askOnce(request: string, turns: number, signal: AbortSignal): Promise<HelperReply> {
    const inputs = {
      task: HELPER_TASK,
      reference: await referenceText(),
      settings: settingsText(this.runner),
      conversation: this.prompts.transcript() || "(none)",
      earlierHelp: formatLatest(this.history, MAX_TRANSCRIPT_CHARS, entryText) || "(none)",
      request: redactKeys(request),
    };
    const read = ["docs", "dist"].map((folder) => `${literalGlob(join(PACKAGE_ROOT, folder))}/**`);
    const local = {
      repl: sandboxRepl({ read }),
      protocol: codeOnly({ maxInputChars: 40_000, maxOutputChars: 80_000, maxEmptyReplies: turns + 1 }),
      hooks: [iterationLimit({ max: turns, warn: { at: 1 } }), validateReturn(checkReply)],
    };
    const returns = '{ kind: "answer" | "code"; text: string }';
    const options = { returns, local, hooks: [recursionLimit({ maxDepth: 1 })] };
    const reply = await this.runner.runInternal(signal, (inherited) => invoke(inputs, { ...inherited, ...options }));
    const { kind, text } = reply as HelperReply;
    return { kind, text };
  }
}

const stripCodeFence = (text: string) =>
  (/^```\w*\r?\n(.*)\n```$/s.exec(text.trim())?.[1] ?? text).replaceAll("\r\n", "\n").trim();

async function checkReply({ kind, text }: HelperReply): Promise<true | string> {
  if (stripCodeFence(text) === "") return "text is empty.";
  if (kind === "answer") return true;
  if (text.length > MAX_CODE_CHARS) return "The code is too long for the user to read; shorten it.";
  return readStatements(stripCodeFence(text), false).then(
    () => true,
    (error) => `The code is not valid: ${messageOf(error)}.`,
  );
}

function entryText({ request, kind, text, outcome, error }: HelperEntry): string {
  const shorten = (whole: string) => clip(whole, MAX_TEXT_CHARS);
  return JSON.stringify({ request: shorten(request), kind, text: shorten(text), outcome, error });
}
