export { memoryStore } from "./memory.js";
export { type Store, StoreError, type StoreWriter } from "./store.js";
