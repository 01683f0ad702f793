// Tells the user when the model is shown less of a function than its source says.
import { sharedState } from "./shared-state.js";

/** Why a function of the user's is shown without some of its names, types or doc comment. */
export interface SourceLoss {
  readonly cause: keyof typeof CAUSES;
  /** The file that the cause is about. */
  readonly file?: string;
}

/** Enough for the 200,000 names of a very large bundle. */
export const MAX_MINIFIED_NAME_CHARS = 3;

const MAKE_MAPS =
  "Build with source maps: for Next.js with webpack, set experimental.serverSourceMaps; for esbuild, pass " +
  "--sourcemap; for bun build, pass --sourcemap=linked.";

/** What happened, and what to do about it. */
const CAUSES = {
  minified: ["FILE was minified, and names no source map", MAKE_MAPS],
  bundled: ["FILE was compiled or bundled, and names no source map", MAKE_MAPS],
  missingMap: [
    "the source map FILE is missing, unreadable or over 256 MB",
    'Deploy the .map files. After a Next.js build with output: "standalone", run: cp -r .next/server ' +
      ".next/standalone/.next/",
  ],
  missingSource: [
    "its source, FILE, is neither on disk nor in the source map",
    "Keep sourcesContent in the map: for esbuild, drop --sources-content=false; for tsc, set inlineSources.",
  ],
  missingTypes: [
    "it uses types from FILE, which is neither on disk nor in the source map",
    "A source map leaves out a file that holds only types. Declare them beside the function, or deploy the source " +
      "files: for Next.js, list them in outputFileTracingIncludes.",
  ],
  changed: ["FILE does not match the code that is running", "Build again, deploy all of the output, and restart."],
  unparsed: ["FILE is over 1 MiB, or has syntax that the parser lacks", "Move the function to a smaller file."],
  noInspector: [
    "the inspector, which tells where a function was written, is not available",
    "Run Deno with --allow-sys, or Node without its permission model.",
  ],
  ambiguous: [
    "Bun does not tell where a function was written, and FILE is one of several places that have its name and code",
    "Give it a name of its own.",
  ],
  recompiled: [
    "Bun does not tell where a function was written, and FILE did not compile to the code that is running",
    "Restart if the file has changed. For bun build, pass --target bun.",
  ],
  bound: [
    "Bun does not tell which function a bound function calls",
    "Pass the object itself, or an arrow function with types and a doc comment.",
  ],
} as const;

const warnings = sharedState("sourceWarnings", () => ({ hasWarned: false }));

/** Warns for the first function only, since one cause usually affects them all. */
export function warnOfSourceLoss(name: string, { cause, file = "" }: SourceLoss): void {
  if (warnings.hasWarned) return;
  warnings.hasWarned = true;
  const [reason, fix] = CAUSES[cause];
  process.emitWarning(
    `The model cannot be shown the signature and doc comment of ${name} as written, because ` +
      `${reason.replace("FILE", () => file)}.`,
    {
      code: "JAZ_SIGNATURE_LOST",
      detail:
        `${fix}\nOr state them with tool({ description, input, output, run }) or describe(fn, text). Other functions ` +
        "may be affected too. codeOnly({ readSources: false }) shows parameter names alone, with no warning.",
    },
  );
}
