// The REPL that the flags and the settings choose.
import type { Repl } from "../core/repl.js";
import { configFolder } from "../models/config-folder.js";
import { withSlashes } from "../repl/policy/allow-list.js";
import { sandboxRepl } from "../repl/sandbox-repl.js";
import type { ReplOptions } from "../repl/settings.js";
import { UsageError } from "../values/errors.js";
import type { Flags, ReplKind } from "./flags.js";
import { type CliSettings, withSettingsPath } from "./setup/settings.js";

/** Escapes a path so that a glob matches it literally. */
export const literalGlob = (path: string): string => withSlashes(path).replace(/[*?()[\]{}!+@|]/g, "\\$&");

/** `--python`, `--engine` and `--module` each imply their REPL, whatever the settings say. */
export function replKindOf(flags: Flags, { replKind = "sandbox" }: CliSettings): ReplKind {
  const { repl, python } = flags;
  const sandboxFlag = flags.engine ? "--engine" : flags.module && "--module";
  if (python && sandboxFlag) {
    throw new UsageError(`${sandboxFlag} is for the sandbox, and --python for Python; give one of them.`);
  }
  const implied = python ? "python" : sandboxFlag && "sandbox";
  if (repl && implied && repl !== implied) {
    throw new UsageError(`${python ? "--python" : sandboxFlag} cannot be used with --repl ${repl}; leave one out.`);
  }
  return repl ?? implied ?? replKind;
}

async function buildRepl(flags: Flags, settings: CliSettings, grant: (saved: ReplOptions) => ReplOptions) {
  const kind = replKindOf(flags, settings);
  const {
    python: savedPython,
    env,
    modules,
    engine,
    thread,
    memoryMb,
    totalMemoryMb,
    ...saved
  } = settings.replOptions ?? {};
  // The saved memory limits apply only to the saved kind of REPL, since the sandbox's would be too small for pandas.
  const memory = { memoryMb, totalMemoryMb };
  const limitsPython = settings.replKind === "python" && savedPython !== undefined;
  const sandboxOptions = { ...saved, engine, thread, ...(!limitsPython && memory) };
  // Building a sandbox validates the shared options for every REPL.
  withSettingsPath(() => sandboxRepl({ ...sandboxOptions, ...(kind === "sandbox" && { modules }) }));
  const grants = grant(saved);
  if (kind === "sandbox") {
    const chosen = flags.engine && { engine: flags.engine, thread: flags.engine === "v8" ? undefined : thread };
    const allModules = [...(modules ?? []), ...(flags.module ?? [])];
    const repl = sandboxRepl({ ...sandboxOptions, ...chosen, ...grants, modules: allModules });
    await repl.prepare?.();
    return repl;
  }
  if (kind === "native") return (await import("../repl/native/repl.js")).nativeRepl({ ...saved, ...grants });
  const { pythonRepl } = await import("../repl/python/repl.js");
  const python = flags.python ?? savedPython;
  if (python === undefined) return pythonRepl({ ...saved, ...grants });
  const build = () => pythonRepl({ ...saved, ...grants, python, env, ...(limitsPython && memory) });
  return flags.python ? build() : withSettingsPath(build);
}

export async function replFor(flags: Flags, settings: CliSettings): Promise<Repl> {
  // Exclude the config folder from every grant, so that agent code cannot read the keys or change the settings.
  const exclusion = `!${literalGlob(configFolder())}`;
  const granted = (saved: readonly string[] = [], given: readonly string[] = []) =>
    saved.length + given.length > 0 ? [...saved, ...given, exclusion] : undefined;
  const repl = await buildRepl(flags, settings, ({ read, write }) => ({
    read: granted(read, flags.allowRead),
    write: granted(write, flags.allowWrite),
  }));
  // Keep the exclusion out of the prompt: its path differs between users, so nobody else could replay the journal.
  const withoutExclusion = ([name, text]: [string, string]) => [name, text.replaceAll(`, ${exclusion}`, "")];
  return {
    ...repl,
    describe(features) {
      const sections = Object.fromEntries(Object.entries(repl.describe(features)).map(withoutExclusion));
      features.markWording?.(sections);
      return sections;
    },
  };
}
