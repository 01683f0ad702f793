import { Command, CommanderError } from "commander";
import { UsageError } from "../values/errors.js";
import { addFlags, type Flags, HELP, oneOf, parseCount, parseDollars, parseText, VERSION } from "./flags.js";
import { EXIT } from "./report.js";

const FORMATS = ["atif", "markdown", "directory"];
const PROGRAM_ACTIONS = ["list", "show", "approve", "retire"];

/** The message for too many arguments, by command name. */
const TOO_MANY_ARGUMENTS: Readonly<Record<string, string>> = {
  jaz: 'There are too many arguments; give one script, or a prompt in quotes as in jaz -c "Name three primes".',
  doctor: "Name the model with a flag, as in jaz doctor --model provider/name.",
  list: "Follow jaz credentials with list, set or remove.",
  programs: "Give jaz programs one id at a time.",
  set: "Leave the key out, since a shell keeps its arguments; jaz credentials set asks for it.",
};

/** Runs the command that `argv` names and returns the exit code. Each command imports its code only when it runs. */
export async function runCommand(argv: readonly string[]): Promise<number> {
  let code: number = EXIT.done;
  const program = new Command("jaz")
    .argument("[script]")
    .enablePositionalOptions()
    .helpCommand(false)
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  addFlags(program)
    .version(VERSION, "-v, --version", "print the version")
    .helpOption("-h, --help", "print this help")
    .action(async (script: string | undefined, flags: Flags) => {
      code = await runDefaultCommand(script, flags);
    });
  program.helpInformation = () => HELP;
  program
    .command("setup")
    .description("choose a model and store its key")
    .action(async () => {
      code = await runSetup(program.opts<Flags>());
    });
  program
    .command("doctor")
    .description("try a model with a few small calls, and say what works")
    .option("--model <id>", "default: the model that jaz would use", parseText)
    .option("--base-url <url>", "another server", parseText)
    .option("--max-cost <usd>", "spend no more than this", parseDollars)
    .action(async (flags: Partial<Flags>) => {
      code = await (await import("./doctor/doctor.js")).doctor({ ...program.opts<Flags>(), ...flags });
    });
  addCredentials(program);
  addTraceCommands(program);
  addWorker(program);
  program
    .command("programs")
    .description("list, show, approve or retire the programs that agents have learnt")
    .argument("<source>", "a fileStore's folder, or a module that exports agents or a store", parseText)
    .argument("[action]", PROGRAM_ACTIONS.join(", "), oneOf(PROGRAM_ACTIONS), "list")
    .argument("[id]", "the program to show, approve or retire", parseText)
    .option("--agent <name>", "only this agent's")
    .option("--tenant <name>", "only this tenant's")
    .option("--label <label>", "only those of the record that the list gives this label")
    .option("--json", "print JSON")
    .action(async (source, action, id, flags) => {
      const request = { json: program.opts<Flags>().json, ...flags, action, id };
      code = await (await import("./programs/command.js")).runPrograms(source, request);
    });
  program
    .command("mcp")
    .description("serve a module's agents, and code over its inputs, to an MCP client on standard input and output")
    .argument("<module>", "exports agents, or inputs and perhaps the options of codeTool, or both", parseText)
    .action(async (module: string) => (await import("./mcp/serve.js")).serveMcp(module));
  try {
    await program.parseAsync(argv);
    return code;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0) return EXIT.done;
    throw new UsageError(usageErrorMessage(error), { cause: error });
  }
}

async function runDefaultCommand(script: string | undefined, flags: Flags): Promise<number> {
  if (flags.command !== undefined) {
    if (script !== undefined) throw new UsageError("Give -c one prompt, in quotes, and no script beside it.");
    return (await import("./one-prompt.js")).runOnePrompt(flags, flags.command);
  }
  if (script === undefined && process.stdin.isTTY) return (await import("./console/interactive.js")).runConsole(flags);
  return (await import("./console/script.js")).runScript(flags, script === "-" ? undefined : script);
}

async function runSetup(flags: Flags): Promise<number> {
  const [{ CliRunner }, { setup }] = await Promise.all([import("./runner.js"), import("./setup/wizard.js")]);
  const runner = await CliRunner.open(flags);
  return (await setup(runner, new AbortController().signal).finally(() => runner.close())) ? EXIT.done : EXIT.failed;
}

function addCredentials(program: Command): void {
  const load = () => import("./setup/credentials-command.js");
  const credentials = program.command("credentials").description("list, set or remove stored keys");
  credentials
    .command("list", { isDefault: true })
    .description("say where there are keys, without showing them")
    .action(async () => (await load()).printCredentials());
  credentials
    .command("set <provider|url>")
    .description("store a key, typed hidden or read from standard input")
    .action(async (name: string) => (await load()).setCredential(name));
  credentials
    .command("remove <provider|url>")
    .description("remove a stored key")
    .action(async (name: string) => (await load()).removeCredential(name));
}

function addTraceCommands(program: Command): void {
  const load = () => import("./traces.js");
  const command = (name: string, description: string, out: string) =>
    program
      .command(name)
      .description(description)
      .argument("<trace>", "a journal or an ATIF file; with --store, the id of a journal or a conversation", parseText)
      .option("--store <source>", "a fileStore's folder, or a module that exports a store", parseText)
      .option("--out <path>", out, parseText);
  command("view", "show a trace as a web page", "write the page here instead of opening it").action(
    async (trace, options) => (await load()).viewTrace(trace, options),
  );
  command("export", "convert a trace", "write here instead of to standard output")
    .requiredOption("--format <format>", FORMATS.join(", "), oneOf(FORMATS))
    .action(async (trace, options) => (await load()).exportTrace(trace, options));
  command("compile", "turn a run into a module that needs no model", "write here instead of to standard output")
    .option("--root <key|number>", "which run, if the trace holds several", parseText)
    .action(async (trace, options) => (await load()).compileTrace(trace, options));
}

function addWorker(program: Command): void {
  program
    .command("worker")
    .description("run invokes for clients of a Temporal server")
    .argument("<module>", "exports the model, hooks and values, as its default", parseText)
    .option("--address <host:port>", "default: TEMPORAL_ADDRESS, or localhost:7233", parseText)
    .option("--namespace <name>", "default: TEMPORAL_NAMESPACE, or default", parseText)
    .option("--profile <name>", "in temporal.toml; default: TEMPORAL_PROFILE", parseText)
    .option("--task-queue <name>", "default: TEMPORAL_TASK_QUEUE, or jaz", parseText)
    .option("--slots <count>", "invokes at work here at once", parseCount, 50)
    .action(async (module, flags) => (await import("./worker.js")).serveWorker(module, flags));
}

function usageErrorMessage({ code, message }: CommanderError): string {
  const sentence = message.replace(/^error: (.)/, (_, first: string) => first.toUpperCase()).replace(/\n/g, " ");
  if (code === "commander.invalidArgument") return sentence;
  const specific =
    code === "commander.excessArguments" && TOO_MANY_ARGUMENTS[/ for '(\w+)'/.exec(sentence)?.[1] ?? "jaz"];
  return specific || `${sentence.replace(/\.$/, "")}; see jaz --help.`;
}
