// What the server and the page both know.
import type { JazUIMessage } from "jaz-ts/ai";
import { z } from "zod";

export const USERS = ["ann", "bob"] as const;

export const Answer = z.object({
  text: z.string(),
  table: z
    .object({
      columns: z.array(z.string()),
      rows: z.array(z.array(z.union([z.string(), z.number(), z.null()]))).max(100),
    })
    .optional(),
  chart: z
    .object({ title: z.string(), bars: z.array(z.object({ label: z.string(), value: z.number().min(0) })).max(30) })
    .optional(),
});

export interface PageState {
  /** Absent if the replies are recorded. */
  model: string | undefined;
  /** The recorded questions that can be asked now. */
  questions: string[];
  messages: JazUIMessage[];
  budget: { used: number; calls: number };
}
