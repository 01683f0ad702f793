import { ConnectionError, invoke, ServerError, UsageError } from "jaz-ts";
import { BudgetExhaustedError, budgetPool } from "jaz-ts/hooks";
import { model as providerModel } from "jaz-ts/models";
import { nativeRepl } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { modelServer } from "../support/model-server.js";
import {
  allAtOnce,
  byDepth,
  failureOf,
  fanOut,
  gate,
  lastMessage,
  NO_WAIT,
  never,
  PRICE,
  reply,
  settle,
} from "./support.js";

const NOTHING = { usd: 0, calls: 0, tokens: 0 };

describe("the ceiling", () => {
  test("fifty concurrent runs cannot overspend five cents", async () => {
    const pool = budgetPool({ usd: 0.05 });
    const facts = { price: { input: 0, output: 100 }, maxOutputTokens: 100 };
    const model = scripted(({ maxOutputTokens }) => reply("return 1", 500, maxOutputTokens), facts);
    const runs = await Promise.allSettled(Array.from({ length: 50 }, () => invoke({}, { model, hooks: [pool] })));
    expect(model.requests).toHaveLength(5);
    expect(pool.spent.usd).toBeCloseTo(0.05, 10);
    expect(runs.filter(({ status }) => status === "fulfilled")).toHaveLength(5);
    expect(runs.filter(({ reason }) => reason instanceof BudgetExhaustedError)).toHaveLength(45);
  });

  test("twenty children, one failing, make five requests under a budget of five, each counted once", async () => {
    const pool = budgetPool({ calls: 5 });
    const refusal = { status: 400, body: { error: { message: "no" } } };
    const server = await modelServer([fanOut(20, "allSettled"), refusal, ...Array(19).fill("return 1")]);
    const model = providerModel("openai/test", { baseUrl: server.baseUrl });
    const error = await failureOf(invoke({}, { model, hooks: [pool] }));
    expect(error.message).toBe("The budget of 5 calls is spent; raise it to go on.");
    expect(server.requests).toHaveLength(5);
    expect(pool.spent).toMatchObject({ calls: 5, tokens: 4 * 110 });
  });

  test("catching a budget stop buys no more calls and no made-up answer", async () => {
    const model = byDepth("for (let i = 0; i < 9; i++) await invoke({}).catch(() => {}); return 'guess'", "return 1");
    await expect(invoke({}, { model, hooks: [budgetPool({ calls: 3 })] })).rejects.toThrow(BudgetExhaustedError);
    expect(model.requests).toHaveLength(3);
  });

  test("a pool handed to a child ends that child alone, and the outer pool counts its calls too", async () => {
    const [outer, inner] = [budgetPool({ calls: 9 }), budgetPool({ calls: 2 })];
    const model = byDepth("return await invoke({}, { hooks: [inner] }).catch((error) => error.name)", ["1", "2", "3"]);
    expect(await invoke({ inner }, { model, hooks: [outer] })).toBe("BudgetExhaustedError");
    expect([outer.spent.calls, inner.spent.calls]).toEqual([3, 2]);
  });

  test("a pool is never reset, and can start from what another has spent", async () => {
    const model = scripted(() => reply("return 1"));
    const first = budgetPool({ calls: 2 });
    await invoke({}, { model, hooks: [first] });
    const second = budgetPool({ calls: 2, spent: first.spent });
    await invoke({}, { model, hooks: [second] });
    await expect(invoke({}, { model, hooks: [second] })).rejects.toThrow(BudgetExhaustedError);
    expect(second.spent).toEqual({ usd: 0, calls: 2, tokens: 220 });
  });

  test("input is bounded by its bytes, at the dearest of its rates", async () => {
    const model = scripted(["return 1"], { price: { input: 1, output: 0, cacheWrite: 1_000 } });
    const error = await failureOf(invoke({ text: "語".repeat(10_000) }, { model, hooks: [budgetPool({ usd: 25 })] }));
    expect(error.message).toMatch(/^The budget of \$25\.00 cannot cover the next model call, which may take \$3\d\./);
    expect(model.requests).toEqual([]);
  });

  test("dollars with an unpriced model fail before any call", async () => {
    const model = scripted(["return 1"]);
    await expect(invoke({}, { model, hooks: [budgetPool({ usd: 1 })] })).rejects.toThrow(
      /price of scripted is unknown/,
    );
    expect(model.requests).toEqual([]);
  });

  test("a pool that could not see the children is refused", async () => {
    const hooks = [budgetPool({ calls: 1 })];
    await expect(invoke({}, { local: { hooks } })).rejects.toThrow(UsageError);
    await expect(invoke({}, { byDepth: { 2: { hooks } } })).rejects.toThrow(UsageError);
  });

  test("a hook's side query is paid from the pool", async () => {
    const pool = budgetPool({ calls: 1 });
    const asking = { name: "asking", queryEnter: async (event) => void (await event.query(event.transcript)) };
    const model = scripted(() => "return 1");
    await expect(invoke({}, { model, hooks: [pool, asking] })).rejects.toThrow(BudgetExhaustedError);
    expect(model.requests).toHaveLength(1);
  });
});

