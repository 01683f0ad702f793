import { terminalText } from "../values/terminal-text.js";

/** Text from a trace, on one line and such that nothing in it acts on a terminal. */
export const quote = (text: string): string => terminalText(JSON.stringify(text));
