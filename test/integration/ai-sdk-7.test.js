// A project that has version 7 of the AI SDK under the name `ai`. .ci/run installs that as `ai7`.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratchFolder } from "../support/loopback.js";

const PROGRAM = `import { chatResponse } from "jaz-ts/ai";
import { conversation } from "jaz-ts/conversation";
import { scripted } from "jaz-ts/testing";
const body = JSON.stringify({ message: { id: "1", role: "user", parts: [{ type: "text", text: "Hi" }] } });
const request = new Request("http://localhost", { method: "POST", headers: { "content-type": "application/json" }, body });
const response = await chatResponse(conversation({}, { model: scripted(["return 'Hello'"]) }), request, { close: true });
console.log(response.headers.get("x-vercel-ai-ui-message-stream"), await response.text());`;

function project(sdk) {
  const cwd = scratchFolder();
  mkdirSync(join(cwd, "node_modules"));
  for (const name of readdirSync("node_modules").filter((name) => name !== "ai")) {
    symlinkSync(resolve("node_modules", name), join(cwd, "node_modules", name === sdk ? "ai" : name));
  }
  // A copy, because a link would lead back to the `ai` of this clone.
  for (const path of ["package.json", "dist"])
    cpSync(path, join(cwd, "node_modules/jaz-ts", path), { recursive: true });
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  writeFileSync(join(cwd, "main.js"), PROGRAM);
  return { cwd, run: (command, ...args) => promisify(execFile)(command, args, { cwd }) };
}

test("the types and the route work with version 7", async () => {
  const { cwd, run } = project("ai7");
  cpSync("test/types/ai.ts", join(cwd, "ai.ts"));
  const config = {
    extends: resolve("tsconfig.json"),
    compilerOptions: { noEmit: true, rootDir: "." },
    include: ["ai.ts"],
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify(config));
  expect((await run(resolve("node_modules/.bin/tsc")).catch((failure) => failure)).stdout).toBe("");
  expect((await run(process.execPath, "main.js")).stdout).toMatch(/^v1 .*"delta":"Hello".*\[DONE\]/s);
});

test("without the SDK, the route gives the command that installs it", async () => {
  await expect(project().run(process.execPath, "main.js")).rejects.toThrow(/UsageError.*npm install ai/);
});
