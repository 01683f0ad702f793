/** A time of day or a duration, as in `09:30:00` or `36:00:00.5`. `ticks` are units of 10 ** -digits seconds. */
export function clockText(ticks: bigint, digits: number): string {
  if (ticks < 0n) return `-${clockText(-ticks, digits)}`;
  const perSecond = 10n ** BigInt(digits);
  const seconds = ticks / perSecond;
  const clock = [seconds / 3600n, (seconds / 60n) % 60n, seconds % 60n].map((part) => String(part).padStart(2, "0"));
  const fraction = String(ticks % perSecond).padStart(digits, "0");
  return `${clock.join(":")}.${fraction}`.replace(/\.?0*$/, "");
}
