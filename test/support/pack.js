import { execFile } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

/** Gives the path of the package's tarball. A copy is packed, because packing builds, and other tests are using dist/. */
export async function pack(folder) {
  for (const path of ["README.md", "LICENSE", "dist", "docs"]) cpSync(path, join(folder, path), { recursive: true });
  const { scripts, ...manifest } = JSON.parse(readFileSync("package.json", "utf8"));
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  const { stdout } = await promisify(execFile)("npm", ["pack", "--silent"], { cwd: folder });
  return join(folder, stdout.trim());
}
