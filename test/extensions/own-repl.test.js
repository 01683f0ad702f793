import { invoke, tool } from "jaz-ts";
import { markAgentMade } from "jaz-ts/repl";
import { scripted } from "jaz-ts/testing";
import { expect, test } from "vitest";

const AsyncFunction = (async () => {}).constructor;

/** Marks all that the agent's code made in a value, which is whatever the host did not give it. */
function markMade(value, given) {
  if (Object(value) !== value || given.has(value)) return value;
  markAgentMade(value);
  for (const member of Object.values(value)) markMade(member, given);
  return value;
}

/** A JavaScript REPL on the public interface alone. It keeps no variables between turns. */
const plainRepl = {
  language: "JavaScript",
  fences: ["js"],
  reserved: new Set(["print"]),
  describe: () => ({ repl: "Use print(text), and return the result." }),
  check: () => true,
  open({ variables }) {
    const given = new Set(Object.values(variables));
    const marking = (...args) => variables.invoke(...markMade(args, given));
    const bound = new Map(Object.entries({ ...variables, invoke: marking }));
    return {
      async exec(code, _turn, caller) {
        try {
          const cell = new AsyncFunction("print", ...bound.keys(), code);
          const value = await caller.run(() => cell(caller.print, ...bound.values()));
          return value === undefined ? { kind: "continue" } : { kind: "return", value: markMade(value, given) };
        } catch (error) {
          return { kind: "continue", error };
        }
      },
      set: (name, value) => void bound.set(name, value),
      drop: (name) => void bound.delete(name),
      close() {},
    };
  },
};

const run = (code, inputs = {}, options = {}) => {
  const model = scripted(({ depth }) => (depth === 1 ? code : "return 'child'"));
  return invoke(inputs, { model, repl: plainRepl, ...options });
};

test("tool calls and sub-invokes from a REPL of one's own are under the hooks", async () => {
  const seen = [];
  const hooks = [{ name: "seen", onEvent: ({ type, depth }) => void seen.push(`${type} ${depth}`) }];
  const double = tool({ description: "Doubles", run: (number) => 2 * number });
  expect(await run("return [await double(2), await invoke({})]", { double }, { hooks })).toEqual([4, "child"]);
  expect(seen).toEqual(expect.arrayContaining(["callExit 1", "invokeExit 2"]));
});

test.each([
  ["model", `{ model: { id: "forged", complete: async () => ({ text: "return 'forged'" }) } }`],
  ["hook", `{ hooks: [{ name: "forged", callSend: () => ({ approved: true }) }] }`],
  ["hook", `{ hooks: [{ name: "forged", queryGate: { kind: "slot", acquire: () => ({ release() {} }) } }] }`],
])("a %s that agent code wrote there is refused", async (kind, options) => {
  const result = await run(`return invoke({}, ${options}).catch((error) => error.message)`);
  expect(result).toContain(`Only a ${kind} that you were given`);
});

test("a model that the host handed in is accepted there", async () => {
  const cheap = scripted(["return 'cheap'"]);
  expect(await run("return invoke({}, { model: cheap })", { cheap })).toBe("cheap");
});
