/** Reads and trims an environment variable. A blank value counts as unset. */
export const envVar = (name: string | undefined): string | undefined =>
  (name && process.env[name]?.trim()) || undefined;
