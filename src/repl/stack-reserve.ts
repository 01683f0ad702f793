/** As arguments, these take 96 KB of stack. */
const ARGUMENTS = Array.from({ length: 12_000 }, () => 0);
const ignore = () => {};

/** Overflows the stack now if little is left. An overflow in the middle of an exchange would ruin the channel. */
export const reserveStack = (): void => Reflect.apply(ignore, undefined, ARGUMENTS);
