import { sandboxRepl } from "jaz-ts/repl";
import { expect, test, vi } from "vitest";
import { Customer, Envelope, Label, Sku, Token } from "../support/instances.js";
import { previewOf } from "./support.js";

test("an id is previewed with its value, alone and in data", async () => {
  expect(await previewOf([{ sku: new Sku("A1") }])).toBe('[{sku: Sku("A1")}]');
  expect(await previewOf(new Sku(7))).toBe("x = Sku(7)\nx.toJSON()");
});

test("an ORM's row is previewed with the names of its columns, and none is read", async () => {
  const name = vi.spyOn(Customer.prototype, "name", "get");
  expect(await previewOf([new Customer({ name: "Ada" })])).toBe("[Customer {name}]");
  expect(name).not.toHaveBeenCalled();
});

test("what may be a secret is not previewed", async () => {
  const url = new URL("https://ada:hunter2@example.com/hunter2?key=hunter2");
  const values = [
    new Token("hunter2"),
    new Label("hunter2"),
    new Envelope("hunter2"),
    new Sku({ key: "hunter2" }),
    url,
  ];
  expect(await previewOf(values)).toBe("[Token {…}, Label {…}, Envelope {…}, Sku {…}, URL { https://example.com/… }]");
  expect(await previewOf([new URL("mailto:ada@example.com")])).toBe("[URL { mailto:… }]");
  for (const value of values) expect(await previewOf(value)).not.toContain("hunter2");
});

test("toJSON is not called on an instance that is large or has a hidden property, nor if it is hidden itself", async () => {
  const toJSON = vi.fn(() => "text");
  const holding = (fields) => [Object.assign(Object.create({ toJSON }), fields)];
  const hiding = (name) => ({ repl: sandboxRepl({ properties: ["*", `!${name}`] }) });
  await previewOf(holding({ rows: Array(1000).fill(0) }));
  await previewOf(holding({ login: { password: "hunter2" } }), hiding("password"));
  await previewOf(holding({}), hiding("toJSON"));
  expect(toJSON).not.toHaveBeenCalled();
  expect(await previewOf(holding({ id: 1 }), hiding("password"))).toContain('("text")');
});
