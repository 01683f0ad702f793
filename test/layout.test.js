import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** From the top down. A file may import from its own layer and from those below. */
const LAYERS =
  "cli files ai conversation agent temporal training export journal hooks store index.ts start.ts tools models repl protocol core values".split(
    " ",
  );
const IMPORT = /^(?:import|export)\b[^;"]*?"(\.[^"]*)";|\bimport\(\s*"(\.[^"]*)"/gm;

const root = new URL("../", import.meta.url);
const files = readdirSync(new URL("src", root), { recursive: true })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => file.endsWith(".ts"));
const sourceOf = (file) => readFileSync(new URL(`src/${file}`, root), "utf8");
const imports = files.flatMap((from) =>
  [...sourceOf(from).matchAll(IMPORT)]
    .map(([, eager, lazy]) => {
      const to = posix.join(posix.dirname(from), eager ?? lazy).replace(/\.js$/, ".ts");
      return { from, to };
    })
    .filter(({ to }) => files.includes(to)),
);
const layerOf = (file) => LAYERS.indexOf(file.split("/")[0]);

test("every file is in a layer, and imports only point down", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(files.filter((file) => layerOf(file) < 0)).toEqual([]);
  expect(imports.filter(({ from, to }) => layerOf(to) < layerOf(from))).toEqual([]);
});

test("no files import each other in a circle, even for types", () => {
  const [cleared, circles] = [new Set(), []];
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" > "));
    if (path.includes(file) || cleared.has(file)) return;
    for (const { from, to } of imports) if (from === file) visit(to, [...path, file]);
    cleared.add(file);
  };
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});

const importsBetween = (source, target) => imports.filter(({ from, to }) => source.test(from) && target.test(to));

test("the membrane depends on no engine or language, and the JavaScript guest on no engine", () => {
  expect(importsBetween(/^repl\/python\//, /^repl\/membrane\//)).not.toEqual([]);
  expect(
    importsBetween(/^repl\/(membrane|channel)\//, /^repl\/(sandbox|quickjs|v8|javascript|python|native)\//),
  ).toEqual([]);
  expect(importsBetween(/^repl\/(javascript|python)\//, /^repl\/(quickjs|v8)\//)).toEqual([]);
});

test("nothing outside core reaches into a running invoke", () => {
  const internals = /^core\/(frame|context|ambient|invoke|dispatch|turn)\.ts$/;
  expect(importsBetween(/^core\//, internals)).not.toEqual([]);
  expect(importsBetween(/^(?!core\/|index\.ts|start\.ts)/, internals)).toEqual([]);
});

test("a type name has one meaning", () => {
  const declared = files
    .filter((file) => !file.endsWith(".d.ts"))
    .flatMap((file) => sourceOf(file).match(/(?<=^(?:export )?(?:interface|type|class) )\w+/gm) ?? []);
  expect(declared.filter((name, at) => declared.indexOf(name) < at)).toEqual([]);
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
  expect([...packages, ...loaded.filter((file) => /(quickjs|v8)\/|sandbox\/limiter|cell\/parse/.test(file))]).toEqual(
    [],
  );
});
