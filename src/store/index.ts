export { fileStore } from "./file/file-store.js";
export { memoryStore } from "./memory.js";
export { type PostgresStoreOptions, postgresStore } from "./postgres/postgres-store.js";
export type { PostgresPool } from "./postgres/query.js";
export { type Store, StoreError, type StoreWriter } from "./store.js";
