// What the model is told when its code has been stopped at the cost of variables, or has damaged the built-ins.

const HOST_CHANGES = "Calls and changes to given objects stand.";
const listed = (names: ReadonlySet<string>) => [...names].slice(0, 30).join(", ");

export const STOPPED_CALL_NOTE = "[A function of yours had to be stopped, and what it had changed was undone.]\n";

export const UNSENT_CHANGES_NOTE =
  "[But what you changed in stored data or in binary data since your last call or await may be lost: check it.]\n";

export const RESTART_NOTE = `[The REPL had to restart. Your variables are lost, and the inputs are defined again. ${HOST_CHANGES}]\n`;

export function undoneNote(declared: ReadonlySet<string>): string {
  const lost = declared.size > 0 ? ` Lost: what it gave ${listed(declared)}.` : "";
  return `[The REPL was put back to how it was before this turn.${lost} ${HOST_CHANGES}]\n`;
}

export const droppedNote = (declared: ReadonlySet<string>): string =>
  `[To free memory, these variables were deleted: ${listed(new Set([...declared, "_"]))}.]\n`;

export const repairedNote = (names: string): string =>
  `[Put back as they were, since the REPL needs them: ${names}. Write functions of your own instead.]\n`;

export const DAMAGE_MESSAGE =
  "The code changed a built-in object, or globalThis, in a way that cannot be undone. Leave them as they are.";
