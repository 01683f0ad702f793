import type { Dispatcher } from "undici";
import { envVar } from "../values/environment.js";
import { UsageError } from "../values/errors.js";
import { lazyImport } from "../values/lazy-import.js";
import { cached } from "../values/once.js";
import { nodeGlobal } from "../values/realm.js";
import { RUNTIME } from "../values/runtime.js";

/** Where Node's `fetch` keeps its default dispatcher, which a program may have replaced. */
const GLOBAL_DISPATCHER = Symbol.for(
  `undici.globalDispatcher.${Number.parseInt(process.versions.undici ?? "", 10) >= 8 ? 2 : 1}`,
);
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

const proxyAgents = new Map<string, Dispatcher>();
const globalDispatcher = (): Dispatcher =>
  Reflect.get(globalThis, GLOBAL_DISPATCHER) ?? Reflect.get(nodeGlobal, GLOBAL_DISPATCHER);

/** The environment variable that names a proxy for this address, unless `NO_PROXY` exempts it. */
export function proxyVariableFor(address: string): string | undefined {
  const { protocol, hostname, port } = new URL(address);
  if (protocol !== "https:" || LOOPBACK.test(hostname)) return undefined;
  // If the program installed its own dispatcher, it has chosen how to route requests.
  if (globalDispatcher() && globalDispatcher().constructor.name !== "Agent") return undefined;
  const exempt = (envVar("no_proxy") ?? envVar("NO_PROXY") ?? "").toLowerCase().split(/[\s,]+/);
  const matches = (entry: string) => {
    const domain = entry.replace(/^\*?\./, "");
    return entry === "*" || [hostname, `${hostname}:${port || 443}`].some((host) => `.${host}`.endsWith(`.${domain}`));
  };
  return exempt.some((entry) => entry && matches(entry)) ? undefined : ["https_proxy", "HTTPS_PROXY"].find(envVar);
}

const loadUndici = lazyImport(() => import("undici"));

async function proxyAgent(variable: string): Promise<Dispatcher> {
  // As with curl, the scheme may be left out.
  const proxy = `${envVar(variable)}`.replace(/^(?!\w+:\/\/)/, "http://");
  const { ProxyAgent } = await loadUndici();
  try {
    return cached(proxyAgents, proxy, () => new ProxyAgent(proxy));
  } catch {
    // The address is left out, because it may hold a password.
    throw new UsageError(`${variable} must be an address such as http://proxy.example.com:3128.`);
  }
}

/** Bun and Deno have no dispatchers, and follow `HTTPS_PROXY` themselves. Only Bun has an idle timeout. */
const builtInFetchOptions = (address: string, timeouts: boolean) =>
  RUNTIME === "bun" ? { timeout: timeouts, keepalive: !address.startsWith("http:") } : {};

/** `fetch`, through the proxy in `HTTPS_PROXY`. `timeouts: false` disables Node's five-minute idle timeouts. */
export async function httpFetch(
  url: string | URL | Request,
  { timeouts = true, ...init }: RequestInit & { timeouts?: boolean } = {},
): Promise<Response> {
  const address = url instanceof Request ? url.url : String(url);
  if (RUNTIME !== "node") return fetch(url, { ...init, ...builtInFetchOptions(address, timeouts) });
  const variable = proxyVariableFor(address);
  const proxy = variable ? await proxyAgent(variable) : undefined;
  const limits = timeouts ? {} : { headersTimeout: 0, bodyTimeout: 0 };
  // llama.cpp closes a connection after a stream without saying so, and a request that reuses it fails. Without TLS, a
  // new connection costs next to nothing.
  const noReuse = address.startsWith("http:") && { reset: true };
  const dispatcher = {
    dispatch: (options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler) =>
      (proxy ?? globalDispatcher()).dispatch({ ...options, ...limits, ...noReuse }, handler),
    // fetch reads this flag, because it passes the body to undici's MockAgent in a different form.
    get isMockActive() {
      return Reflect.get(globalDispatcher(), "isMockActive");
    },
  };
  return fetch(url, { ...init, dispatcher } as unknown as RequestInit);
}
