import { terminalText } from "../values/terminal-text.js";

/** Quotes text from a trace on one line, escaping anything that a terminal would interpret. */
export const quote = (text: string): string => terminalText(JSON.stringify(text));
