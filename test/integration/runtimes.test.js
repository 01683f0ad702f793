import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modelServer } from "../support/model-server.js";
import { local } from "../tools/signatures-support.js";
import {
  BUNDLED,
  chatEnvironment,
  expectThreads,
  installedProject,
  LOST,
  program,
  writeFiles,
} from "./builds-support.js";

const project = installedProject();
const BUN = [program("bun"), "--no-install"];
const DENO_RUN = [program("deno"), "run", "--no-prompt", "--no-lock", "--sloppy-imports"];
const DENO = [...DENO_RUN, "--allow-read", "--allow-write", "--allow-env", "--allow-sys", "--allow-net"];

/** What a program shows of `inputs`, which is an expression, and what it warns of. */
async function shown(runtime, files, inputs) {
  const main = `${files["main.ts"] ?? ""}
    import { invoke } from "jaz-ts";
    import { scripted } from "jaz-ts/testing";
    const model = scripted(["return 1"]);
    await invoke(${inputs}, { model });
    console.log(model.requests[0].messages[1].content);`;
  writeFiles(join(project.folder, "case"), { ...files, "main.ts": main });
  return project.run([...runtime, "case/main.ts"]);
}

describe.each([
  ["Bun", BUN],
  ["Deno", DENO],
])("on %s", (_, runtime) => {
  const check = (request, env) => project.check([...runtime, "lib/main.ts"], request, env);

  test("TypeScript gives the prompt that it gives on Node", async () => {
    expect(await check("prompt")).toEqual({ result: project.prompt, stderr: "" });
    expect((await check("module")).result).toContain("shop.mail.send(to: string, ...lines: string[]): number\n  Sends");
  });

  test("timers fire during a busy loop, and the time limit stops an endless one", async () => {
    const { result, stderr } = await check("threads");
    expectThreads(result);
    expect(stderr).toBe("");
  });

  test("a conversation with a model over HTTP goes on in another process", async () => {
    const env = await chatEnvironment();
    expect([(await check("chat=Keep", env)).result, (await check("chat=Double", env)).result]).toEqual([21, 42]);
  });

  test("a listener of the agent's that fails does not end the process", async () => {
    const { result } = await check("listeners");
    for (const part of ["in a listener", "in an async listener", "in a timer", "UsageError"]) {
      expect(result).toContain(part);
    }
  });

  test("a heap that grows to hundreds of megabytes is not taken for full", async () => {
    expect((await check("heap")).result).toBe(5e6);
  });

  test("the REPLs that need Node say so", async () => {
    const needsNode = expect.stringMatching(/^UsageError: .* needs Node/);
    expect((await check("engines")).result).toEqual({ v8: needsNode, native: needsNode, python: needsNode });
  });

  test("the command answers a prompt", async () => {
    const { baseUrl } = await modelServer(["return rows.length"]);
    writeFiles(project.folder, { "rows.csv": "a\n1\n2\n" });
    const command = ["node_modules/jaz-ts/dist/cli/main.js", "-c", "Count", "--input", "rows=rows.csv"];
    const { stdout } = await project.run([...runtime, ...command], { JAZ_MODEL: "openai/test", JAZ_BASE_URL: baseUrl });
    expect(stdout).toBe("2\n");
  });

  test("undocumented functions, a library's and an eval's cause no warning", async () => {
    const main = 'import { parse } from "acorn"; function plain(a, b) { return a - b }';
    const inputs = '{ plain, add: (a, b) => a + b, parse, made: new Function("a", "return a"), max: Math.max }';
    const { stdout, stderr } = await shown(runtime, { "main.ts": main }, inputs);
    expect(stdout).toContain("\nadd(a, b)\n");
    expect(stdout).toContain("\nparse(input: string, options: Options): Program\n");
    expect(stderr).toBe("");
  });

  test("methods with the same code keep their own doc comments, also in a module that is still loading", async () => {
    const files = {
      "main.ts": 'import { steps } from "./steps.ts";',
      "steps.ts": `enum Way { Up, Down }
        export const steps = { /** Up. */ up: (n: number) => n, /** Down. */ down: (n: bigint) => n, way: Way.Up };`,
    };
    const { stdout } = await shown(runtime, files, "{ steps }");
    expect(stdout).toContain("steps.up(n: number)\n  Up.\nsteps.down(n: bigint)\n  Down.");
  });

  test("a named function is not confused with a callback that has the same code", async () => {
    const main = "/** Adds. */ const add = (a: number, b: number) => a + b; [1n].reduce((a: bigint, b) => a + b);";
    const { stdout, stderr } = await shown(runtime, { "main.ts": main }, "{ add }");
    expect([stdout, stderr]).toEqual([expect.stringContaining("add(a: number, b: number)\n  Adds."), ""]);
  });

  test("a file that was edited after it was loaded lends no other function's doc comment", async () => {
    const edited = "/** WRONG */\nexport function remove(all: true) { return all }";
    const files = {
      "main.ts": `import { writeFileSync } from "node:fs"; import { list } from "./list.ts";
        writeFileSync("case/list.ts", ${JSON.stringify(edited)});`,
      "list.ts": "/** Lists. */\nexport function list(page: number) { return page }",
    };
    expect((await shown(runtime, files, "{ list }")).stdout).not.toMatch(/WRONG|true/);
  });
});

