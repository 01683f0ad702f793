import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { expectDocumented, local, MODULE, node, printed } from "../tools/signatures-support.js";
import { scratch } from "../tools/support.js";

describe("types and doc comments are shown, and no body, default, remark or private member", () => {
  test.each(["module", "commonjs"])("under tsx, as %s, with Windows line ends and a byte order mark", async (type) => {
    const folder = scratch({ "a b#é/package.json": JSON.stringify({ type }) });
    const file = join(folder, "a b#é/shop.ts");
    cpSync(local("fixtures/shop"), join(file, ".."), { recursive: true });
    writeFileSync(file, `\ufeff${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`);
    expectDocumented(await printed(file, "--import", "tsx"));
  });

  async function compiled(...flags) {
    const folder = scratch(MODULE);
    cpSync(local("fixtures/shop"), join(folder, "src"), { recursive: true });
    const options = ["--ignoreConfig", "--module", "nodenext", "--lib", "es2022", "--outDir", join(folder, "out")];
    await node(local("../../node_modules/typescript/bin/tsc"), ...options, ...flags, join(folder, "src/shop.ts"));
    return { source: join(folder, "src/shop.ts"), output: join(folder, "out/shop.js") };
  }

  test.each(["--sourceMap", "--declaration"])("in what tsc %s wrote", async (flag) => {
    expectDocumented(await printed((await compiled(flag)).output));
  });

  test("with no warning of a missing source map, if a declaration file is there", async () => {
    const { output } = await compiled("--sourceMap", "--declaration");
    writeFileSync(join(output, "../only.js"), 'export { convert, orders } from "./shop.js";');
    rmSync(`${output}.map`);
    const onWarning = 'data:text/javascript,process.on("warning", () => console.log("WARNED"))';
    expect(await printed(join(output, "../only.js"), "--import", onWarning)).not.toContain("WARNED");
    rmSync(output.replace(/js$/, "d.ts"));
    expect(await printed(join(output, "../only.js"), "--import", onWarning)).toContain("WARNED");
  });

  test("but never those of another function, when the source was edited after it was compiled", async () => {
    const { source, output } = await compiled("--sourceMap");
    const edited = readFileSync(source, "utf8").replace("function convert", "function destroy");
    writeFileSync(source, edited.replace("today's", "WRONG"));
    const text = await printed(output);
    expect(text).toContain("async convert(amount, to?, key?)");
    expect(text).not.toContain("WRONG");
  });
});
