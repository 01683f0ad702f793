// examples/chat, as a process and in Chromium.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../support/browser.js";
import { scratchFolder } from "../support/loopback.js";
import { modelServer } from "../support/model-server.js";
import { childrenOf, isAlive } from "../support/processes.js";

const [REGIONS, FOLLOW_UP, MONTHS, REFUND, REFUNDED] = JSON.parse(
  readFileSync("examples/chat/recorded.json", "utf8"),
).map(({ question }) => question);

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

/** With `replies`, the server has a model that gives those scripted replies. */
async function startServer({ replies, ...settings } = {}) {
  const provider = replies && (await modelServer(replies));
  const model = provider && { JAZ_MODEL: "openai/test", JAZ_BASE_URL: provider.baseUrl };
  const env = { ...process.env, PORT: "0", CHAT_DATA: scratchFolder(), ...model, ...settings };
  const server = { provider, folder: env.CHAT_DATA };
  server.start = async () => {
    const child = spawn(process.execPath, ["--import", "tsx", "examples/chat/main.ts"], { env });
    const closed = once(child, "close");
    server.pid = child.pid;
    server.kill = () => child.kill("SIGKILL") && closed;
    onTestFinished(server.kill);
    const output = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
    await expect.poll(() => output.join(""), { timeout: 60_000 }).toMatch(/Open http.*\n/);
    server.origin = /http\S+/.exec(output.join(""))[0];
    env.PORT = new URL(server.origin).port;
  };
  server.select = (sql, user = "ann") => {
    const db = new DatabaseSync(join(env.CHAT_DATA, `${user}.sqlite`), { readOnly: true });
    const [value] = Object.values(db.prepare(sql).get());
    db.close();
    return value;
  };
  await server.start();
  return server;
}

async function openPage({ origin }, user = "ann", options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${origin}/?user=${user}`);
  await page.getByRole("heading").waitFor();
  return page;
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
const lastReply = (page) => page.locator(".reply").last();
const shows = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

async function type(page, text) {
  await page.getByRole("textbox").fill(text);
  await press(page, "Send");
}

async function answerTo(page, question) {
  const before = await page.locator(".result").count();
  await press(page, question);
  await page.locator(".result").nth(before).waitFor();
  return page.locator(".result").last();
}

const saying = (text) => `return { text: ${JSON.stringify(text)} }`;
const REFUNDS = "SELECT count(*) FROM orders WHERE status = 'refunded'";

test("with no model it says so, offers only its questions, and answers each user from their own database", async () => {
  const server = await startServer();
  for (const user of ["ann", "bob"]) {
    const page = await openPage(server, user);
    await shows(page, "the replies are recorded");
    expect(await page.getByRole("textbox").count()).toBe(0);
    expect(await page.locator(".questions button").allTextContents()).toEqual([REGIONS, MONTHS, REFUND, REFUNDED]);

    const paid = "FROM orders JOIN customers c ON c.id = customer_id WHERE status = 'paid'";
    const region = server.select(`SELECT region ${paid} GROUP BY 1 ORDER BY sum(cents) DESC`, user);
    const best = server.select(
      `SELECT name ${paid} AND region = '${region}' GROUP BY 1 ORDER BY sum(cents) DESC`,
      user,
    );
    expect(await (await answerTo(page, REGIONS)).locator(".chart div").allTextContents()).toHaveLength(4);
    const rows = await (await answerTo(page, FOLLOW_UP)).locator("tbody tr").allTextContents();
    expect([rows.length, rows[0]]).toEqual([5, expect.stringContaining(best)]);
    expect(await (await answerTo(page, MONTHS)).locator(".bar").count()).toBe(12);
    expect(await (await answerTo(page, REFUNDED)).locator("tbody tr").count()).toBe(5);
    await page.reload();
    await expect.poll(() => page.locator(".result").count()).toBe(4);
  }
});

test("a refund waits across a restart and a reload, an answer that found no server is posted again, and each runs once", async () => {
  const server = await startServer();
  const page = await openPage(server);
  const before = server.select(REFUNDS);
  const latest = server.select("SELECT max(id) FROM orders WHERE status = 'paid'");
  await press(page, REFUND);
  await expect.poll(() => page.locator(".approval").textContent()).toContain(`"orderId": ${latest}`);
  await server.kill();
  await press(page, "Approve");
  await shows(page, "The connection was lost");
  expect(server.select(REFUNDS)).toBe(before);
  await server.start();
  await press(page, "Try again");
  await page.locator(".result").waitFor();
  expect([server.select(REFUNDS), server.select(`SELECT status FROM orders WHERE id = ${latest}`)]).toEqual([
    before + 1,
    "refunded",
  ]);

  for (const answer of ["Refuse", "Approve"]) {
    await press(page, REFUND);
    await page.locator(".approval").waitFor();
    await server.kill();
    await server.start();
    await page.reload();
    await press(page, answer);
    await lastReply(page).locator(".result").waitFor();
    expect(server.select(REFUNDS)).toBe(before + (answer === "Refuse" ? 1 : 2));
  }
});

test("Stop hangs up on the model, a reply that broke off is marked, and a kill loses no paid reply", async () => {
  const server = await startServer({
    replies: [
      { text: `// Never finished\n${saying("no")}`, cut: "hang" },
      { text: `// Breaks off\n${saying("no")}`, cut: "reset" },
      saying("Third time"),
      "const kept = 'Resumed'",
      { text: "return { text: 'cut off by the kill' }", cut: "hang" },
      "return { text: kept }",
    ],
  });
  const page = await openPage(server);
  await type(page, "Go");
  await shows(page, "// Never finished");
  await press(page, "Stop");
  await shows(page, "The reply was stopped.");
  await server.provider.requests[0].closed;

  await press(page, "Try again");
  await shows(page, "Third time");
  expect(await lastReply(page).innerText()).toMatch(/The reply broke off.*being tried again.*Third time/s);

  await type(page, "Go on");
  await shows(page, "return { text: '");
  await server.kill();
  await shows(page, "The connection was lost");
  await server.start();
  await press(page, "Try again");
  await lastReply(page).getByText("Resumed", { exact: true }).waitFor();
  expect(server.provider.requests).toHaveLength(6);
});

