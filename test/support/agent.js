import { invoke } from "jaz-ts";
import { scripted } from "jaz-ts/testing";

/** What the model was told after each of its replies, as of a request. */
export const observationsIn = ({ messages }) =>
  messages.slice(2).flatMap(({ role, content }) => (role === "user" ? [content] : []));

/** The whole observation of a turn that printed `text` and did not fail. */
export const printed = (text) => `<output>\n${text}\n</output>\nGo on, or \`return\` the result if the task is done.`;

/** JavaScript that raises its own time limit, for the turns of a test that must not meet a short one. */
export const patient = (code) => `// timeout: 20\n${code}`;

/** Runs one invoke on scripted replies. Gives its value and the observations that its last request held. */
export async function play(replies, inputs = {}, options = {}) {
  const model = scripted([replies].flat());
  const value = await invoke(inputs, { model, ...options });
  return { value, seen: observationsIn(model.requests.findLast(({ depth }) => depth === 1)), model };
}

/** The value that scripted replies return. */
export const resultOf = async (replies, inputs, options) => (await play(replies, inputs, options)).value;

/** What the model is told about one cell. */
export const observe = async (code, inputs, options) => (await play([code, "return 0"], inputs, options)).seen[0];

/** A scripted model with a list of replies for each depth, which every invoke at that depth follows. */
export const byDepth = (...scripts) =>
  scripted(({ depth, turn }) => [scripts[depth - 1]].flat()[turn] ?? new Error(`no reply for ${depth}/${turn}`));

/** `play`, `resultOf` and `observe`, with a REPL from `make` unless the options name another. */
export function onRepl(make) {
  const bound = (run) => (replies, inputs, options) => run(replies, inputs, { repl: make(), ...options });
  return { play: bound(play), resultOf: bound(resultOf), observe: bound(observe) };
}
