// A journal stores each checkpoint as its difference from the one before.
import { z } from "zod";
import { count } from "../schemas.js";

const text = z.string();
const image = z.object({
  type: z.literal("image"),
  mediaType: z.enum(["image/png", "image/jpeg", "image/gif", "image/webp"]),
  data: text,
});
const message = z.object({
  role: z.enum(["system", "user", "assistant"]),
  content: text,
  images: z.array(image).readonly().optional(),
});
const turn = z.object({
  reply: text,
  code: text,
  output: text,
  error: z.object({ name: text, message: text }).optional(),
});

export const lostVariables = z
  .array(z.object({ name: text, reason: text, isTooLarge: z.boolean().optional() }))
  .readonly();
const names = z.array(text).readonly();

export const checkpoint = z.object({
  turn: count,
  messages: z.array(message).readonly(),
  opening: count,
  history: z.array(turn.nullable()).readonly(),
  notes: names,
  hooks: z
    .array(z.tuple([text, text]).readonly())
    .readonly()
    .optional(),
  returnFailures: count.optional(),
  variables: z.object({ language: text, data: text, names, lost: lostVariables, replaced: names }).optional(),
});

/** `messages` and `history` follow so many of the earlier checkpoint's. Without `variables`, those are unchanged. */
export const checkpointDelta = checkpoint.extend({ keptMessages: count, keptHistory: count });

export type CheckpointDelta = z.infer<typeof checkpointDelta>;
