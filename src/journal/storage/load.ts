import { messageOf } from "../../values/errors.js";
import { JournalError } from "../errors.js";
import { HEAP_SIZE_ADVICE, JournalHeapGuard } from "../heap-guard.js";
import { VERSION, versionIn } from "./header.js";
import { JournalState } from "./state.js";

const notAJournal = (name: string): JournalError =>
  new JournalError(`${name} is not a jaz-ts journal. It was left as it is; name a journal, or a new file.`);

/** Parses complete lines into a state. Returns undefined if there are none, not even a header. */
export async function loadJournal(
  name: string,
  lines: AsyncIterable<string> | Iterable<string>,
): Promise<JournalState | undefined> {
  let reading: { state: JournalState; format: typeof import("./lines.js") } | undefined;
  let number = 0;
  const heapGuard = new JournalHeapGuard();
  for await (const text of lines) {
    number++;
    if (text.trim() === "") continue;
    if (!reading) {
      checkHeader(name, text);
      reading = { state: new JournalState(), format: await import("./lines.js") };
      continue;
    }
    if (!heapGuard.add(text.length))
      throw new JournalError(`The journal ${name} does not fit in memory; ${HEAP_SIZE_ADVICE}.`);
    try {
      reading.state.apply(reading.format.parseLine(text));
    } catch (cause) {
      const fix = "It was left as it is; restore it, or remove that line and all after it";
      throw new JournalError(`The journal ${name} is damaged at line ${number}: ${messageOf(cause)}. ${fix}.`);
    }
  }
  return reading?.state;
}

function checkHeader(name: string, text: string): void {
  const version = versionIn(text);
  if (version === undefined) throw notAJournal(name);
  if (version <= VERSION) return;
  throw new JournalError(
    `The journal ${name} has version ${version}, and this release reads up to version ${VERSION}; upgrade jaz-ts.`,
  );
}
