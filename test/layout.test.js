import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** From the top down. A file may import from its own layer and from those below. */
const LAYERS = "cli temporal training export journal hooks index.ts tools models repl protocol core values".split(" ");
const IMPORT = /^(?:import|export)( type)?\b[^;"]*?"(\.[^"]*)";|\bimport\(\s*"(\.[^"]*)"/gm;

const root = new URL("../", import.meta.url);
const files = readdirSync(new URL("src", root), { recursive: true })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts"));
const imports = files.flatMap((from) =>
  [...readFileSync(new URL(`src/${from}`, root), "utf8").matchAll(IMPORT)]
    .map(([, typeOnly, eager, lazy]) => {
      const to = posix.join(posix.dirname(from), eager ?? lazy).replace(/\.js$/, ".ts");
      return { from, to, typeOnly: typeOnly !== undefined };
    })
    .filter(({ to }) => files.includes(to)),
);
const layerOf = (file) => LAYERS.indexOf(file.split("/")[0]);

test("every file is in a layer, and imports only point down", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(imports.filter(({ from, to }) => layerOf(to) < layerOf(from))).toEqual([]);
});

test("no files import each other in a circle, except for types", () => {
  const [cleared, circles] = [new Set(), []];
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (path.includes(file) || cleared.has(file)) return;
    for (const { from, to, typeOnly } of imports) if (from === file && !typeOnly) visit(to, [...path, file]);
    cleared.add(file);
  };
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

test("importing the package loads no provider, parser or engine", () => {
  const script = `
    import { Session } from "node:inspector";
    const urls = [];
    const session = new Session();
    session.connect();
    session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
    await import("jaz-ts");
    session.post("Debugger.enable");
    session.disconnect();
    console.log(urls.join("\\n"));`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: root, encoding: "utf8" });
  const loaded = output.split("\n").flatMap((url) => (url.startsWith(root.href) ? [url.slice(root.href.length)] : []));
  expect(loaded).toContain("dist/core/loop.js");
  const packages = output.split("\n").filter((url) => url.includes("node_modules/"));
  expect([...packages, ...loaded.filter((file) => /quickjs\/(engine|boot|machine)|cell\/parse/.test(file))]).toEqual(
    [],
  );
});
