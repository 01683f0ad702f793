// Joins the host's part in saving and restoring variables to Python's, which is in `guest/saved`.
import type { RestoredVariables, SavedVariables, SaveRequest } from "../../core/repl.js";
import { viewOf } from "../../values/readonly-view.js";
import type { FailedNodes, GuestGraph } from "../saved/graph.js";
import { completeSave, type HostVariables, planRestore } from "../saved/host.js";
import { CopiedList } from "./encoding.js";
import type { PythonRealm } from "./realm.js";

interface PythonSave {
  readonly graph: GuestGraph;
  readonly hostObjects: readonly unknown[];
}

/** Python normalizes identifiers to NFKC. */
const identifier = (name: string) => name.normalize("NFKC");

/** Rejects after a crash, since an empty save would take the place of the last good one. */
async function askPython(realm: PythonRealm, { byValue, maxBytes }: SaveRequest): Promise<PythonSave> {
  const { python } = realm;
  if (python.failure) throw python.failure;
  const { exports, policy } = realm.membrane;
  const saving = realm.transferVariables("save", [new CopiedList(byValue.map(identifier)), maxBytes]);
  const [graph, objects] = (await python.run(saving)) as [string, object[]];
  // The membrane exports the data behind a read-only view.
  const isReadonly = (object: object) => policy.isReadonly(object, exports.originOfValue(object));
  return { graph: JSON.parse(graph), hostObjects: objects.map((held) => (isReadonly(held) ? viewOf(held) : held)) };
}

/** Without an interpreter, the only variables are the host's. */
function givenByValue({ given }: HostVariables, { byValue }: SaveRequest): PythonSave {
  const names = byValue.filter((name) => given.has(name));
  return {
    graph: {
      variables: names.map((name, at) => [identifier(name), [at]]),
      nodes: names.map((_, at) => ["host", [], at]),
      replaced: [],
    },
    hostObjects: names.map((name) => given.get(name)),
  };
}

export async function saveVariables(
  realm: PythonRealm | undefined,
  host: HostVariables,
  request: SaveRequest,
): Promise<SavedVariables> {
  const saved = realm && (await askPython(realm, request));
  return completeSave(saved ?? givenByValue(host, request), host, request);
}

export async function restoreVariables(
  realm: PythonRealm,
  host: HostVariables,
  data: string,
  names: readonly string[],
): Promise<RestoredVariables> {
  const { graph, hostValues, outcome } = planRestore(data, names, host);
  const restoring = realm.transferVariables("restore", [JSON.stringify(graph), new CopiedList(hostValues)]);
  return outcome((await realm.python.run(restoring)) as FailedNodes);
}
