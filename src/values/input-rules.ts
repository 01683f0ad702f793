/**
 * The version of the rules by which a file becomes a value. Raise it when a file that was read before gets another
 * value, and keep the earlier branch: the command reads the inputs of a journal by the rules that it was recorded under.
 */
export const INPUT_RULES = 2;
