import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const PRELUDE = `
  import { closeSync, openSync } from "node:fs";
  import { invoke, tool } from "jaz-ts";
  import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
  import { scripted } from "jaz-ts/testing";

  const run = (code, inputs = {}, options = {}) =>
    invoke(inputs, { model: scripted([code]), ...options }).catch((error) => error.message);

  async function withDescriptorsLeft(left, work) {
    const held = [];
    try {
      for (;;) held.push(openSync("/dev/null"));
    } catch {}
    for (const descriptor of held.splice(0, left)) closeSync(descriptor);
    const result = await work();
    for (const descriptor of held) closeSync(descriptor);
    return result;
  }`;

/** What a program returns in a new process, where nothing has loaded yet and few files can be open. */
async function inNewProcess(body) {
  const program = `${PRELUDE}\nconsole.log(JSON.stringify(await (async () => { ${body} })()));`;
  const shell = ["-c", 'ulimit -n 200 && exec "$0" --input-type=module -e "$1"', process.execPath, program];
  return JSON.parse((await promisify(execFile)("sh", shell)).stdout);
}

const onPosix = test.skipIf(process.platform === "win32").concurrent;

onPosix.each([
  ["the sandbox", 0, "{ repl: sandboxRepl() }"],
  ["the sandbox", 3, "{ repl: sandboxRepl() }"],
  ["the native REPL", 0, "{ repl: nativeRepl() }"],
  ["the reader of types", 0, '{ returns: "number" }'],
])("%s loads later if only %i file descriptors were free at first", async (_, left, options) => {
  const outcomes = await inNewProcess(`
    const attempt = () => run("return 1", {}, ${options});
    return [await withDescriptorsLeft(${left}, attempt), await attempt()];`);
  expect(outcomes).toEqual([expect.stringContaining("EMFILE"), 1]);
});

onPosix("a tool whose schema could not be read once works, and checks its argument, afterwards", async () => {
  const outcomes = await inNewProcess(`
    const twice = tool({ description: "Doubles", input: "number", run: (n) => 2 * n });
    const attempt = (argument) => twice(argument).catch((error) => error.code ?? error.name);
    return [await withDescriptorsLeft(0, () => attempt(2)), await attempt(2), await attempt("2")];`);
  expect(outcomes).toEqual(["EMFILE", 4, "ToolArgumentError"]);
});

onPosix("a function whose source could not be read once has its doc comment in later prompts", async () => {
  const [starved, later] = await inNewProcess(`
    const { describe } = await import("jaz-ts");
    await run("return 1", { withDescriptorsLeft });
    const opening = async () => {
      const model = scripted(["return 1"]);
      await invoke({ describe }, { model });
      return model.requests[0].messages[1].content;
    };
    return [await withDescriptorsLeft(0, opening), await opening()];`);
  expect(starved).not.toContain("Sets what the model reads");
  expect(later).toContain("Sets what the model reads");
});
