import type { AiSdkModel } from "../core/model.js";
import { envVar } from "../values/environment.js";
import { UsageError } from "../values/errors.js";
import { importPeer, type Peer } from "../values/peers.js";
import type { ConnectContext, Provider, ProviderConnection } from "./provider.js";

type ProviderFactory = (settings: object) => (name: string) => AiSdkModel;
type ProviderModule = Readonly<Record<string, ProviderFactory>>;

const AZURE_SDK: Peer = { name: "@ai-sdk/azure", version: "3", neededBy: "Azure" };
const BEDROCK_SDK: Peer = { name: "@ai-sdk/amazon-bedrock", version: "4", neededBy: "Bedrock" };
const VERTEX_SDK: Peer = { name: "@ai-sdk/google-vertex", version: "4", neededBy: "Vertex" };
const AWS_REGION = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const VERTEX_PROJECT = ["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT"];
const VERTEX_LOCATION = ["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"];

/** Reads the first variable that is set. The value goes into a URL, where a slash could send the key elsewhere. */
function envName(variables: readonly string[], pattern = /^[\w-]+$/): string | undefined {
  const variable = variables.find(envVar);
  const name = envVar(variable);
  if (name === undefined || pattern.test(name)) return name;
  throw new UsageError(`${variable} must be a plain name, with no slash, space or address.`);
}

function missing(message: string): never {
  throw new UsageError(message);
}

/** Without a key these SDKs use the machine's credentials, so an untrusted server gets a dummy key. */
const keyFor = ({ apiKey }: ProviderConnection, { trusted }: ConnectContext) => apiKey || (trusted ? "" : "none");

async function createModel(peer: Peer, factory: string, settings: object, name: string): Promise<AiSdkModel> {
  return ((await importPeer<ProviderModule>(peer))[factory] as ProviderFactory)(settings)(name);
}

export const AZURE: Provider = {
  baseUrl() {
    const advice = "Azure needs to know your resource; set AZURE_RESOURCE_NAME or AZURE_OPENAI_ENDPOINT.";
    return `https://${envName(["AZURE_RESOURCE_NAME"]) ?? missing(advice)}.openai.azure.com`;
  },
  hosts: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/,
  sharesKeyWith({ hostname }) {
    const endpoint = envVar("AZURE_OPENAI_ENDPOINT") ?? "";
    const resource = /^\w+:\/\/([\w-]+)/.exec(endpoint)?.[1] ?? envVar("AZURE_RESOURCE_NAME");
    return resource === undefined || hostname.startsWith(`${resource.toLowerCase()}.`);
  },
  keyVariables: ["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"],
  urlVariable: "AZURE_OPENAI_ENDPOINT",
  locationVariables: ["AZURE_RESOURCE_NAME"],
  peer: AZURE_SDK,
  connect(name, connection) {
    // The Azure portal shows the endpoint without the API's path.
    const baseURL = connection.baseURL.replace(/^(\w+:\/\/[^/]+)(\/openai)?$/, "$1/openai/v1");
    return createModel(AZURE_SDK, "createAzure", { ...connection, baseURL }, name);
  },
};

export const BEDROCK: Provider = {
  baseUrl() {
    const region = envName(AWS_REGION) ?? missing("Bedrock needs a region; set AWS_REGION to one such as us-east-1.");
    return `https://bedrock-runtime.${region}.amazonaws.com`;
  },
  hosts: /^bedrock-runtime(-fips)?\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com$/,
  keyVariables: ["AWS_BEARER_TOKEN_BEDROCK"],
  urlVariable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
  locationVariables: AWS_REGION,
  login: {
    name: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    isPresent: () => ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].every(envVar),
  },
  peer: BEDROCK_SDK,
  connect(name, connection, context) {
    // A request is signed for the region that it goes to.
    const region = /bedrock-runtime[\w-]*\.([\w-]+)\./.exec(connection.baseURL)?.[1] ?? envName(AWS_REGION);
    const settings = { ...connection, apiKey: keyFor(connection, context), region };
    return createModel(BEDROCK_SDK, "createAmazonBedrock", settings, name);
  },
};

const isClaude = (name: string) => name.startsWith("claude");
const vertexProject = () => envName(VERTEX_PROJECT, /^[\w.:-]+$/);

export const VERTEX: Provider = {
  baseUrl(name, hasKey) {
    const project = vertexProject();
    if (!project && hasKey() && !isClaude(name)) return "https://aiplatform.googleapis.com/v1/publishers/google";
    if (!project) missing("Vertex needs to know your project; set GOOGLE_VERTEX_PROJECT.");
    const location = envName(VERTEX_LOCATION) ?? "global";
    const multiRegion = ["us", "eu"].includes(location) && `aiplatform.${location}.rep`;
    const host = location === "global" ? "aiplatform" : multiRegion || `${location}-aiplatform`;
    const [version, publisher] = isClaude(name) ? ["v1", "anthropic/models"] : ["v1beta1", "google"];
    return `https://${host}.googleapis.com/${version}/projects/${project}/locations/${location}/publishers/${publisher}`;
  },
  hosts: /^([\w-]+-aiplatform|aiplatform(\.\w+\.rep)?)\.googleapis\.com$/,
  keyVariables: ["GOOGLE_VERTEX_API_KEY"],
  locationVariables: [...VERTEX_PROJECT, ...VERTEX_LOCATION],
  // Only Google's library can tell whether these credentials exist, so assume that they do.
  login: { name: "Google's application default credentials", isPresent: () => true },
  peer: VERTEX_SDK,
  connect(name, connection, context) {
    const apiKey = keyFor(connection, context);
    const settings = { ...connection, apiKey, project: vertexProject() };
    if (!isClaude(name)) return createModel(VERTEX_SDK, "createVertex", settings, name);
    // Claude on Vertex takes no API key, so the key is sent only to a custom server, as a bearer token.
    const token = !context.trusted && { generateAuthToken: async () => apiKey };
    return createModel({ ...VERTEX_SDK, entry: "anthropic" }, "createVertexAnthropic", { ...settings, ...token }, name);
  },
};
