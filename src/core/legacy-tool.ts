import { isAgentMade } from "../values/agent-code.js";
import { describeLike, globalDescriptionOf, isTool } from "../values/describe.js";
import { ownValue } from "../values/inspect-short.js";
import { lazyImport } from "../values/lazy-import.js";
import { cached } from "../values/once.js";
import { defineTool } from "./tool.js";

// Version 0.1.0 shares no state with other copies, so its tools would skip our hooks unless they are wrapped.

type LegacyTool = (argument: unknown) => Promise<unknown>;

/** The functions of that version's `values/describe.js` that are used here. */
interface LegacyDescribe {
  descriptionOf(tool: object): string | undefined;
  declaredSignature(tool: object, showing: { readSources: boolean; types: Set<string> }): Promise<string> | undefined;
}

const SOURCE_MARK = /takes one argument, not \$\{[\w$]+\.length\}/;
const loadLocation = lazyImport(() => import("../values/source/location.js"));
const verdicts = new WeakMap<object, boolean>();
const wrappers = new WeakMap<object, object>();

/** That version's tools carry no mark, so they are recognised by their source text. */
export function isLegacyTool(value: unknown): value is LegacyTool {
  if (typeof value !== "function" || isTool(value) || isAgentMade(value) || ownValue(value, "length") !== 0)
    return false;
  return cached(verdicts, value, () => SOURCE_MARK.test(Function.prototype.toString.call(value)));
}

/** Wraps a legacy tool in one of ours. The legacy tool checks its own argument. */
export function fromLegacy(legacy: LegacyTool): object {
  const described = globalDescriptionOf(legacy);
  const tool =
    wrappers.get(legacy) ??
    defineTool({
      description: described ?? "",
      inputSchema: async () => undefined,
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
  return describeLike(tool, legacy);
}

/** Finds `values/describe.js` of the copy that made a tool. There is none if that copy has been bundled. */
async function describeModuleOf(legacy: LegacyTool): Promise<LegacyDescribe | undefined> {
  const found = await (await loadLocation()).locate(legacy);
  const url = found && "script" in found ? found.script.url : "";
  return url.endsWith("/core/tool.js") ? import(new URL("../values/describe.js", url).href) : undefined;
}
