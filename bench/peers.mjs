// Installs the runtimes that this package is compared with, in a folder of their own.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const PACKAGES = {
  "@ax-llm/ax": "24.0.21",
  "@langchain/core": "1.5.1",
  "@langchain/openai": "1.8.5",
  "@langchain/quickjs": "0.6.4",
  deepagents: "1.16.2",
  langchain: "1.6.7",
};
const PYTHON_JAZ = "jaz-lang==0.2.0b1";
const REPOSITORY = fileURLToPath(new URL("..", import.meta.url));

const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: ["ignore", 2, 2] });
const copyWorkloads = (folder) => cpSync(new URL("runtimes", import.meta.url), folder, { recursive: true });

/** Gives the commands of Ax and LangChain. */
export function installJavaScriptPeers(folder) {
  copyWorkloads(folder);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, dependencies: PACKAGES }));
  run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], folder);
  return {
    ax: [process.execPath, join(folder, "ax.mjs")],
    langchain: [process.execPath, join(folder, "langchain.mjs")],
  };
}

/** Gives the command of Python JAZ. `python` must be 3.12 or later. */
export function installPythonJaz(folder, python) {
  copyWorkloads(folder);
  const ownPython = join(folder, "venv/bin/python");
  if (!existsSync(ownPython)) {
    run(python, ["-c", "import sys; sys.version_info >= (3, 12) or sys.exit('Pass --python with Python 3.12+.')"]);
    run(python, ["-m", "venv", join(folder, "venv")]);
  }
  run(ownPython, ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", PYTHON_JAZ]);
  return [ownPython, join(folder, "python_jaz.py")];
}

/** Builds a git revision of this package with its own dependencies, and gives it today's workloads. Gives its root. */
export function buildBaseline(folder, revision) {
  const parse = ["rev-parse", "--verify", "--short=12", "--end-of-options", `${revision}^{commit}`];
  const commit = execFileSync("git", parse, { cwd: REPOSITORY, encoding: "utf8" }).trim();
  const root = join(folder, `baseline-${commit}`);
  const builtMarker = join(root, ".built");
  if (!existsSync(builtMarker)) {
    rmSync(root, { recursive: true, force: true });
    mkdirSync(root, { recursive: true });
    run("git", ["archive", `--output=${join(root, "source.tar")}`, commit], REPOSITORY);
    run("tar", ["-xf", "source.tar"], root);
    run("npm", ["run", "--silent", "build"], root);
    writeFileSync(builtMarker, "");
  }
  copyWorkloads(join(root, "bench/runtimes"));
  return root;
}
