export { type TemporalClient, temporalClient } from "./client/client.js";
export type { JobOptions, MapOptions } from "./client/prepare.js";
export type { Job, JobStatus, PendingCall } from "./client/types.js";
export { ClusterError } from "./errors.js";
export type { ConnectOptions } from "./options.js";
export { named } from "./serialize.js";
export { askClient } from "./worker/ask-client.js";
export type { WorkerModule } from "./worker/module.js";
