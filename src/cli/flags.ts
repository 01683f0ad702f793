import { createRequire } from "node:module";
import { type Command, InvalidArgumentError, Option } from "commander";

export const REPL_KINDS = ["sandbox", "native", "python"] as const;
export type ReplKind = (typeof REPL_KINDS)[number];
const ENGINES = ["quickjs", "v8"] as const;
const JOURNAL_FLAGS = ["record", "replay", "resume"];
const ON_DIVERGENCE = ["throw", "live", "ignore"] as const;

export interface Flags {
  readonly command?: string;
  readonly input?: readonly string[];
  readonly encoding?: readonly string[];
  readonly returns?: string;
  readonly json?: boolean;
  readonly model?: string;
  readonly baseUrl?: string;
  readonly repl?: ReplKind;
  readonly engine?: (typeof ENGINES)[number];
  readonly python?: string;
  readonly module?: readonly string[];
  readonly allowRead?: readonly string[];
  readonly allowWrite?: readonly string[];
  readonly swe?: boolean;
  readonly mcp?: readonly string[];
  readonly yes?: boolean;
  readonly maxCost?: number;
  readonly maxCalls?: number;
  readonly maxRecursion?: number;
  readonly record?: string;
  readonly replay?: string;
  readonly resume?: string;
  readonly continue?: boolean;
  readonly onDivergence?: (typeof ON_DIVERGENCE)[number];
  readonly log?: string;
  readonly trace?: boolean;
  readonly progress: boolean;
}

export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;

export function parseText(value: string): string {
  if (value.trim() === "") throw new InvalidArgumentError("It is empty; give it a value.");
  return value;
}

const appendText = (value: string, earlier: readonly string[] = []) => [...earlier, parseText(value)];

export const oneOf = (choices: readonly string[]) => (value: string) => {
  if (choices.includes(value)) return value;
  throw new InvalidArgumentError(`Give one of: ${choices.join(", ")}.`);
};

export function parseDollars(value: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(value) && Number(value) > 0) return Number(value);
  throw new InvalidArgumentError("Give a number of dollars above 0, such as 0.50.");
}

export function parseCount(value: string): number {
  if (/^[1-9]\d{0,14}$/.test(value)) return Number(value);
  throw new InvalidArgumentError("Give a whole number of at least 1.");
}

function journalOption(name: string): Option {
  const others = JOURNAL_FLAGS.filter((other) => other !== name);
  return new Option(`--${name} <file>`).argParser(parseText).conflicts(others);
}

/** Replaces Commander's generated help, whose one line for each flag would not fit on a screen. */
export const HELP = `Usage: jaz [--continue]  open the console, or its last conversation here
       jaz -c PROMPT     run one prompt
       jaz FILE.jaz      run a script of console lines, or pipe one in
       jaz COMMAND       setup doctor credentials view export compile worker mcp
       jaz programs DIR  list, show, approve or retire what agents have learnt

  --input NAME=PATH  --encoding ENC a file, folder or glob; its text encoding
  --returns TYPE  --json            the result's TypeScript type; print as JSON
  --model ID  --base-url URL        provider/name; another server
  --repl sandbox|native|python      where agent code runs
  --engine quickjs|v8               the sandbox's engine: safest, or fastest
  --module NAME  --python PATH      a library for the sandbox; your own Python
  --allow-read|--allow-write GLOB   files that agent code may use
  --swe  --mcp FILE  --yes          bash and file tools; MCP; approve all calls
  --max-cost USD  --max-calls N     one budget for everything
  --max-recursion N                 the deepest invoke; 1 allows no sub-invokes
  --record|--replay|--resume FILE   write a journal; rerun it; go on from it
  --on-divergence throw|live|ignore when the run differs from its journal
  --log FILE  --trace               log each turn; send OpenTelemetry spans
  --no-progress  --version  --help
Examples:
  jaz -c "Which region sold most?" --input sales=sales.csv --max-cost 0.10
  jaz report.jaz --resume report.jsonl
`;

export function addFlags(command: Command): Command {
  const parsers: Record<string, (value: string, earlier?: readonly string[]) => unknown> = {
    "-c, --command <prompt>": parseText,
    "--input <name=file>": appendText,
    "--encoding <name>": appendText,
    "--returns <type>": parseText,
    "--model <id>": parseText,
    "--base-url <url>": parseText,
    "--repl <kind>": oneOf(REPL_KINDS),
    "--engine <name>": oneOf(ENGINES),
    "--python <path>": parseText,
    "--module <name>": appendText,
    "--allow-read <glob>": appendText,
    "--allow-write <glob>": appendText,
    "--mcp <file>": appendText,
    "--max-cost <usd>": parseDollars,
    "--max-calls <n>": parseCount,
    "--max-recursion <n>": parseCount,
    "--on-divergence <action>": oneOf(ON_DIVERGENCE),
    "--log <file>": parseText,
  };
  for (const [flag, read] of Object.entries(parsers)) command.addOption(new Option(flag).argParser(read as never));
  for (const flag of ["--json", "--swe", "--yes", "--trace", "--no-progress"]) command.option(flag);
  for (const name of JOURNAL_FLAGS) command.addOption(journalOption(name));
  command.addOption(new Option("--continue").conflicts(JOURNAL_FLAGS));
  return command;
}
