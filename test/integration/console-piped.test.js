import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadHistory, saveToHistory } from "../../dist/cli/console/line-history.js";
import { folder, run } from "../cli/support.js";

const pipe = (replies, stdin, args = [], options = {}) => run(replies, args, { stdin, ...options });

test("a script saved on Windows runs TypeScript, imports and prompts over live values", async () => {
  const script = `\ufeff#!/usr/bin/env jaz
    import { twice, invoke as imported } from "./lib.js";
    interface Named { name: string }
    type Row = Named & { size: 1 | 2 }
    const URL = "not the runtime's", cart = { items: [] as number[] }
    const cart = { items: [twice(await Promise.resolve(2))] }
    rows: Row[] <- add to \${cart} as \${cart.items.length} says
    [cart.items, rows === _, imported === invoke]
    cart.items.push(0);
    mail: z.email() <- whom?
    > and \${_}?`;
  const lib = 'export { invoke } from "jaz-ts"; export const twice = (n: number) => 2 * n;';
  const cwd = folder({ "in/main.jaz": script.replaceAll("\n", "\r\n"), "in/lib.ts": lib });
  const replies = [
    "cart.items.push(cart_items_length); return [{ name: 'a', size: 3 }]",
    "return [{ name: 'a', size: 2 }]",
    "return 'nobody'",
    "return 'a@example.com'",
    "return [value, conversationHistory[0].inputs.cart.items.length, conversationHistory[0].target]",
  ];
  const { code, stdout, stderr, prompts } = await run(replies, ["in/main.jaz", "--json"], { cwd });
  expect(stderr).toMatch(/^5 turns/);
  expect([code, stdout]).toEqual([0, '[[4,1],true,true]\n["a@example.com",3,"rows"]\n']);
  expect(prompts[0]).toContain("add to `cart` as `cart_items_length` says");
  expect(prompts[0]).not.toContain("conversationHistory");
  expect(prompts[4]).toContain(`[1] prompt: "whom?"\n    result, assigned to mail: "a@example.com"`);
});

test("the helper gets text alone, in a sandbox that no flag or configuration loosens", async () => {
  const reply = `const tries = (use) => { try { use(); return "ok" } catch (error) { return error.name } };
    const page = /^(.*models\\.md):/m.exec(reference)[1];
    return { kind: "answer", text: [tries(() => fs.readFile(page)), tries(() => fs.readFile("a.txt")),
      tries(() => fs.writeFile("b.txt", "")), typeof invoke, typeof secret, typeof bash, typeof note].join() }`;
  const stdin = "configure({ scope: { secret: () => 1 } })\n> hello\n% what now?\n> again";
  const args = ["--repl", "native", "--allow-read", "**", "--allow-write", "**", "--swe", "--input", "note=a.txt"];
  const modelOptions = { headers: { "x-team": "hush-hush" }, temperature: 0.125 };
  const cwd = folder({ "a.txt": "", "config/settings.json": JSON.stringify({ modelOptions }) });
  const { stdout, prompts } = await pipe(["return 'hi'", reply, "return secret()"], stdin, args, { cwd });
  expect(stdout).toBe("hi\nok,PolicyError,PolicyError,undefined,undefined,undefined,undefined\n1\n");
  for (const text of ["# The console", "budgetPool", '"temperature":0.125', 'prompt: "hello"', "what now?"]) {
    expect(prompts[1]).toContain(text);
  }
  expect(prompts[1]).not.toContain("hush-hush");
});

test("without a terminal the helper's code is shown, spelt out, and not run", async () => {
  const text = "```ts\nconsole.log('ran') // \x1b[2K\u202e\u200b\n```";
  const replies = ['return { kind: "code", text: "f(" }', `return ${JSON.stringify({ kind: "code", text })}`];
  const { code, stdout, stderr } = await run(replies, ["-c", "% do it", "--yes"], { stdin: "y\n" });
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toContain("┃ console.log('ran') // \\u{1b}[2K\\u{202e}\\u{200b}\n-c:1: The helper's code was not run");
});

test.each(["GROQ_API_KEY", "GITHUB_TOKEN", "HF_TOKEN"])(
  "a value that would show the model %s is not sent",
  async (name) => {
    const stdin = "const env = { ...process.env }\n> look at ${env}";
    const { code, stderr, requests } = await pipe([], stdin, [], { env: { [name]: "a-real-secret" } });
    expect([code, stderr, requests]).toEqual([
      1,
      expect.stringMatching(/^stdin:2: env holds one of your API keys/),
      [],
    ]);
  },
);

test("a key that agent code prints is not sent either", async () => {
  const cwd = folder({ ".env": "GROQ_API_KEY=a-real-secret\n" });
  const args = ["-c", "Go", "--allow-read", ".env", "--log", "run.log"];
  const env = { GROQ_API_KEY: "a-real-secret" };
  const { prompts } = await run(['print(fs.readFile(".env"))', "return 1"], args, { cwd, env });
  expect(prompts[1]).toContain("GROQ_API_KEY=[an API key, hidden from you]");
  expect(statSync(join(cwd, "run.log")).mode & 0o777).toBe(0o600);
});

test("a script's own functions and classes are shown with their types, and without private members", async () => {
  const stdin = `interface Row { id: number }
    /**
     * Counts them.
     */
    function count(rows: Row[], from: number = 0): number { return rows.length - from }
    const first = <T>(items: T[]): T => items[0], none = (): null => null
    /** A till. */
    class Till {
      private secretPin = 1
      constructor(private secretCode: string, public open: boolean) {}
      protected secretReset() {}
      /** Takes money. */
      pay(cents: number): void {}
    }
    /** Plain. */ const plain = (a) => a
    const till = new Till("x", true)
    > \${count} \${first} \${none} \${till} \${plain}`;
  const [prompt] = (await pipe(["return 1"], stdin)).prompts;
  for (const part of [
    "count(rows: Row[], from?: number): number\n  Counts them.\ntype Row = { id: number }",
    "first<T>(items: T[]): T\n<",
    "none(): null",
    "A till.\ntill.open: boolean\ntill.pay(cents: number): void\n  Takes money.\n<",
    "plain(a)\n  Plain.",
  ]) {
    expect(prompt).toContain(part);
  }
  expect(prompt).not.toContain("secret");
});

test("lines that spell out a secret stay out of the saved history", () => {
  onTestFinished(vi.unstubAllEnvs);
  vi.stubEnv("JAZ_CONFIG_DIR", folder());
  saveToHistory('switchModel("a/b", { headers: { "x-api-key": "0123" } })');
  saveToHistory("process.env.SHOP_TOKEN = 'abc'");
  saveToHistory(`login("ghp_${"a1".repeat(18)}")`);
  saveToHistory("const tokens = text.split(' ')");
  expect(loadHistory()).toEqual(["const tokens = text.split(' ')"]);
});
