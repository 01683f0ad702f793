import { memoryStore } from "jaz-ts/store";
import { storeConformance } from "./conformance.js";

storeConformance(memoryStore);
