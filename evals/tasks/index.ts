import { sourceHash } from "../hashes.js";
import { Random, range } from "../random.js";
import type { SuiteTask } from "../suite.js";
import { episodeOf, type Level, type SETS, type Task } from "../task.js";
import { direct } from "./direct.js";
import { fanOut } from "./fan-out.js";
import { recall } from "./recall.js";
import { recovery } from "./recovery.js";
import { tables } from "./tables.js";
import { tools } from "./tools.js";
import { typed } from "./typed.js";

const FAMILIES = { direct, tables, tools, recovery, "fan-out": fanOut, recall, typed };
export const KINDS = Object.keys(FAMILIES);

/** Its id is such as "tables/count-late/0", where the number is the seed. */
export interface Instance extends SuiteTask {
  readonly level: Level;
  /** Gives the same task each time, with its state fresh. */
  make(): Task;
}

/** One instance of each family of a set. */
function instancesAt(set: (typeof SETS)[number], seed: number): Instance[] {
  return Object.entries(FAMILIES).flatMap(([kind, families]) =>
    Object.entries(families[set]).map(([name, { level, make }]) => {
      const id = `${kind}/${name}/${seed}`;
      const fresh = () => make(new Random(id));
      const fingerprint = () => sourceHash(import.meta.url);
      return { id, kind, level, make: fresh, start: () => episodeOf(fresh()), fingerprint };
    }),
  );
}

export const instances = (set: (typeof SETS)[number], seeds: number): Instance[] =>
  range(seeds).flatMap((seed) => instancesAt(set, seed));

/** The most seeds that an evaluation takes. Training draws from those after them. */
export const MAX_SEEDS = 1_000;

export const trainingInstances = (round: number): Instance[] => instancesAt("dev", MAX_SEEDS + round);
