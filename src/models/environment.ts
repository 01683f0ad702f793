/** An environment variable, of which an empty one counts as unset. */
export const envVar = (name: string | undefined): string | undefined =>
  (name && process.env[name]?.trim()) || undefined;
