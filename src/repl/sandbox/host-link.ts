// The engine's end of the protocol. It runs beside the engine, in its thread or process, but outside the sandbox.
import { QUICK, type RequestChannel, STATUS } from "../channel/messages.js";
import { encodeLeaf, type Wire } from "../channel/wire.js";
import { FRAME, joinHeader, type RequestHeader } from "./protocol.js";

/** What an engine gives the guest runtime. */
export interface HostLink extends RequestChannel {
  print(text: string, task: number): void;
  /** Sends the output that `print` has held back. Call it before a command's outcome. */
  flush(): void;
  /** Whether the host's heap has room for a message of this cost. If not, the code is about to stop. */
  admit(bytes: number): boolean;
  askNumber(kind: typeof FRAME.now | typeof FRAME.timeZoneOffset, text?: string): number;
}

/** A cheaper message is sent without asking first, and the host checks it as it arrives. */
const MIN_ASKED_BYTES = 16_384;

/** A command that prints more often than this has the rest of its output sent in batches. */
const PRINTS = { unbatched: 100, batchChars: 8192 };

/** Short enough to need no check against the memory limit, and with no lone surrogate for UTF-8 to garble. */
const isPlainText = (text: string) => text.length < 100_000 && !/[\p{Surrogate}\ufffd]/u.test(text);

/** `exchange` sends a request and returns the reply, which is empty if the host refused it. */
export function hostLink(exchange: (kind: string, text: string) => string, hasJobs: () => boolean): HostLink {
  let uncheckedBytes = 0;
  /** A reply that `quick` could not return, kept for the `ask("")` that follows. */
  let pendingReply = "";
  let prints = 0;
  const output = { task: 0, text: "", bytes: 0 };

  const send = (kind: string, text: string, bytes: number) =>
    exchange(kind, joinHeader([bytes, hasJobs()] satisfies RequestHeader, text));

  function flush(): void {
    const { task, text, bytes } = output;
    output.text = "";
    output.bytes = 0;
    if (text !== "") send(FRAME.print, `${task} ${text}`, bytes);
  }

  function request(kind: string, text: string, bytes = uncheckedBytes): string {
    uncheckedBytes = 0;
    flush();
    return send(kind, text, bytes);
  }

  return {
    ask(text) {
      const reply = text === "" ? pendingReply : request(FRAME.ask, text);
      pendingReply = "";
      return reply;
    },
    quick([task, refMask, ...values]) {
      if (!values.every((value) => typeof value !== "string" || isPlainText(value))) return null;
      const operation = refMask === QUICK.get ? "get" : "apply";
      const wires = values.map((value, at) => (Number(refMask) & (1 << at) ? ["ref", value] : encodeLeaf(value)));
      const reply = request(FRAME.ask, JSON.stringify([operation, task, [[], wires]]));
      const [status, answer, updates] = (reply === "" ? [STATUS.threw] : JSON.parse(reply)) as [number, Wire, Wire?];
      const value = operation === "get" && status === STATUS.cachesValid ? (answer as Wire[])[0] : answer;
      const isSimple = typeof value === "string" ? isPlainText(value) : typeof value !== "object";
      if (isSimple && status !== STATUS.threw && !updates) return value as string | number | boolean;
      pendingReply = reply;
      return null;
    },
    print(text, task) {
      if (task !== output.task) flush();
      output.task = task;
      output.text += text;
      output.bytes += uncheckedBytes;
      uncheckedBytes = 0;
      if (++prints <= PRINTS.unbatched || output.text.length >= PRINTS.batchChars) flush();
    },
    flush,
    admit(bytes) {
      if (bytes >= MIN_ASKED_BYTES) return request(FRAME.admit, "", bytes) !== "";
      uncheckedBytes += bytes;
      return true;
    },
    askNumber: (kind, text = "") => Number(request(kind, text)),
  };
}
