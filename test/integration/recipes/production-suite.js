import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { outline, sdkClient, serve } from "../../ai/support.js";
import { listen, scratchFolder } from "../../support/loopback.js";
import { freePort, startPostgres } from "../../support/postgres.js";
import { runRecipe, startRecipe } from "./run-recipe.js";
import { scriptedServer, textOf } from "./scripted-server.js";

const HANGS = { text: "return 'too late'", cut: "hang" };

export function productionRecipes() {
  test("the server streams each step, cancels the run of a client that leaves, and keeps errors to itself", async () => {
    const refused = { status: 400, body: { error: "an internal detail" } };
    const { env, requests } = await scriptedServer(["print(1)", HANGS, refused, "return 'Hi'"]);
    const port = await freePort();
    const server = startRecipe("server.js", { env: { ...env, PORT: port } });
    await expect.poll(() => server.stdout).toBe("Listening\n");
    const ask = () => fetch(`http://127.0.0.1:${port}`, { method: "POST", body: "Greet me" });

    const reader = (await ask()).body.pipeThrough(new TextDecoderStream()).getReader();
    expect((await reader.read()).value).toBe('{"running":"print(1)"}\n');
    await expect.poll(() => requests).toHaveLength(2);
    await reader.cancel();
    await requests[1].closed;

    expect(await (await ask()).text()).toBe('{"error":"The run failed."}\n');
    expect(await (await ask()).text()).toBe(`{"running":"return 'Hi'"}\n{"answer":"Hi"}\n`);
    expect(server.stderr).toContain("an internal detail");
    expect(server.stderr).not.toContain("CancelledError");
  });

  test("a killed job goes on without repeating a model call or an email", async () => {
    const send = (at) => `await remind({ to: customers[${at}].email, text: "Please pay" })`;
    const { env, requests } = await scriptedServer([send(0), HANGS, `${send(2)}; return 2`]);
    const options = { cwd: scratchFolder(), env };
    const first = startRecipe("remind.js", options);
    await expect.poll(() => requests).toHaveLength(2);
    first.child.kill("SIGKILL");
    expect((await first.ended).stdout).toBe("To ada@example.com: Please pay\n");
    const second = await runRecipe("remind.js", options);
    expect(second).toEqual({ code: 0, stdout: "To cleo@example.com: Please pay\n2 reminders sent\n", stderr: "" });
    expect(requests).toHaveLength(3);
  });

  test("the chat route keeps each user's variables, messages and budget apart in PostgreSQL", async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.remove);
    const { env, requests } = await scriptedServer([
      "const [mine] = orders; return mine.item",
      "return typeof mine + ' ' + orders.map(({ item }) => item)",
      "return mine.status",
    ]);
    for (const [name, value] of Object.entries({ ...env, DATABASE_URL: postgres.url })) vi.stubEnv(name, value);
    onTestFinished(() => vi.unstubAllEnvs());
    const inProject = createRequire(resolve("package.json"));
    const { chatRoute, pool } = await import(resolve("dist/chat-route.js"));
    onTestFinished(() => pool.end());
    await pool.query(`CREATE TABLE orders AS SELECT * FROM
      (VALUES (1, 'ann', 'kettle', 'shipped'), (2, 'bob', 'lamp', 'open')) AS t(id, user_id, item, status)`);
    const origin = await serve(chatRoute(async ({ url }) => new URL(url).searchParams.get("user") ?? undefined));

    async function ask(user, text) {
      const client = sdkClient(inProject("ai"), `${origin}?user=${user}`);
      await client.sendMessage({ text });
      return outline(client).at(-1);
    }
    expect(await ask("ann", "What did I order?")).toBe("text kettle");
    expect(await ask("bob", "And I?")).toBe("text undefined lamp");
    expect(await ask("ann", "Where is it?")).toBe("text shipped");
    expect(textOf(requests[1])).not.toMatch(/kettle|What did I order/);

    const messages = await (await fetch(`${origin}?user=bob`)).json();
    expect(messages.map(({ parts }) => parts[0].text)).toEqual(["And I?", "undefined lamp"]);
    expect((await fetch(origin)).status).toBe(401);
    const { rows } = await pool.query("SELECT id FROM jaz.jaz_records WHERE id LIKE 'budget/%' ORDER BY id");
    expect(rows.map(({ id }) => id).join()).toMatch(/^budget\/ann\/\d{4}-\d\d,budget\/bob\/\d{4}-\d\d$/);
  });

  test("neither the key nor a hidden field reaches the model, whatever the code prints", async () => {
    const BILLING_URL = await listen(({ url, headers }, response) => {
      const isKnown = url === "/balances/1" && headers.authorization === "Bearer billing-key";
      response.writeHead(isKnown ? 200 : 404).end(JSON.stringify({ cents: 500, echo: headers.authorization }));
    });
    const { env, requests } = await scriptedServer([
      "print(users, JSON.stringify(users), Object.values(users[0]), String(balanceOf), typeof process)",
      "print(users[0].passwordHash)",
      "await balanceOf({ id: 9 })",
      "return users[0].name + ' ' + (await balanceOf({ id: 1 }))",
    ]);
    const ended = await runRecipe("billing.js", { env: { ...env, BILLING_URL, BILLING_KEY: "billing-key" } });
    expect(ended).toEqual({ code: 0, stdout: "Ada 500\n", stderr: "" });
    expect(textOf(requests[3])).toMatch(/"name":"Ben"[\s\S]*PolicyError[\s\S]*answered 404/);
    expect(textOf(requests[3])).not.toMatch(/hash-of|billing-key/);
  });

  test("a failed run shows each turn's error, its cost and its journal", async () => {
    const { env } = await scriptedServer(["print(orders.length)", "orders[0].address.city", "return 7"]);
    const cwd = scratchFolder();
    const { code, stdout } = await runRecipe("diagnose.js", { cwd, env });
    expect(code).toBe(1);
    expect(stdout).toMatch(/^Failed with IterationLimitError: .*\nTurn 0: print\(orders\.length\)\n {2}1\n/);
    expect(stdout).toMatch(/Turn 1: orders\[0\]\.address\.city\n.*'city'[\s\S]*Turn 2: return 7\n[\s\S]*string/);
    expect(stdout).toContain("3 calls, 300 tokens in, 30 out, $0.0000\n");
    expect(existsSync(join(cwd, /jaz view (.*)/.exec(stdout)[1]))).toBe(true);
  });
}