describe("waiting", () => {
  test("with an ample budget, 200 children run at the same time", async () => {
    const pool = budgetPool({ usd: 50, calls: 201, tokens: 1e7 });
    const model = allAtOnce(200, { price: { input: 1, output: 5 } });
    expect(await invoke({}, { model, repl: nativeRepl(), hooks: [pool] })).toHaveLength(200);
    expect(pool.spent).toMatchObject({ calls: 201, tokens: 201 * 110 });
  });

  test("calls wait their turn for a reservation, and one that is cancelled holds up nobody", async () => {
    const hooks = [budgetPool({ tokens: 30_000 })];
    const [first, controller] = [gate(), new AbortController()];
    const model = scripted(() => first.opened.then(() => reply("return name")));
    const runs = [];
    for (const name of ["first", "cancelled", "second", "third"]) {
      const queued = gate();
      const signal = name === "cancelled" ? controller.signal : undefined;
      const watch = { name: "watch", querySend: () => queued.open() };
      runs.push(invoke({ name }, { model, signal, hooks: [watch, ...hooks] }).catch((error) => error.name));
      await queued.opened;
    }
    await settle();
    expect(model.requests).toHaveLength(1);
    controller.abort();
    first.open();
    expect(await Promise.all(runs)).toEqual(["first", "CancelledError", "second", "third"]);
    expect(model.requests.map((request) => /first|second|third/.exec(lastMessage(request))[0])).toEqual([
      "first",
      "second",
      "third",
    ]);
    expect(model.requests.map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([16_384, 16_384, 16_384]);
  });
});

describe("the output ceiling", () => {
  async function ceilingUnder(limits, facts) {
    const model = scripted(["return 1"], facts);
    await invoke({}, { model, hooks: [budgetPool(limits)] }).catch(() => {});
    return model.requests[0] ? model.requests[0].maxOutputTokens : "refused";
  }

  test("is the model's own, or else 16,384, and is left alone when only calls count", async () => {
    expect(await ceilingUnder({ tokens: 1e6 })).toBe(16_384);
    expect(await ceilingUnder({ tokens: 1e6 }, { maxOutputTokens: 50_000 })).toBe(50_000);
    expect(await ceilingUnder({ calls: 1 })).toBeUndefined();
  });

  test("fits a small context window", async () => {
    expect(await ceilingUnder({ tokens: 1e6 }, { contextWindow: 8_192 })).toBeLessThan(8_000);
    expect(await ceilingUnder({ tokens: 1e6 }, { contextWindow: 2_048 })).toBeGreaterThanOrEqual(256);
  });

  test("is lowered to what is left, but never to one that a provider refuses", async () => {
    const input = 10_000 - (await ceilingUnder({ tokens: 10_000 }));
    expect(await ceilingUnder({ usd: (input + 500.5) / 1_000 }, { price: PRICE })).toBe(500);
    expect(await ceilingUnder({ tokens: input + 64 })).toBe(64);
    expect(await ceilingUnder({ tokens: input + 63 })).toBe("refused");
  });
});

describe("what an attempt costs", () => {
  const facts = { price: PRICE, maxOutputTokens: 1_000 };
  async function spentOn(model, options) {
    const pool = budgetPool({ usd: 100, tokens: 100_000 });
    await invoke({}, { model, retry: { retries: 0 }, ...options, hooks: [pool, ...(options?.hooks ?? [])] }).catch(
      () => {},
    );
    return pool.spent;
  }
  const served = async (replies) =>
    providerModel("openai/test", { baseUrl: (await modelServer(replies)).baseUrl, ...facts });
  function expectWholeReservation({ usd, calls, tokens }) {
    expect(calls).toBe(1);
    expect(tokens).toBeGreaterThan(2_000);
    expect(usd).toBeCloseTo(tokens / 1_000);
  }

  test("a refusal over HTTP is a call and nothing more, and each retry counts", async () => {
    const model = await served([{ status: 429, body: {} }, { status: 503, body: {} }, "return 1"]);
    expect(await spentOn(model, { retry: NO_WAIT })).toEqual({ usd: 0.11, calls: 3, tokens: 110 });
  });

  test.each([
    ["a reply without usage", { text: "return 1", usage: null }],
    ["a reply that breaks off", { text: "return 1", cut: "reset" }],
    ["a call that a gateway gave up on", { status: 504, body: "Gateway Timeout" }],
    ["a call that a gateway lost", { status: 502, body: "Bad Gateway" }],
    ...[408, 520, 524].map((status) => [`a call that ends with HTTP ${status}`, { status, body: "" }]),
  ])("%s keeps its reservation", async (_, sent) => {
    expectWholeReservation(await spentOn(await served([sent])));
  });

  test("the error says when the total rests on such calls", async () => {
    const model = scripted(() => new ServerError("overloaded"), facts);
    const error = await failureOf(invoke({}, { model, retry: NO_WAIT, hooks: [budgetPool({ usd: 7 })] }));
    expect(error.message).toMatch(/\(\d calls? of unknown usage counted in full\)/);
  });

  test("a cancelled call keeps its reservation, whatever the reason given", async () => {
    const controller = new AbortController();
    const reason = Object.assign(new ConnectionError("the database is down"), { code: "ECONNREFUSED" });
    const model = scripted(() => never(controller.abort(reason)), facts);
    expectWholeReservation(await spentOn(model, { signal: controller.signal }));
  });

  test("a missing key costs nothing", async () => {
    vi.stubEnv("OPENAI_API_KEY", "");
    vi.stubEnv("JAZ_CONFIG_DIR", new URL("no-settings", import.meta.url).pathname);
    // Were a key found after all, the request must not leave this machine.
    const fetch = vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("no network"));
    onTestFinished(() => [vi.unstubAllEnvs(), fetch.mockRestore()]);
    const pool = budgetPool({ usd: 1 });
    const error = await failureOf(invoke({}, { model: "openai/gpt-5-mini", hooks: [pool] }));
    expect([error.name, pool.spent]).toEqual(["AuthenticationError", NOTHING]);
  });

  test("a server that is down costs nothing", async () => {
    const server = await modelServer([]);
    await server.close();
    expect(await spentOn(providerModel("openai/test", { baseUrl: server.baseUrl, ...facts }))).toEqual(NOTHING);
  });

  test.each([false, true])("a reply that a hook supplies costs nothing (last: %s)", async (last) => {
    const cache = { name: "cache", last, querySend: () => ({ supply: { ...reply("return 1"), costUsd: 5 } }) };
    expect(await spentOn(scripted([], facts), { hooks: [cache] })).toEqual(NOTHING);
  });

  test("a supplied reply needs no room in the pool", async () => {
    const cache = { name: "cache", querySend: () => ({ supply: { text: "return 1" } }) };
    expect(await invoke({}, { model: scripted([]), hooks: [budgetPool({ calls: 0 }), cache] })).toBe(1);
  });

  test("a hook that replaces or rejects a reply cannot hide its cost", async () => {
    for (const effect of [{ replace: { text: "return 2", costUsd: 0 } }, { abort: new Error("no") }]) {
      const hooks = [{ name: "edit", queryComplete: () => effect }];
      expect(await spentOn(scripted([reply("return 1")], facts), { hooks })).toEqual({
        usd: 0.11,
        calls: 1,
        tokens: 110,
      });
    }
  });
});

describe("the warning", () => {
  async function warnings(options, pattern = /budget for this task is nearly spent/) {
    const model = scripted(() => reply("1", 100, 10), { price: PRICE });
    await failureOf(invoke({}, { model, hooks: [budgetPool(options)] }));
    return model.requests.map(({ messages }) => messages.filter(({ content }) => pattern.test(content)).length);
  }

  test("comes once in each request from the fraction on, and only when asked for", async () => {
    expect(await warnings({ calls: 10, warn: true })).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 1, 1]);
    expect(await warnings({ calls: 4, warn: { at: 0.5, text: "Hurry." } }, /Hurry\.$/)).toEqual([0, 0, 1, 1]);
    expect(await warnings({ calls: 2 })).toEqual([0, 0]);
  });

  test("comes before the end even when a reservation is more than the fraction", async () => {
    expect(await warnings({ calls: 3, warn: true })).toEqual([0, 0, 1]);
    const byDollars = await warnings({ usd: 6, warn: true });
    expect([byDollars[0], byDollars.at(-1)]).toEqual([0, 1]);
  });
});
