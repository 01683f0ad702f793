import type { AiSdkModel } from "../core/model.js";
import { UsageError } from "../values/errors.js";
import { envVar } from "./environment.js";
import { importPeer, type Peer } from "./peers.js";
import type { ConnectContext, Connection, Provider } from "./provider.js";

type Create = (settings: object) => (name: string) => AiSdkModel;
type Package = Readonly<Record<string, Create>>;

const AZURE_SDK: Peer = { name: "@ai-sdk/azure", version: "3", neededBy: "Azure" };
const BEDROCK_SDK: Peer = { name: "@ai-sdk/amazon-bedrock", version: "4", neededBy: "Bedrock" };
const VERTEX_SDK: Peer = { name: "@ai-sdk/google-vertex", version: "4", neededBy: "Vertex" };
const AWS_REGION = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const VERTEX_PROJECT = ["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT"];
const VERTEX_LOCATION = ["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION"];

/** The value goes into an address, where anything but a plain name could send the key to another host. */
function nameIn(variables: readonly string[], form = /^[\w-]+$/): string | undefined {
  const variable = variables.find(envVar);
  const name = envVar(variable);
  if (name === undefined || form.test(name)) return name;
  throw new UsageError(`${variable} must be a plain name, with no slash, space or address.`);
}

function missing(message: string): never {
  throw new UsageError(message);
}

/** Given no key, these SDKs turn to the machine's own credentials, which are not for a stranger's server. */
const keyFor = ({ apiKey }: Connection, { trusted }: ConnectContext) => apiKey || (trusted ? "" : "none");

async function create(peer: Peer, factory: string, settings: object, name: string): Promise<AiSdkModel> {
  return ((await importPeer<Package>(peer))[factory] as Create)(settings)(name);
}

export const AZURE: Provider = {
  baseUrl() {
    const advice = "Azure needs to know your resource; set AZURE_RESOURCE_NAME or AZURE_OPENAI_ENDPOINT.";
    return `https://${nameIn(["AZURE_RESOURCE_NAME"]) ?? missing(advice)}.openai.azure.com`;
  },
  hosts: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/,
  sharesKeyWith({ hostname }) {
    const named = /^\w+:\/\/([\w-]+)/.exec(envVar("AZURE_OPENAI_ENDPOINT") ?? "")?.[1] ?? envVar("AZURE_RESOURCE_NAME");
    return named === undefined || hostname.startsWith(`${named.toLowerCase()}.`);
  },
  keyVariables: ["AZURE_API_KEY", "AZURE_OPENAI_API_KEY"],
  urlVariable: "AZURE_OPENAI_ENDPOINT",
  locationVariables: ["AZURE_RESOURCE_NAME"],
  peer: AZURE_SDK,
  connect(name, connection) {
    // The portal shows the endpoint without a path.
    const baseURL = connection.baseURL.replace(/^(\w+:\/\/[^/]+)(\/openai)?$/, "$1/openai/v1");
    return create(AZURE_SDK, "createAzure", { ...connection, baseURL }, name);
  },
};

export const BEDROCK: Provider = {
  baseUrl() {
    const region = nameIn(AWS_REGION) ?? missing("Bedrock needs a region; set AWS_REGION to one such as us-east-1.");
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
    const region = /bedrock-runtime[\w-]*\.([\w-]+)\./.exec(connection.baseURL)?.[1] ?? nameIn(AWS_REGION);
    const settings = { ...connection, apiKey: keyFor(connection, context), region };
    return create(BEDROCK_SDK, "createAmazonBedrock", settings, name);
  },
};

const isClaude = (name: string) => name.startsWith("claude");
const vertexProject = () => nameIn(VERTEX_PROJECT, /^[\w.:-]+$/);

export const VERTEX: Provider = {
  baseUrl(name, hasKey) {
    const project = vertexProject();
    if (!project && hasKey() && !isClaude(name)) return "https://aiplatform.googleapis.com/v1/publishers/google";
    if (!project) missing("Vertex needs to know your project; set GOOGLE_VERTEX_PROJECT.");
    const location = nameIn(VERTEX_LOCATION) ?? "global";
    const multiRegion = ["us", "eu"].includes(location) && `aiplatform.${location}.rep`;
    const host = location === "global" ? "aiplatform" : multiRegion || `${location}-aiplatform`;
    const [version, publisher] = isClaude(name) ? ["v1", "anthropic/models"] : ["v1beta1", "google"];
    return `https://${host}.googleapis.com/${version}/projects/${project}/locations/${location}/publishers/${publisher}`;
  },
  hosts: /^([\w-]+-aiplatform|aiplatform(\.\w+\.rep)?)\.googleapis\.com$/,
  keyVariables: ["GOOGLE_VERTEX_API_KEY"],
  locationVariables: [...VERTEX_PROJECT, ...VERTEX_LOCATION],
  // Only Google's own library can tell whether there are any.
  login: { name: "Google's application default credentials", isPresent: () => true },
  peer: VERTEX_SDK,
  connect(name, connection, context) {
    const apiKey = keyFor(connection, context);
    const settings = { ...connection, apiKey, project: vertexProject() };
    if (!isClaude(name)) return create(VERTEX_SDK, "createVertex", settings, name);
    // Claude takes no API key at Vertex, so a key is only for a server of the user's own.
    const token = !context.trusted && { generateAuthToken: async () => apiKey };
    return create({ ...VERTEX_SDK, entry: "anthropic" }, "createVertexAnthropic", { ...settings, ...token }, name);
  },
};
