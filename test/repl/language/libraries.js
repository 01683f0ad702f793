import { expect, test } from "vitest";

/** Each is run by Node too. `bytes` is a `Buffer` of the host's. */
const BUFFER_EXPRESSIONS = [
  "[bytes.constructor.name]",
  '["readUInt16BE" in bytes, bytes.readUInt16BE(1)]',
  '[bytes.toString("utf8", 1, 3), bytes.indexOf("?"), JSON.stringify(bytes)]',
  "[bytes instanceof Buffer, Buffer.isBuffer(bytes.subarray(1)), Buffer.isBuffer(new Uint8Array(1)), Buffer.name]",
  '["R3LDtsOfZQ==\\n", "R3LDtsOfZQ", "R3 LD*tsOfZ", "-_-_", ""].map((text) => [...Buffer.from(text, "base64")])',
  '["hex", "base64", "base64url", "latin1", "ascii", "utf16le", "UTF-8"].map((name) => bytes.toString(name, 1))',
  '[Buffer.from("Pz7_", "base64url").toString("hex"), Buffer.byteLength("Pz7_", "base64url")]',
  '[Buffer.isEncoding("base64url")]',
  'Buffer.from("€😀\\ud800".repeat(100)).toString()',
  "Buffer.from([0xef, 0xbb, 0xbf, 0xf0, 0x9f, 0x41, 0xff]).toString()",
  '[String(Buffer.concat([bytes, Buffer.alloc(2, "z")]))]',
  '[bytes.equals(Buffer.from(bytes)), bytes.toString("hex", -1, -1)]',
  "((own) => (own.slice(1).writeInt16LE(-2), [...own]))(Buffer.alloc(3))",
  '["a1 b2", "1g22", "abc", "0x1f"].map((text) => [[...Buffer.from(text, "hex")], Buffer.alloc(3).write(text, "hex")])',
  '[undefined, 2, -1, 99].map((at) => [bytes.indexOf("", at), bytes.lastIndexOf("", at), bytes.includes("", at)])',
  "((own) => [bytes.copy(own), [...own], bytes.indexOf(own.subarray(1)), bytes.equals(own)])(new Uint8Array(3))",
  '((own) => [own.writeFloatBE(2 ** 24 + 1), own.writeFloatLE(NaN, 4), own.toString("hex")])(Buffer.alloc(9).slice(1))',
  "((own) => [own.writeDoubleBE(-1 / 3), own.readBigUint64LE()])(Buffer.alloc(8))",
];

export function libraries({ play, resultOf }) {
  test("Buffer does what Node's does, the host's own included", async () => {
    const bytes = Buffer.from("hé?>ÿ");
    const code = `return [${BUFFER_EXPRESSIONS}]`;
    expect(await resultOf(code, { bytes })).toEqual(new Function("bytes", code)(bytes));
  });

  test("a Buffer, a Blob and a signal reach the host as real ones", async () => {
    const read = (body, signal) => new Request("http://localhost/", { method: "POST", body, signal }).text();
    const code = `const parts = ["é", new Blob([Buffer.from("abc")]).slice(1), Uint8Array.of(33)];
      const blob = new Blob(parts, { type: "Text/Plain" });
      return [Buffer.from("a"), blob, await read(blob, new AbortController().signal), blob.size, await blob.text()]`;
    const [buffer, blob, ...rest] = await resultOf(code, { read });
    expect(Buffer.isBuffer(buffer) && buffer.toString()).toBe("a");
    expect([blob instanceof Blob, blob.type, await blob.text()]).toEqual([true, "text/plain", "ébc!"]);
    expect(rest).toEqual(["ébc!", 5, "ébc!"]);
  });

  test("aborting reaches the agent's listeners and the host's, with the reason", async () => {
    const wait = (signal) =>
      new Promise((resolve) => {
        const report = () => resolve(signal.reason.name ?? signal.reason);
        if (signal.aborted) report();
        else EventTarget.prototype.addEventListener.call(signal, "abort", report);
      });
    const code = `const controller = new AbortController(), { signal } = controller, heard = [];
      const removed = () => heard.push("removed");
      signal.addEventListener("abort", removed);
      signal.addEventListener("abort", (event) => heard.push(event.type));
      signal.removeEventListener("abort", removed);
      signal.onabort = function () { heard.push(this === signal) };
      const waits = [signal, AbortSignal.abort("early"), AbortSignal.any([given, AbortSignal.timeout(1)])]
        .map((one) => wait(one));
      controller.abort(); controller.abort("again");
      try { signal.throwIfAborted() } catch (error) { heard.push(error.name) }
      return [heard, await Promise.all(waits), given instanceof AbortSignal]`;
    expect(await resultOf(code, { wait, given: new AbortController().signal })).toEqual([
      ["abort", true, "AbortError"],
      ["AbortError", "early", "TimeoutError"],
      true,
    ]);
  });

  test("a timeout signal holds no turn open, and still aborts in a later one", async () => {
    const replies = [
      "const never = AbortSignal.timeout(3_600_000), soon = AbortSignal.timeout(30)",
      `if (!soon.aborted) await new Promise((resolve) => { soon.onabort = resolve });
      return [soon.reason.name, never.aborted]`,
    ];
    const { value, seen } = await play(replies);
    expect(value).toEqual(["TimeoutError", false]);
    expect(seen[0]).toContain("printed nothing");
  });

  test("Temporal knows time zones and prints its values, whatever globals the agent has declared", async () => {
    const replies = [
      `const Intl = 1, Map = 2;
      const start = Temporal.ZonedDateTime.from("2031-03-09T01:30[America/New_York]"); start.toPlainDate()`,
      'return JSON.stringify([start.add({ hours: 1 }), start.toPlainDate().toLocaleString("de")])',
    ];
    const { value, seen } = await play(replies);
    expect(seen[0]).toContain("Temporal.PlainDate <2031-03-09>");
    expect(JSON.parse(value)).toEqual(["2031-03-09T03:30:00-04:00[America/New_York]", "9.3.2031"]);
  });

  test("an input or a variable may have one of these names", async () => {
    const inputs = { Buffer: 1, Blob: 2, Temporal: 3, AbortController: 4, bytes: Buffer.from("a") };
    const code =
      "const AbortSignal = 5; return [Buffer, Blob, Temporal, AbortController, AbortSignal, bytes.readUInt8()]";
    expect(await resultOf(code, inputs)).toEqual([1, 2, 3, 4, 5, 97]);
  });
}
