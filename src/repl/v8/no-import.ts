// This file also runs inside the sandbox, where agent code can replace any method. So it captures those that it needs.

const IMPORT_CALL = /\bimport(?=\s*(?:\(|\/[/*]|<!--|-->|\.\s*(?:source|defer|\/[/*]|<!--|-->)))/g;
const findNext = RegExp.prototype.exec.bind(IMPORT_CALL);
const slice = Function.prototype.call.bind(String.prototype.slice) as (text: string, ...range: number[]) => string;

/**
 * Makes `import()` a syntax error, because even a refusal would give the code a promise of Node's own realm. In a
 * string, a regular expression or a property name the escape means the same as the letter, but a keyword may have none.
 */
export function withoutImportCalls(source: string): string {
  let escaped = "";
  let copied = 0;
  IMPORT_CALL.lastIndex = 0;
  for (let found = findNext(source); found; found = findNext(source)) {
    escaped += `${slice(source, copied, found.index)}\\u0069`;
    copied = found.index + 1;
  }
  return escaped + slice(source, copied);
}
