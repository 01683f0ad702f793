// Has esbuild find the files of a module, and what each import in them refers to.
import { realpath } from "node:fs/promises";
import { builtinModules } from "node:module";
import { sep } from "node:path";
import type { BuildOptions, Metafile, Plugin } from "esbuild";
import { fallbackFolders, findPackage } from "./list.js";

export type Esbuild = typeof import("esbuild");

export interface BundleRequest {
  readonly specifier: string;
  readonly folder: string;
  /** False for a subpath that agent code chose, which must be code inside its package. */
  readonly isListed: boolean;
}

export interface ModuleGraph {
  readonly entry: string;
  /** By path from the request's folder. */
  readonly files: Metafile["inputs"];
}

/** For both of esbuild's passes, since they decide which branches are dead and so which files are needed. */
export const OUTPUT_OPTIONS = {
  format: "cjs",
  target: "node20",
  // An `await` becomes a `then`, whose callback the runtime ties to its turn, so that it stops when that does.
  supported: { "dynamic-import": false, "async-await": false },
  define: { "process.env": '{"NODE_ENV":"production"}', "process.env.NODE_ENV": '"production"' },
  logLevel: "silent",
} as const satisfies BuildOptions;

/** A package's build for browsers needs nothing of Node, and its build for workers no DOM. Otherwise as in Node. */
const RESOLVE_OPTIONS: BuildOptions = {
  platform: "browser",
  conditions: ["worker"],
  mainFields: ["browser", "main", "module"],
};

/** Marks a plugin's own call of `resolve`, which it must leave to esbuild. */
const NESTED = "nested";

/** Leaves out Node's modules, unless a package or a `browser` field replaces them. Most are needed only on Node. */
const withoutNodeModules: Plugin = {
  name: "node-modules",
  setup(build) {
    const filter = new RegExp(`^(node:.*|${builtinModules.join("|")})$`);
    build.onResolve({ filter }, async ({ path, kind, importer, resolveDir, pluginData }) => {
      if (pluginData === NESTED) return undefined;
      const { errors } = await build.resolve(path, { kind, importer, resolveDir, pluginData: NESTED });
      return errors.length > 0 ? { external: true } : undefined;
    });
  },
};

/** A linked package is the user's own folder, which may hold more than they meant to share. */
async function isInstalledCode(path: string, { specifier, folder }: BundleRequest): Promise<boolean> {
  const found = findPackage(specifier, folder);
  const root = found && (await realpath(found));
  if (!root?.split(sep).includes("node_modules")) return false;
  return /\.[cm]?[jt]s$/.test(path) && (await realpath(path)).startsWith(root + sep);
}

const ENTRY = "<stdin>";

/** Checks where the entry leads before esbuild reads it. */
const confinedToPackage = (request: BundleRequest): Plugin => ({
  name: "subpath",
  setup(build) {
    build.onResolve({ filter: /^[^.]/ }, async ({ path, kind, importer, resolveDir, pluginData }) => {
      if (importer !== ENTRY || pluginData === NESTED) return undefined;
      const found = await build.resolve(path, { kind, resolveDir, pluginData: NESTED });
      if (found.errors.length === 0 && (await isInstalledCode(found.path, request))) return undefined;
      throw new Error("It is not code in an installed package.");
    });
  },
});

/** Rejects with esbuild's own failure, whose messages hold paths of the host. */
export async function findGraph(esbuild: Esbuild, request: BundleRequest): Promise<ModuleGraph> {
  const { specifier, folder, isListed } = request;
  const { metafile } = await esbuild.build({
    ...OUTPUT_OPTIONS,
    ...RESOLVE_OPTIONS,
    stdin: { contents: `import ${JSON.stringify(specifier)};`, resolveDir: folder },
    absWorkingDir: folder,
    nodePaths: fallbackFolders(),
    plugins: [...(isListed ? [] : [confinedToPackage(request)]), withoutNodeModules],
    bundle: true,
    write: false,
    metafile: true,
  });
  return { entry: metafile.inputs[ENTRY]?.imports[0]?.path as string, files: metafile.inputs };
}
