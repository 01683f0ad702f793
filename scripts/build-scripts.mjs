// Bundles the globals that a sandbox loads on first use, each with the licences of the packages in it.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { SCRIPT_NAMES, scriptFile } from "../dist/repl/javascript/script-files.js";

function licenceOf(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (!file) throw new Error(`${folder} has no licence file.`);
  const licence = readFileSync(`${folder}/${file}`, "utf8").replaceAll("*/", "* /");
  return `/* This script includes ${folder.split("node_modules/").at(-1)}.\n\n${licence}*/\n`;
}

for (const name of SCRIPT_NAMES) {
  const { outputFiles, metafile } = buildSync({
    entryPoints: [`dist/repl/javascript/scripts/${name}.js`],
    bundle: true,
    write: false,
    metafile: true,
    format: "iife",
    globalName: "script",
    minifyWhitespace: true,
    // Short names save memory in QuickJS, but only this script's classes set their own names.
    minifyIdentifiers: name === "temporal",
    legalComments: "none",
    target: "node20",
  });
  const packages = new Set(Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/[^/]+/.exec(path) ?? []));
  const licences = [...packages].map(licenceOf).join("");
  writeFileSync(scriptFile(name), `${licences}"use strict";${outputFiles[0].text}return script;`);
}
