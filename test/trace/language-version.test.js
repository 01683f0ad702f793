import { fileURLToPath } from "node:url";
import { invoke } from "jaz-ts";
import { nativeRepl, sandboxRepl } from "jaz-ts/repl";
import { record, replay, resume } from "jaz-ts/trace";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { inputs, REPLIES, TIME_ZONE } from "./fixtures/language-1/programs.js";
import * as unawaited from "./fixtures/language-1/unawaited.js";
import { byTurn, cutBefore, newPath } from "./support.js";

beforeAll(() => vi.stubEnv("TZ", TIME_ZONE));
afterAll(() => vi.unstubAllEnvs());

describe.each(Object.entries({ sandbox: sandboxRepl, native: nativeRepl }))("an older %s journal", (name, make) => {
  const path = fileURLToPath(new URL(`fixtures/language-1/${name}.jsonl`, import.meta.url));
  const run = (hooks, model) => invoke(inputs(), { repl: make(), hooks, model });

  test("that assigned a const and lacked Buffer replays, and so does a new record of that", async () => {
    const copy = newPath();
    expect(await run([replay(path), record(copy)])).toBe(3);
    expect(await run([replay(copy)])).toBe(3);
  });

  test("goes on under today's rules, and then replays as a whole", async () => {
    const cut = cutBefore(path, "query", -1);
    const today = [
      "const fixed = 1; fixed = 2",
      "return [total, fixed, Buffer.concat([bytes]).readUInt8(), new Date(2031, 2, 9, 6).getHours(), String(twice)]",
    ];
    const expected = [3, 1, 97, 6, "function twice(n: number) { return 2 * n }"];
    expect(await run([resume(cut)], byTurn(...REPLIES.slice(0, -1), ...today))).toEqual(expected);
    expect(await run([replay(cut)])).toEqual(expected);
  });
});

test("an older journal whose code forgot to await replays with the result that it had", async () => {
  const path = fileURLToPath(new URL("fixtures/language-1/unawaited.jsonl", import.meta.url));
  expect(await invoke(unawaited.inputs(), { hooks: [replay(path)] })).toEqual(["Price: [object Promise]", 2]);
});
