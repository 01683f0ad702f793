import type { AiSdkModel } from "../core/model.js";
import type { Peer } from "../values/peers.js";

/** The settings passed to an AI SDK provider's factory. */
export interface ProviderConnection {
  readonly baseURL: string;
  /** Empty for none. Left undefined, the SDK would take a key from the environment by itself. */
  readonly apiKey: string;
  readonly fetch: typeof fetch;
}

export interface ConnectContext {
  /** Whether the environment's other credentials, such as AWS's access keys, may be used for this server. */
  readonly trusted: boolean;
  /** The `contextWindow` option, if the user set it. */
  readonly contextWindow: number | undefined;
  /** The connected model writes here the context window that its server reports. */
  readonly reported: { contextWindow?: number };
}

export type Connect = (name: string, connection: ProviderConnection, context: ConnectContext) => Promise<AiSdkModel>;

export interface Provider {
  /** A function if the address depends on environment variables. It throws when those are missing. */
  readonly baseUrl: string | ((name: string, hasKey: () => boolean) => string);
  /** Matches the provider's own hostnames, if `baseUrl` is a function. */
  readonly hosts?: RegExp;
  /** For a provider with a key per host: whether the key in the environment may be sent to `server`. */
  readonly sharesKeyWith?: (server: URL) => boolean;
  /** The environment variables that may hold the API key, in order of precedence. */
  readonly keyVariables: readonly string[];
  /** The environment variable that overrides the base URL in the provider's official clients. */
  readonly urlVariable?: string;
  /** The other environment variables that its address depends on, such as a region or a project. */
  readonly locationVariables?: readonly string[];
  /** Other credentials that the provider accepts when there is no API key. */
  readonly login?: { readonly name: string; isPresent(): boolean };
  readonly peer?: Peer;
  readonly connect: Connect;
  /** Replaces `connect` for a server that the provider does not operate. */
  readonly connectCompatible?: Connect;
}
