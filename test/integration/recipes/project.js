import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

/** The text of each page, by its file name. */
export const PAGES = Object.fromEntries(
  readdirSync("docs/recipes").map((name) => [name, readFileSync(join("docs/recipes", name), "utf8")]),
);
export const ALL_PAGES = Object.values(PAGES).join("\n");

/** A text's snippets, by the file name in their first line. */
export const snippetsOf = (text) =>
  Object.fromEntries(
    [...text.matchAll(/^```[jt]s\n(\/\/ (\S+)\n[\s\S]*?)^```/gm)].map(([, code, name]) => [name, code]),
  );

export const SNIPPETS = snippetsOf(ALL_PAGES);

/** The index's table of tested versions, which is what gets installed. */
export const VERSIONS = Object.fromEntries(
  [...PAGES["README.md"].matchAll(/^\| `(\S+)` +\| (\d\S+) +\|$/gm)].map(([, name, version]) => [name, version]),
);

const OTHER_VERSIONS = {
  zod: "4.6.7",
  "@types/node": "20.19.43",
  "@babel/preset-typescript": "7.29.17",
};

/** Gives all that a command printed. If it fails, the error's message has that too. */
export async function run(command, args, options) {
  const { stdout, stderr } = await promisify(execFile)(command, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout + stderr;
}

export function writeFiles(folder, files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
  return folder;
}

/** Makes a user's project in `root`, with the packed package, the recipes' libraries and the snippets. */
export async function installProject(root) {
  // A copy is packed, because packing builds, and other tests are using dist/.
  const { scripts, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
  const copy = writeFiles(join(root, "copy"), { "package.json": manifest });
  cpSync("dist", join(copy, "dist"), { recursive: true });
  const tarball = join(copy, (await run("npm", ["pack", "--silent"], { cwd: copy })).trim());

  const dependencies = { ...VERSIONS, ...OTHER_VERSIONS, "jaz-ts": `file:${tarball}` };
  const cwd = writeFiles(join(root, "project"), { "package.json": { type: "module", dependencies }, ...SNIPPETS });
  await run("npm", ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"], { cwd });
  return cwd;
}

/** Where no binary can be downloaded, SQLite is compiled, which takes over a minute with optimisation. */
export function buildSqlite(project) {
  const env = { ...process.env, CFLAGS: "-O0", CXXFLAGS: "-O0", JOBS: "max" };
  return run("npm", ["run", "install"], { cwd: join(project, "node_modules/better-sqlite3"), env });
}
