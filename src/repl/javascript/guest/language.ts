/** `isV1` is set while the REPL repeats turns that were recorded under version 1 of the language. */
export const language = { isV1: false };
