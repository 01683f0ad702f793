/** The innermost line of a turn's own code in a REPL's stack frames: the first frame that names no earlier turn. */
export function errorLineIn(frames: string | undefined): number | undefined {
  const line = /^ {2}at line (\d{1,9}): /m.exec(frames ?? "")?.[1];
  return line === undefined ? undefined : Number(line);
}
