import { invoke, withOptions } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test, vi } from "vitest";
import { byDepth, observe, play, resultOf } from "../support/agent.js";

const store = { close: async (id, note) => `${id}: ${note}` };
const reply = async () => ({ text: "return 'answered'" });
const callApi = (..._) => reply();

test("an instance with an id and a complete method can be previewed, read and completed", async () => {
  class Chore {
    id = "c7";
    title = "Water the plants";
    complete(remark) {
      this.remark = remark;
    }
  }
  const chores = [new Chore()];
  const { value, model } = await play("chores[0].complete('done'); return chores[0].title", { chores });
  expect([value, chores[0].remark]).toEqual(["Water the plants", "done"]);
  expect(model.requests[0].messages[1].content).toContain("[Chore");
});

// biome-ignore format: one object on each line
test.each([
  ["a job that returns itself", { id: "a", async complete(note) { this.notes.push(note); return this; } }],
  ["a job that returns a flag", { id: "a", complete(request) { this.request = request; return true; } }],
  ["a job that is saved", { id: "a", complete(note) { return store.close(this.id, note); } }],
  ["a job that is saved with no note", { id: "a", async complete() { return store.close(this.id); } }],
  ["a job that takes nothing and gives a text", { id: "a", complete() { return { id: this.id, text: "done" }; } }],
  ["a job that gives a receipt", { id: "a", complete: (user) => ({ ok: true, by: user }) }],
  ["a to-do with a text", { id: "a", text: "Shop", complete(note) { return `${this.text}: ${note}`; } }],
  ["an order with a price", { id: "a", price: 5, complete: (payment) => payment.amount > 5 }],
  ["a bundler's plugin", { name: "a", setup(build) { build.ready = true; } }],
  ["a test fixture", { name: "a", setup() {}, teardown() {} }],
  ["a listener with other methods", new (class { name = "a"; onEvent() {} flush() {} })()],
  ["a paddock", { id: "a", fences: 4, open() {}, check() {} }],
  ["a survey", { id: "a", maxEmptyReplies: 3, open() {}, observe() {} }],
])("%s is an ordinary object", async (_, thing) => {
  expect(await resultOf("return thing.id ?? thing.name", { thing })).toBe("a");
});

// biome-ignore format: one object on each line
test.each([
  ["reads the messages", { complete: ({ messages }) => callApi(messages) }],
  ["writes the reply", { complete: async () => ({ text: "return 'answered'" }) }],
  ["names its parameter request", { complete(request) { return callApi(this.pin, request); } }],
  ["passes its parameter on", { complete(conversation) { return callApi(conversation, this.pin); } }],
  ["spreads its parameter", { complete: (asked) => callApi({ ...asked, cold: true }) }],
  ["is minified", { complete(e) { return callApi(this.pin, e); } }],
  ["is bound", { complete: reply.bind(undefined) }],
  ["is a mock", { complete: vi.fn(reply) }],
  ["has a key", { apiKey: "k", complete: (asked) => callApi(1, asked) }],
  ["has a price", { price: { input: 1, output: 2 }, complete: (asked) => callApi(1, asked) }],
])("a model that %s is opaque before its first use, and can be passed on", async (_, members) => {
  const own = { id: "own", pin: "hidden-1234", ...members };
  const model = byDepth(["print(own); own.pin", "return invoke({}, { model: own })"]);
  expect(await invoke({ own }, { model })).toBe("answered");
  expect(model.requests[1].messages.at(-1).content).toContain("counts as a model");
  expect(JSON.stringify(model.requests[1].messages)).not.toContain("hidden-1234");
});

test("a model that shows no sign of being one can be passed on", async () => {
  const own = { id: "own", complete: (asked) => callApi(1, asked) };
  expect(await resultOf("return invoke({}, { model: own })", { own })).toBe("answered");
});

test("whatever has been given as the model option is opaque, even a proxy", async () => {
  const own = new Proxy({ id: "own", pin: "hidden-1234", complete: (asked) => callApi(1, asked) }, {});
  withOptions({ model: own }, () => {});
  expect(await observe("own.pin", { own })).toContain("counts as a model");
});

test("a sub-invoke can read an object with an id and a complete method that its parent wrote", async () => {
  const model = byDepth('return invoke({ job: { id: "a", complete: (request) => request } })', "return job.id");
  expect(await invoke({}, { model })).toBe("a");
});

test("a hook that has only a setup can be passed on", async () => {
  const hook = { name: "opener", setup: vi.fn() };
  const inputs = { hook, cheap: scripted(["return 1"]) };
  expect(await resultOf("return invoke({}, { model: cheap, hooks: [hook] })", inputs)).toBe(1);
  expect(hook.setup).toHaveBeenCalledOnce();
});
