import { ContextOverflowError, invoke } from "jaz-ts";
import { contextWindowWarning } from "jaz-ts/hooks";
import { scripted } from "jaz-ts/testing";

const WINDOW = 4_000;

/**
 * Has a scripted model read 12 pages, of which about 3 fit in its window. When it is warned, it replies with the
 * warning's own code. After the last page it replies with `search`.
 */
export async function readWithHandOvers({ read, search, pageChars = 3_000 }, options) {
  let pages = 0;
  const nextPage = () => (pages < 12 ? `page ${++pages}: word${pages * 7} `.padEnd(pageChars, ".") : "The end.");
  const model = scripted(
    ({ messages }) => {
      const inputTokens = Math.ceil(messages.reduce((total, { content }) => total + content.length, 0) / 4);
      if (inputTokens > WINDOW) return new ContextOverflowError("too long", { status: 400 });
      const last = messages.at(-1).content;
      const text = last.includes("The end.") ? search : (/^return await invoke.*\)/m.exec(last)?.[0] ?? read);
      return { text, usage: { inputTokens, outputTokens: 1 } };
    },
    { contextWindow: WINDOW },
  );
  const value = await invoke(
    { task: "Read", key: "named like an option", nextPage },
    { model, hooks: [contextWindowWarning()], ...options },
  );
  return { value, model, deepest: Math.max(...model.requests.map(({ depth }) => depth)) };
}
