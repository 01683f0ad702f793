/** As arguments, these take 48 KB of stack. V8 wants 40 to compile a function. */
const ARGUMENTS = Array.from({ length: 6000 }, () => 0);
const ignore = () => {};

/** Overflows the stack now if little is left. An overflow in the middle of an exchange would ruin the channel. */
export const reserveStack = (): void => Reflect.apply(ignore, undefined, ARGUMENTS);
