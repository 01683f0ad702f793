// Gives a sandbox the script of a module that its code imports.
import { resolve } from "node:path";
import type { BuildFailure } from "esbuild";
import { messageOf, PolicyError } from "../../values/errors.js";
import { cached, once } from "../../values/once.js";
import { clearInterval, setInterval } from "../../values/real-time.js";
import { clip } from "../../values/text.js";
import type { FileApiContext } from "../policy/files.js";
import { bundleFor, type ModuleBundle } from "./cache.js";
import { IMPORTS_ADVICE, type ModuleList, moduleError } from "./list.js";

/** Each may cost the host a build, and agent code chooses them. */
const MAX_SUBPATHS = 200;
const REPORT_WORK_EVERY_MS = 20;

/** A REPL keeps the listed modules as it first found them, so that all of its invokes get the same code. */
const listed = new WeakMap<ModuleList, Map<string, () => Promise<ModuleBundle>>>();
/** For each sandbox, the subpaths that it has asked for, and the end of its queue of builds. */
const subpathRequests = new WeakMap<object, { readonly scripts: Map<string, Promise<string>>; last: unknown }>();

function reasonOf(error: unknown, folder: string): string {
  const [first] = (error as Partial<BuildFailure>).errors ?? [];
  if (!first) return `esbuild failed: ${messageOf(error)}`;
  if (first.text.includes('".node" files')) return `it needs a native addon. ${IMPORTS_ADVICE}`;
  const text = first.text.startsWith("Top-level await") ? "Top-level await is not supported" : first.text;
  const { file = "<stdin>", line } = first.location ?? {};
  return file === "<stdin>" ? `${text}.` : `${text}, at ${resolve(folder, file)}:${line}.`;
}

/** The error is for the user, and may hold paths of the host. */
export function listedBundle(list: ModuleList, specifier: string): Promise<ModuleBundle> {
  const { folder } = list;
  const load = () =>
    bundleFor({ specifier, folder, isListed: true }).catch((cause: unknown) => {
      throw moduleError(specifier, reasonOf(cause, folder), cause);
    });
  const loaders = cached(listed, list, () => new Map());
  return cached(loaders, specifier, () => once(load))();
}

function subpathScript(sandbox: object, { folder }: ModuleList, specifier: string): Promise<string> {
  const requests = cached(subpathRequests, sandbox, () => ({ scripts: new Map(), last: undefined }));
  return cached(requests.scripts, specifier, () => {
    if (requests.scripts.size >= MAX_SUBPATHS) {
      throw new PolicyError(`At most ${MAX_SUBPATHS} subpaths can be imported; import the package itself.`);
    }
    const build = async () => (await bundleFor({ specifier, folder, isListed: false })).script;
    const script = Promise.resolve(requests.last).then(build);
    requests.last = script.catch(() => {});
    return script;
  });
}

/** The specifier must be one that `allowsModule`. The error is for agent code, so it tells nothing of the host. */
export async function moduleScript(sandbox: FileApiContext, list: ModuleList, specifier: string): Promise<string> {
  const loading = list.names.includes(specifier)
    ? listedBundle(list, specifier).then(({ script }) => script)
    : subpathScript(sandbox, list, specifier);
  // A replay must not take a slow build for a stall.
  const { chance } = sandbox.currentCaller();
  const timer = chance && setInterval(() => chance.onComputing?.(), REPORT_WORK_EVERY_MS);
  try {
    return await loading;
  } catch {
    const reason = "does not exist, is not allowed or cannot run here";
    throw new PolicyError(`The module "${clip(specifier, 200)}" ${reason}. You may import: ${list.names.join(", ")}.`);
  } finally {
    clearInterval(timer);
  }
}
