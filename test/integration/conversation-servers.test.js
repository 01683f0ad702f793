import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { conversation } from "jaz-ts/conversation";
import { budgetPool } from "jaz-ts/hooks";
import { postgresStore } from "jaz-ts/store";
import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { approveAll, counted, failure, stored } from "../conversation/support.js";
import { freePort, startPostgres } from "../support/postgres.js";
import { random } from "../support/random.js";

let database;
let pool;

beforeAll(async () => {
  database = await startPostgres();
  pool = new pg.Pool({ connectionString: database.url }).on("error", () => {});
});

afterAll(async () => {
  await pool.end();
  await database.remove();
});

async function server() {
  const port = await freePort();
  const start = () =>
    spawn(process.execPath, ["test/conversation/server.js", database.url, port], { stdio: "inherit" });
  let child = start();
  async function kill() {
    expect(child.exitCode).toBeNull();
    child.kill("SIGKILL");
    await once(child, "exit");
  }
  onTestFinished(kill);
  return { url: `http://127.0.0.1:${port}`, restart: () => kill().then(() => (child = start())) };
}

const NUMBERS = [1, 2, 3, 4];
const KILLS = 12;
/** Each model call costs $1. A user's five conversations need 60, and the first two users have too few. */
const CHATS = Array.from({ length: 50 }, (_, at) => ({
  chat: `chat-${at}`,
  user: `user-${at % 10}`,
  usd: at % 10 < 2 ? 35 : 200,
}));

test("two servers that are killed at random repeat no effect, lose no message and exceed no budget", async () => {
  await pool.query("create table payments (chat text, n int); create table model_calls (who text)");
  const below = random(Number(process.env.KILL_SEED ?? 1));
  const servers = [await server(), await server()];
  const either = () => servers[below(2)];
  let cutOff = 0;

  async function deliver(chat, n) {
    for (let answers; ; ) {
      const outcome = await fetch(either().url, { method: "POST", body: JSON.stringify({ ...chat, n, answers }) })
        .then((response) => response.json())
        .catch(({ cause }) => {
          if (cause?.code !== "ECONNREFUSED") cutOff++;
        });
      if (outcome && !/^(Paused|ConversationBusy)Error$/.test(outcome.error)) return outcome;
      // After a lost reply the message is sent again, which its id makes safe.
      answers = outcome?.calls && approveAll(outcome.calls);
      if (!answers) await sleep(200);
    }
  }
  async function talk(chat) {
    const outcomes = [];
    for (const n of NUMBERS) {
      await sleep(below(8000));
      outcomes.push(await deliver(chat, n));
    }
    return outcomes;
  }
  async function killAtRandom() {
    for (let kills = 0; kills < KILLS; kills++) await sleep(1000 + below(2500)).then(() => either().restart());
  }
  const [outcomes] = await Promise.all([Promise.all(CHATS.map(talk)), killAtRandom()]);
  expect(cutOff).toBeGreaterThan(10);

  const store = postgresStore(pool);
  const { rows: payments } = await pool.query("select chat, n from payments order by n");
  for (const [at, { chat, usd }] of CHATS.entries()) {
    const messages = await conversation({}, { id: chat, store }).messages();
    const paid = payments.filter((row) => row.chat === chat).map(({ n }) => n);
    const answered = NUMBERS.filter((n) => outcomes[at][n - 1].value);
    expect(messages.map(({ text }) => text)).toEqual(NUMBERS.map((n) => `number ${n}`));
    expect(messages.map(({ value, error }) => value ?? error.name)).toEqual(
      outcomes[at].map(({ value, error }) => value ?? error),
    );
    expect(paid).toEqual([...new Set([...paid, ...answered])]);
    const expected = NUMBERS.map((n) =>
      usd > 60 || answered.includes(n) ? NUMBERS.slice(0, n) : "BudgetExhaustedError",
    );
    expect(outcomes[at].map(({ value, error }) => value ?? error)).toEqual(expected);
  }
  const { rows: calls } = await pool.query("select who, count(*)::int as usd from model_calls group by who");
  for (const { user, usd: limit } of CHATS.slice(0, 10)) {
    const { usd } = calls.find(({ who }) => who === user);
    const counted = (await budgetPool({ usd: limit, store, key: user }).readSpent()).usd;
    expect(usd).toBeLessThanOrEqual(limit);
    expect(counted).toBeLessThanOrEqual(limit);
    if (limit < 60) expect(counted).toBe(limit);
  }
  const total = calls.reduce((sum, { usd }) => sum + usd, 0);
  console.log(`${KILLS} kills cut off ${cutOff} requests; ${total} model calls, ${payments.length} payments`);
});

test("a database that crashes during a tool call stops the message, which goes on with that call's result", async () => {
  const first = counted(() => database.stop("immediate").then(() => "paid"));
  const second = counted();
  const replies = ["const result = await first(); await second(); return result"];
  const { open, model } = stored(replies, { first, second }, { store: postgresStore(pool) });
  const chat = open();
  const error = await failure(chat.send("a"));
  expect([error.name, second.calls.length]).toEqual(["StoreError", 0]);
  await expect(chat.send("a")).rejects.toThrow("The store");
  await database.start();
  expect(await chat.resume().result).toBe("paid");
  expect([first.calls.length, second.calls.length, model.requests.length]).toEqual([1, 1, 1]);
});
