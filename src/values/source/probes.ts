// Source maps differ in which parts of a function they have a segment for, and some segments of a map that was composed
// from two lead nowhere. So several places are looked up, the most reliable first.

/** A place to look up in a source map. */
export interface MapProbe {
  /** How far it is from the place that V8 gives for the function. */
  readonly lines?: number;
  readonly columns: number;
  /** What is there: the first word, some part of the head, or the body of an arrow function with no parameters. */
  readonly part: "start" | "head" | "body";
  /** How far before it a segment may begin, and still be the function's own. Without this, any segment is tried. */
  readonly reach?: number;
}

const CONSTRUCTOR = /\bconstructor ?(?=\()/;
const TO_CLASS_NAME = "class ".length;
const TO_END_OF_LINE = 1_000;

export const isClassText = (text: string): boolean => /^class\b/.test(text);

/** V8 gives the place of a function's parameters, or of the start of an arrow function. This is the text before that. */
export const charsBeforeParameters = (text: string): number =>
  isClassText(text) ? 0 : (/^(?!async ?\()[^=(]*(?=\()/.exec(text)?.[0].length ?? 0);

export function probesFor(text: string): MapProbe[] {
  if (isClassText(text)) return classProbes(text);
  const before = charsBeforeParameters(text);
  const toBody = /^(async ?)?\(\) ?=> ?/.exec(text)?.[0].length;
  const toOnlyParameter = /^(async )?(?=[\w$]+ ?=>)/.exec(text)?.[0].length;
  return [
    { part: "start", columns: -before, reach: 0 },
    // A minifier drops the parentheses around one parameter, and the column after its name may belong to other code.
    ...(toOnlyParameter === undefined ? [] : [{ part: "head", columns: toOnlyParameter, reach: 0 } as const]),
    { part: "head", columns: 1, reach: before + 1 },
    ...(toBody ? [{ part: "body", columns: toBody, reach: toBody } as const] : []),
    { part: "head", columns: 1 },
  ];
}

/** V8 gives the place of a class's constructor if it has one. One that a compiler added has no segments. */
function classProbes(text: string): MapProbe[] {
  const found = CONSTRUCTOR.exec(text);
  const own: MapProbe = { part: "head", columns: TO_CLASS_NAME, reach: TO_CLASS_NAME + (found?.[0].length ?? 0) };
  const nearest: MapProbe = { part: "head", columns: 1 };
  if (!found) return [own, nearest];
  const before = text.slice(0, found.index + found[0].length);
  const lines = before.split("\n").length - 1;
  if (lines > 0) return [own, nearest, { part: "head", lines: -lines, columns: TO_END_OF_LINE }];
  return [own, { part: "start", columns: TO_CLASS_NAME - before.length, reach: TO_CLASS_NAME }, nearest];
}
