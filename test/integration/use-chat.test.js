// The AI SDK's own client, over HTTP. .ci/run installs the releases other than the one in package.json.
import { once } from "node:events";
import * as ai6 from "ai";
import * as ai7 from "ai7";
import * as ai600 from "ai600";
import { ServerError, tool } from "jaz-ts";
import { toUIMessages } from "jaz-ts/ai";
import { approval } from "jaz-ts/hooks";
import { describe, expect, test } from "vitest";
import { chatRoute, outline, partsOf, sdkClient, typing } from "../ai/support.js";
import { allTold, counted, refundsWait } from "../conversation/support.js";

const untilAborted = ({ signal }) => once(signal, "abort");

describe.each([
  ["6.0.0", ai600],
  ["6", ai6],
  ["7", ai7],
])("the client of AI SDK %s", (_, sdk) => {
  async function connected(replies, inputs, options) {
    const route = await chatRoute(replies, inputs, options);
    return { ...route, client: sdkClient(sdk, route.api) };
  }
  const waiting = (client) => client.lastMessage.parts.filter(({ state }) => state === "approval-requested");
  async function respond(client, ...answers) {
    const [parts, { responses }] = [waiting(client), client];
    for (const [at, answer] of answers.entries()) {
      await client.addToolApprovalResponse({ id: parts[at].approval.id, ...answer });
    }
    await expect.poll(() => client.responses).toBeGreaterThan(responses);
  }

  test("shows code as it is written, then calls with their real values, then the answer", async () => {
    const [half, rest] = ['const q = "a\\"b\\n😀";\nconst found = await fi', "nd({ q, day: new Date(0) });"];
    let client;
    const seen = () =>
      expect.poll(() => client.lastMessage.parts[0]).toMatchObject({ state: "input-streaming", input: { code: half } });
    const model = typing([[half, seen, rest], "return 'Found ' + found.length"]);
    const rows = Array.from({ length: 300 }, (_, id) => ({ id, name: `row ${id}` }));
    ({ client } = await connected([], { find: counted(() => rows) }, { model }));
    await client.sendMessage({ text: "Find it" });

    expect(outline(client)).toEqual([
      "tool-code output-available",
      "tool-find output-available",
      "tool-code output-available",
      "text Found 300",
    ]);
    expect(client.lastMessage.parts[0].input).toEqual({ code: half + rest });
    const input = { q: 'a"b\n😀', day: "1970-01-01T00:00:00.000Z" };
    expect(client.lastMessage.parts[1]).toMatchObject({ input, output: rows });
    await sdk.validateUIMessages({ messages: client.messages });
  });

  test("neither runs the server's calls nor posts their results", async () => {
    const route = await chatRoute(["await find(1); return 'ok'"], { find: counted() });
    const called = [];
    const sendAutomaticallyWhen = sdk.lastAssistantMessageIsCompleteWithToolCalls;
    await sdkClient(sdk, route.api, { sendAutomaticallyWhen, onToolCall: (call) => called.push(call) }).sendMessage({
      text: "Go",
    });
    expect([called, route.sent.length]).toEqual([[], 1]);
  });

  test("approves one call and refuses another, and the same parts get the results", async () => {
    const code =
      "await look(0); const ends = await Promise.allSettled([refund(1), refund(2)]); return ends.map((e) => e.value ?? e.reason.message).join()";
    const [look, refund] = [counted(), counted((id) => `refunded ${id}`)];
    const { client, sent, model } = await connected([code], { look, refund }, { hooks: [refundsWait()] });
    await client.sendMessage({ text: "Refund both" });
    expect(outline(client)).toEqual([
      "tool-code output-available",
      "tool-look output-available",
      "tool-refund approval-requested",
      "tool-refund approval-requested",
    ]);
    expect([client.lastMessage.parts[0].output, refund.calls]).toEqual([{ ending: "paused" }, []]);

    await respond(client, { approved: true }, { approved: false, reason: "Too late" });
    expect(outline(client)).toEqual([
      "tool-code output-available",
      "tool-look output-available",
      "tool-refund output-available",
      "tool-refund output-denied",
      expect.stringMatching(/^text refunded 1,.*Too late/),
    ]);
    expect(client.lastMessage.parts[0].output).toEqual({ ending: "return" });
    expect([look.calls, refund.calls, model.requests.length, sent.length]).toEqual([[0], [1], 1, 2]);
    expect(client.messages).toHaveLength(2);
    await sdk.validateUIMessages({ messages: client.messages });
  });

  test("goes through approvals that come one after another, also in sub-invokes", async () => {
    const child = "return await refund(n)";
    const root = "await invoke({ n: 1, refund }); await invoke({ n: 2, refund }); return 'done'";
    const refund = counted();
    const { client } = await connected([root, child, child], { refund }, { hooks: [refundsWait()] });
    await client.sendMessage({ text: "Refund" });
    await respond(client, { approved: true });
    expect(waiting(client).map(({ input }) => input)).toEqual([2]);
    await respond(client, { approved: true });
    expect(outline(client).map((line) => line.replace(" output-available", ""))).toEqual([
      ...["tool-code", "tool-code", "tool-refund", "tool-code", "tool-refund"],
      "text done",
    ]);
    expect(partsOf(client, "tool-code").map(({ output }) => output.ending)).toEqual(["return", "return", "return"]);
    expect(refund.calls).toEqual([1, 2]);
  });

  test("approves after a reload, from the stored history", async () => {
    const refund = counted();
    const replies = ["return 'Hello'", "await refund({ id: 7 }); return 'Refunded'"];
    const { client, api, open } = await connected(replies, { refund }, { hooks: [refundsWait()] });
    await client.sendMessage({ text: "Hi" });
    await client.sendMessage({ text: "Refund 7" });

    const messages = await sdk.validateUIMessages({ messages: await toUIMessages(open()) });
    expect(messages.map(({ parts }) => parts[0].text ?? parts[0].input)).toEqual([
      "Hi",
      "Hello",
      "Refund 7",
      { id: 7 },
    ]);
    const reloaded = sdkClient(sdk, api, { messages });
    await respond(reloaded, { approved: true });
    expect(outline(reloaded)).toEqual(["tool-refund output-available", "tool-code output-available", "text Refunded"]);
    expect(refund.calls).toEqual([{ id: 7 }]);
  });

  test("a second tab that approves again gets the answer, and repeats neither the call nor its request", async () => {
    const refund = counted();
    const { client, api, sent } = await connected(
      ["await refund(7); return 'Refunded'"],
      { refund },
      { hooks: [refundsWait()] },
    );
    await client.sendMessage({ text: "Refund 7" });
    const tab = sdkClient(sdk, api, { messages: structuredClone(client.messages) });
    await respond(client, { approved: true });
    await tab.addToolApprovalResponse({ id: waiting(tab)[0].approval.id, approved: true });
    await expect.poll(() => [outline(tab).at(-1), tab.status]).toEqual(["text Refunded", "ready"]);
    expect([refund.calls, sent.length]).toEqual([[7], 3]);
  });

  test("an approved call that the turn no longer makes is closed, so its answer is not posted for ever", async () => {
    const order = { isOpen: true };
    const replies = ["if (order.isOpen) await refund(7); return 'a'", "return 'It was closed'"];
    const { client, sent } = await connected(replies, { order, refund: counted() }, { hooks: [refundsWait()] });
    await client.sendMessage({ text: "Refund 7" });
    order.isOpen = false;
    await respond(client, { approved: true });
    expect(partsOf(client, "tool-refund")).toMatchObject([
      { state: "output-error", errorText: expect.stringMatching(/not known/) },
    ]);
    expect([client.status, sent.length]).toEqual(["ready", 2]);
  });

  test("a stale tab is never told that a call which ran did not, nor that its late refusal held", async () => {
    const refund = counted();
    const replies = ["await refund(1)", "await refund(2); return 'ok'"];
    const { client, api, errors } = await connected(replies, { refund }, { hooks: [refundsWait()] });
    await client.sendMessage({ text: "Refund" });
    const tabs = [true, false].map(() => sdkClient(sdk, api, { messages: structuredClone(client.messages) }));
    await respond(client, { approved: true });
    for (const [at, tab] of tabs.entries()) {
      await respond(tab, { approved: at === 0 });
      expect(partsOf(tab, "tool-refund")[0]).toMatchObject({ errorText: expect.stringMatching(/may have run/) });
    }
    expect(tabs[1].error.message).toMatch(/answered or cancelled earlier/);
    expect([refund.calls, errors]).toEqual([[1], []]);
  });

  test("a message that is resent after its response was lost does not run again", async () => {
    const pay = counted();
    const { client } = await connected(() => "await pay(1); return 'Paid'", { pay });
    await client.sendMessage({ text: "Pay" });
    client.messages = client.messages.slice(0, 1);
    await client.sendMessage();
    expect([outline(client), pay.calls]).toEqual([["text Paid"], [1]]);
  });

  test("Stop hangs up on the model, and a retry straight after it asks again", async () => {
    const model = typing([["return 'never", untilAborted], "return 'Second try'"]);
    const { client, open, errors } = await connected([], {}, { model });
    const sending = client.sendMessage({ text: "Go" });
    await expect.poll(() => client.lastMessage.parts[0].state).toBe("input-streaming");
    await client.stop();
    await sending;
    await client.regenerate();
    expect(outline(client).at(-1)).toBe("text Second try");
    expect((await open().messages()).map(({ outcome }) => outcome)).toEqual(["cancelled", "returned"]);
    expect([model.requests[0].signal.aborted, errors]).toEqual([true, []]);
  });

  test("a reply that breaks off is marked, and is not joined to the next attempt", async () => {
    const model = typing([["return 'hal", new ServerError("overloaded at 10.0.0.7")], "return 'whole'"]);
    const { client, sent } = await connected([], {}, { model, retry: { waitMs: 1 } });
    await client.sendMessage({ text: "Go" });
    expect(client.lastMessage.parts).toMatchObject([
      { state: "output-error", errorText: "The reply broke off.", input: { code: "return 'hal" } },
      { type: "data-retry", data: { attempt: 1 } },
      { state: "output-available", input: { code: "return 'whole'" } },
      { text: "whole" },
    ]);
    expect(sent.join()).not.toContain("10.0.0.7");
  });

  test("no error's message and no printed output reaches it", async () => {
    const query = tool({ description: "", run: () => Promise.reject(new Error("postgres://app:hunter2@db")) });
    const replies = [
      "await query().catch((e) => console.log(e.message)); await query()",
      new Error("key hunter2 is wrong"),
    ];
    const { client, sent, errors, open } = await connected(replies, { query });
    await client.sendMessage({ text: "Go" });
    expect([client.status, client.error.message]).toEqual(["error", "The reply failed."]);
    expect(client.lastMessage.parts.map(({ errorText, data }) => errorText ?? data.outcome)).toEqual([
      ...["The code failed.", "The call failed.", "The call failed."],
      "failed",
    ]);
    expect(sent.join() + JSON.stringify(await toUIMessages(open()))).not.toContain("hunter2");
    expect(errors.filter(({ message }) => message.includes("hunter2"))).toHaveLength(4);
  });

  test("sub-invokes that write at the same time keep their own parts", async () => {
    const tick = () => new Promise((resolve) => setTimeout(resolve, 20));
    const root = "return (await Promise.all([invoke({}), invoke({})])).sort().join('')";
    const model = typing([root, ["return ", tick, "'a", tick, "'"], ["return ", tick, "'b", tick, "'"]]);
    const { client } = await connected([], {}, { model });
    await client.sendMessage({ text: "Go" });
    const shown = partsOf(client, "tool-code").map((part) => [part.input.code, part.callProviderMetadata.jaz.depth]);
    expect(shown).toEqual([
      [root, 1],
      ["return 'a'", 2],
      ["return 'b'", 2],
    ]);
  });

  test("a call that a hook refuses, a reply with no code and a tool named code give valid parts", async () => {
    const replies = ["I cannot say.", "await code(1); await wipe().catch(() => {}); return 'ok'"];
    const hooks = [approval(({ name }) => name === "code")];
    const { client } = await connected(replies, { code: counted(), wipe: counted() }, { hooks });
    await client.sendMessage({ text: "Go" });
    expect(outline(client)).toEqual([
      "tool-code output-error",
      "tool-code output-available",
      "dynamic-tool output-available",
      "tool-wipe output-error",
      "text ok",
    ]);
    await sdk.validateUIMessages({ messages: client.messages });
  });

  test("an edited message is a new message, and the model still has the stored history", async () => {
    const { client, model } = await connected(["return 'one'", "return 'two'"]);
    await client.sendMessage({ text: "First words" });
    await client.sendMessage({ text: "Other words", messageId: client.messages[0].id });
    expect(outline(client).at(-1)).toBe("text two");
    expect(allTold(model)).toMatch(/First words.*Other words/s);
  });
});