describe("Bun, which cannot tell where a function was written,", () => {
  test("shows neither doc comment of two functions with one name and code, and warns", async () => {
    const files = {
      "main.ts": 'import "./a.ts"; import { load } from "./b.ts";',
      "a.ts": "/** A user. */ export const load = (id: number) => id;",
      "b.ts": "/** An order. */ export const load = (id: string) => id;",
    };
    const { stdout, stderr } = await shown(BUN, files, "{ load }");
    expect(stdout).toContain("\nload(id)\n<");
    expect(stderr).toMatch(/of load .* several places.*\nGive it a name of its own/);
  });

  test("warns of a bound function", async () => {
    const { stderr } = await project.check([...BUN, "lib/main.ts"], "bound");
    expect(stderr).toMatch(/of refundFirst .* bound function/);
  });
});

describe("bun build --minify", () => {
  async function built(request, ...flags) {
    await project.run([program("bun"), "build", "lib/main.ts", "--minify", "--outdir", "out", ...flags]);
    return project.check([...BUN, "out/main.js"], request);
  }

  test.each(["bun", "node"])("--target %s keeps the prompt, given a source map", async (target) => {
    const flags = ["--target", target, "--external", "jaz-ts", "--sourcemap=linked"];
    expect(await built("prompt", ...flags)).toEqual({ result: project.prompt, stderr: "" });
  });

  test("warns once without one", async () => {
    const { stderr } = await built("prompt", "--target", "bun", "--external", "jaz-ts");
    expect(stderr).toMatch(/of unpaid .*was minified.*\n.*--sourcemap=linked/);
    expect(stderr.split(LOST)).toHaveLength(2);
  });

  test("names the flag if the package is in the bundle", async () => {
    expect((await built("threads", "--target", "bun")).result).toMatch(BUNDLED);
  });
});

describe("Deno", () => {
  test("shows a bound function as Node does", async () => {
    expect((await project.check([...DENO, "lib/main.ts"], "bound")).result).toBe(await project.inDevelopment("bound"));
  });

  test.each(["0.1.0", "0.2.0"])(
    "resumes a journal of %s, which showed parameter names alone there",
    async (release) => {
      cpSync(local(`../integration/fixtures/deno-${release}.jsonl`), join(project.folder, "earlier.jsonl"));
      expect((await project.check([...DENO, "lib/main.ts"], "resume=earlier.jsonl")).result).toBe(7);
    },
  );

  test("names the permission that signatures need", async () => {
    const flags = ["--allow-read", "--allow-env"];
    const { stderr } = await project.check([...DENO_RUN, ...flags, "lib/main.ts"], "prompt");
    expect(stderr).toMatch(/of unpaid .*inspector.*\nRun Deno with --allow-sys/);
  });
});
