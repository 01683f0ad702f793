import { join } from "node:path";
import { configured } from "../../core/context.js";
import { IterationLimitError } from "../../hooks/errors.js";
import { plural } from "../../hooks/format.js";
import { iterationLimit } from "../../hooks/limits/iteration-limit.js";
import { recursionLimit } from "../../hooks/limits/recursion-limit.js";
import { validateReturn } from "../../hooks/validation/validate-return.js";
import { invoke } from "../../index.js";
import { codeOnly } from "../../protocol/code-only.js";
import { sandboxRepl } from "../../repl/sandbox-repl.js";
import { AuthenticationError, JazError, messageOf } from "../../values/errors.js";
import { clip } from "../../values/text.js";
import { refuseKeys } from "../ask.js";
import { errorSentence, note } from "../report.js";
import { printResult } from "../result.js";
import { literalGlob } from "../run-options.js";
import type { Runner } from "../runner.js";
import { withoutKeys } from "../setup/keys.js";
import { setup } from "../setup/wizard.js";
import { canAsk, confirm } from "../terminal/questions.js";
import { forReview } from "../terminal/review.js";
import { type Conversation, latest } from "./conversation.js";
import { HELPER_TASK, PACKAGE_ROOT, reference, settingsText } from "./helper-brief.js";
import { readStatements } from "./statements.js";

interface Reply {
  readonly kind: "answer" | "code";
  readonly text: string;
}

interface Helped extends Reply {
  readonly request: string;
  /** For code. "shown" means that there was no terminal to ask at. */
  outcome?: "shown" | "declined" | "succeeded" | "failed";
  error?: string;
}

const TURNS = [3, 10, 20, 40];
const KEPT = 50;
const TEXT_CHARS = 4_000;
const TRANSCRIPT_CHARS = 12_000;
const MAX_CODE_CHARS = 10_000;

/** Answers `%` lines. The model that does so is given text alone, and what it proposes runs only after a yes. */
export class Helper {
  history: readonly Helped[] = [];

  constructor(
    private readonly runner: Runner,
    private readonly conversation: Conversation,
    private readonly run: (code: string, signal: AbortSignal) => Promise<void>,
  ) {}

  async help(request: string, signal: AbortSignal): Promise<void> {
    await refuseKeys(request, {});
    const { kind, text } = await this.#persist(request, signal);
    const entry: Helped = { request, kind, text: kind === "code" ? unfenced(text) : text };
    this.history = [...this.history.slice(1 - KEPT), entry];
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

  /** Offers setup once and more turns three times, where there is someone to ask. */
  async #persist(request: string, signal: AbortSignal): Promise<Reply> {
    let mayOfferSetup = canAsk();
    for (let attempt = 0; ; ) {
      const [turns = 0, more] = TURNS.slice(attempt);
      try {
        return await this.#attempt(request, turns, signal);
      } catch (error) {
        if (error instanceof IterationLimitError) {
          const failure = `The helper did not finish in ${turns} turns`;
          const again = more && canAsk() && (await confirm(`${failure}. Start again with ${more}?`));
          if (!again) throw new JazError(`${failure}; ask for less, or in other words.`, { cause: error });
          attempt++;
          continue;
        }
        if (!mayOfferSetup || !(error instanceof AuthenticationError || !configured().model)) throw error;
        mayOfferSetup = false;
        const agreed = await confirm("Set up a model now?", true, {
          about: errorSentence(error).replace(/; [^;]*$/, "."),
        });
        if (!agreed || !(await setup(this.runner, signal))) throw error;
      }
    }
  }

  async #attempt(request: string, turns: number, signal: AbortSignal): Promise<Reply> {
    const inputs = {
      task: HELPER_TASK,
      reference: await reference(),
      settings: settingsText(this.runner),
      conversation: this.conversation.transcript() || "(none)",
      earlierHelp: latest(this.history, TRANSCRIPT_CHARS, helpedText) || "(none)",
      request: withoutKeys(request),
    };
    const read = ["docs", "dist"].map((folder) => `${literalGlob(join(PACKAGE_ROOT, folder))}/**`);
    const local = {
      repl: sandboxRepl({ read }),
      protocol: codeOnly({ maxInputChars: 40_000, maxOutputChars: 80_000, maxEmptyReplies: turns + 1 }),
      hooks: [iterationLimit({ max: turns, warn: { at: 1 } }), validateReturn(checkReply)],
    };
    const returns = '{ kind: "answer" | "code"; text: string }';
    const options = { returns, local, hooks: [recursionLimit({ maxDepth: 1 })] };
    const { kind, text } = (await this.runner.aside(signal, () => invoke(inputs, options))) as Reply;
    return { kind, text };
  }
}

const unfenced = (text: string) =>
  (/^```\w*\r?\n(.*)\n```$/s.exec(text.trim())?.[1] ?? text).replaceAll("\r\n", "\n").trim();

async function checkReply({ kind, text }: Reply): Promise<true | string> {
  if (unfenced(text) === "") return "text is empty.";
  if (kind === "answer") return true;
  if (text.length > MAX_CODE_CHARS) return "The code is too long for the user to read; shorten it.";
  return readStatements(unfenced(text), false).then(
    () => true,
    (error) => `The code is not valid: ${messageOf(error)}.`,
  );
}

function helpedText({ request, kind, text, outcome, error }: Helped): string {
  return JSON.stringify({ request: clip(request, TEXT_CHARS), kind, text: clip(text, TEXT_CHARS), outcome, error });
}