test("one user's busy loop and endless query hold up nobody else, and outlive neither Stop nor the server", async () => {
  const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
  const server = await startServer({
    replies: [
      `// timeout: 60\nconst slow = () => query({ sql: "${endless}" }).catch(slow); slow(); await new Promise((go) => setTimeout(go, 300)); for (;;);`,
      "const [{ n }] = await query({ sql: 'SELECT count(*) AS n FROM orders' }); return { text: n + ' orders' }",
      `await query({ sql: "${endless}" })`,
    ],
  });
  const [ann, bob] = [await openPage(server, "ann"), await openPage(server, "bob")];
  const queries = () => childrenOf(server.pid, /query\.mjs/);
  await type(ann, "Work hard");
  await expect.poll(queries).toHaveLength(1);
  await type(bob, "How many orders?");
  await shows(bob, "5000 orders");
  expect(await ann.locator(".step summary").first().innerText()).toMatch(/running/);
  await press(ann, "Stop");
  await expect.poll(queries).toEqual([]);

  await type(ann, "Work hard again");
  await expect.poll(queries).toHaveLength(1);
  const [orphan] = queries();
  // The query must have been read, or the server's death would end it at once.
  await expect.poll(() => execFileSync("ps", ["-o", "cputimes=", "-p", orphan], { encoding: "utf8" })).toMatch(/[1-9]/);
  await server.kill();
  await expect.poll(() => isAlive(orphan), { timeout: 60_000 }).toBe(false);
});

test("a used-up budget stops that user alone, also after a restart and in a new chat", async () => {
  const server = await startServer({ CHAT_CALLS: "1", replies: [saying("For Ann"), saying("For Bob")] });
  const ann = await openPage(server);
  await type(ann, "One");
  await shows(ann, "1 of 1 model calls");
  await server.kill();
  await server.start();
  await Promise.all([ann.waitForEvent("load"), press(ann, "New chat")]);
  await type(ann, "Two");
  await shows(ann, "The budget is used up.");
  expect(await ann.locator(".question").allTextContents()).toEqual(["Two"]);
  const bob = await openPage(server, "bob");
  await type(bob, "One");
  await shows(bob, "For Bob");
});

test("the model's SQL cannot write or reach another file, and another site cannot use the server", async () => {
  const folder = scratchFolder();
  const attempts = [
    "DELETE FROM orders",
    "SELECT 1; DELETE FROM orders",
    `ATTACH '${folder}/bob.sqlite' AS bob`,
    `VACUUM INTO '${folder}/copy.sqlite'`,
    "SELECT load_extension('x')",
    "SELECT * FROM orders",
  ];
  const code = `const ends = await Promise.allSettled(${JSON.stringify(attempts)}.map((sql) => query({ sql })));
    return { text: ends.map(({ status }) => status).join(" ") }`;
  const server = await startServer({ CHAT_DATA: folder, replies: [code] });
  const page = await openPage(server);
  await type(page, "Try");
  expect(await page.locator(".result").innerText()).toBe("rejected fulfilled rejected rejected rejected rejected");
  expect([server.select("SELECT count(*) FROM orders"), existsSync(join(folder, "copy.sqlite"))]).toEqual([
    5_000,
    false,
  ]);
  const [response] = await once(get(`${server.origin}/api/ann`, { headers: { host: "other.example" } }), "response");
  expect(response.resume().statusCode).toBe(403);
});

test.each(["light", "dark"])(
  "at 400 px in %s mode, long text and wide tables fit, and markup stays text",
  async (colorScheme) => {
    const markup = `<img src=x onerror="document.title='run'">${"W".repeat(200)}`;
    const row = Array.from({ length: 12 }, (_, at) => `column${at}`);
    const answer = {
      text: markup,
      table: { columns: row, rows: [row] },
      chart: { title: markup, bars: [{ label: markup, value: 1e9 }] },
    };
    const server = await startServer({ replies: [`await refund({ orderId: 1 }); return ${JSON.stringify(answer)}`] });
    const page = await openPage(server, "ann", { colorScheme, viewport: { width: 400, height: 700 } });
    await type(page, markup);
    await press(page, "Approve");
    await page.locator(".result").waitFor();
    await page.locator("summary").first().click();
    const seen = await page.evaluate(() => {
      const isLight = (color) => Number(/\d+/.exec(color)[0]) > 128;
      const { backgroundColor, color } = getComputedStyle(document.body);
      return [document.documentElement.scrollWidth, document.images.length, isLight(backgroundColor), isLight(color)];
    });
    expect(seen).toEqual([400, 0, colorScheme === "light", colorScheme === "dark"]);
  },
);
