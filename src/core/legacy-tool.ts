import { isAgentMade } from "../values/agent-code.js";
import { descriptionOf, isTool } from "../values/describe.js";
import { ownValue } from "../values/inspect-short.js";
import { lazyImport } from "../values/lazy-import.js";
import { defineTool } from "./tool.js";

// A copy of version 0.1.0 shares no state, so its tools take any run of ours for no run at all and skip the hooks.

type LegacyTool = (argument: unknown) => Promise<unknown>;

/** As much of that version's `values/describe.js` as is used. */
interface LegacyDescribe {
  descriptionOf(tool: object): string | undefined;
  declaredSignature(tool: object, showing: { readSources: boolean; types: Set<string> }): Promise<string> | undefined;
}

const SOURCE_MARK = /takes one argument, not \$\{[\w$]+\.length\}/;
const loadLocation = lazyImport(() => import("../values/source/location.js"));
const verdicts = new WeakMap<object, boolean>();
const wrappers = new WeakMap<object, object>();

/** They carry no brand, so they are known by their source. */
export function isLegacyTool(value: unknown): value is LegacyTool {
  if (typeof value !== "function" || isTool(value) || isAgentMade(value) || ownValue(value, "length") !== 0)
    return false;
  if (!verdicts.has(value)) verdicts.set(value, SOURCE_MARK.test(Function.prototype.toString.call(value)));
  return verdicts.get(value) === true;
}

/** A tool of ours that calls it. It checks its own argument. */
export function fromLegacy(legacy: LegacyTool): object {
  const described = descriptionOf(legacy);
  const tool =
    wrappers.get(legacy) ??
    defineTool({
      description: described ?? "",
      shape: async () => undefined,
      async signature(_, { readSources, types }) {
        const module = await describeModuleOf(legacy).catch(() => undefined);
        const signature =
          (await module?.declaredSignature(legacy, { readSources, types })) ?? "(argument): Promise<unknown>";
        const description = described === undefined && module?.descriptionOf(legacy);
        return description ? `${signature}\n${description.replace(/^(?=.)/gm, "  ")}` : signature;
      },
      run: (argument) => legacy(argument),
    });
  wrappers.set(legacy, tool);
  return tool;
}

/** That module is loaded already, unless the copy has been bundled. */
async function describeModuleOf(legacy: LegacyTool): Promise<LegacyDescribe | undefined> {
  const found = (await loadLocation()).locate(legacy);
  const url = found && "script" in found ? found.script.url : "";
  return url.endsWith("/core/tool.js") ? import(new URL("../values/describe.js", url).href) : undefined;
}
