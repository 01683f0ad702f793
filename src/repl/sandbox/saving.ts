import type { Caller, RestoredVariables, SavedVariables, SaveRequest } from "../../core/repl.js";
import { yieldIfBusy } from "../../core/yield-if-busy.js";
import { viewOf } from "../../values/readonly-view.js";
import { RESTORED_TURN } from "../cell/cell-registry.js";
import { compileCell } from "../cell/compile.js";
import { COUNTING_PASSES } from "../javascript/step-passes.js";
import { hiddenBy } from "../policy/hidden.js";
import { addSources, takeFactories } from "../saved/definitions.js";
import type { GuestGraph } from "../saved/graph.js";
import { completeSave, planRestore, SAVE_TIMEOUT_MS } from "../saved/host.js";
import { noteReadonlyData } from "./readonly-changes.js";
import type { Sandbox } from "./sandbox.js";

interface SavingSandbox {
  readonly sandbox: Sandbox;
  readonly given: ReadonlyMap<string, unknown>;
  set(name: string, value: unknown): void;
  drop(name: string): void;
}

const hostOf = ({ sandbox, given }: SavingSandbox) => ({ given, hides: hiddenBy(sandbox.settings.properties) });

export async function save(repl: SavingSandbox, request: SaveRequest, caller: Caller): Promise<SavedVariables> {
  const { sandbox, given } = repl;
  const asked = JSON.stringify([[...given.keys()], request.byValue, request.maxBytes]);
  const { exports } = sandbox.membrane;
  noteReadonlyData(exports);
  const [text, held] = (await sandbox.saveInGuest(asked, caller, SAVE_TIMEOUT_MS)) as [string, object[]];
  // The membrane exports the data behind a read-only view.
  const isReadonly = (object: object) => exports.originOfValue(object) === "readonly";
  const hostObjects = held.map((object) => (isReadonly(object) ? viewOf(object) : object));
  const graph = JSON.parse(text) as GuestGraph;
  await addSources(graph, (cell) => sandbox.ownsCell(cell));
  await yieldIfBusy();
  return completeSave({ graph, hostObjects }, hostOf(repl), request);
}

export async function restore(
  repl: SavingSandbox,
  data: string,
  names: readonly string[],
  caller: Caller,
): Promise<RestoredVariables> {
  const { graph, hostValues, outcome } = planRestore(data, names, hostOf(repl));
  // The functions count their steps, since the turns that call them are recorded.
  const cell = await compileCell(`return $jaz.restore($in, ${takeFactories(graph)})`, COUNTING_PASSES, false);
  // No input can have this name.
  repl.set("$in", [JSON.stringify(graph), hostValues]);
  const result = await repl.sandbox.runCell(cell, RESTORED_TURN, caller, SAVE_TIMEOUT_MS);
  repl.drop("$in");
  if (result.kind !== "return") throw result.error;
  const restored = outcome(JSON.parse(result.value as string));
  for (const { name } of restored.lost) repl.drop(name);
  return restored;
}
