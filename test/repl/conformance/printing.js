import { inspect } from "node:util";
import { tool } from "jaz-ts";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";
import { Customer, Envelope, Label, Price, Sku, Token } from "../../support/instances.js";

const HIDING = { options: { properties: ["*", "!password"] } };

export function printing({ observe }) {
  const print = async (given, options) =>
    (await observe("print(given)", "print(repr(given))", { given }, options)).replace(/[\s'"]/g, "");

  test("an instance is printed by its own methods, alone and nested", async () => {
    expect(await print(new Sku("A1"))).toContain("<output>Sku(A1)<");
    const row = new Customer({ name: "Ada", sku: new Sku("B2") });
    expect(await print([new Label("new"), new Price(5), { row }, new URL("https://example.com/a?b=1")])).toContain(
      "[Label(new),Price(5EUR),{row:Customer{name:Ada,sku:Sku(B2)}},URL{https://example.com/a?b=1}]",
    );
  });

  test("a method that throws, rejects, loops back or floods does not spoil the print", async () => {
    const having = (methods) => Object.assign(Object.create(methods), { id: 7 });
    const fail = () => JSON.parse("{");
    const loop = new Envelope([]);
    loop[inspect.custom]().push(loop, loop);
    const given = [having({ toJSON: fail, [inspect.custom]: fail }), having({ toJSON: async () => fail() }), loop];
    const text = await print([...given, new Label("x".repeat(1e6)), "end"]);
    expect(text).toMatch(/id:7.*id:7.*Envelope\[+Envelope.*Label\(x{10000}…\),end/);
  });

  test("what a class keeps out of its inspection, and a model's key, are not printed", async () => {
    const model = Object.assign(scripted([]), { apiKey: "hunter2" });
    const given = [new Token("hunter2"), new Envelope({ model })];
    expect(await print(given)).toContain("[Token[redacted],Envelope{model:(amodel)}]");
    expect(await print(given, HIDING)).not.toContain("hunter2");
  });

  test("no method reveals a hidden property, and what has none is still printed", async () => {
    class Renamed extends Customer {
      toJSON() {
        return { secret: this._values.password };
      }
    }
    const user = { name: "Ada", password: "hunter2" };
    const leaks = [new Renamed(user), new Sku(user), new Envelope(user), new Label(JSON.stringify(user))];
    const text = await print([...leaks, new URL("https://ada:hunter2@example.com/"), new Sku("A1")], HIDING);
    expect(text).toMatch(/Sku\{name:Ada\}.*ada@example.com.*Sku\(A1\)/);
    expect(text).not.toMatch(/hunter2|password/);
  });

  test("whatever a function or a tool throws is shown", async () => {
    class Fault {
      code = 42;
      password = "hunter2";
    }
    const run = () => Promise.reject({ fault: new Fault(), sku: new Sku("A1") });
    const inputs = { run, pay: tool({ description: "Pays", run }), odd: () => Promise.reject(Symbol("odd")) };
    for (const code of ["await run()", "await pay()"]) {
      expect(await observe(code, code, inputs, HIDING)).toContain(
        '{fault: Fault {code: 42}, sku: Sku("A1")} was thrown',
      );
    }
    expect(await observe("await odd()", "await odd()", inputs)).toContain("Symbol(odd) was thrown");
  });
}
