// What the V8 engine adds to the sandbox's protocol.
//
// Only SIGINT can stop a running script, and it terminates the innermost command that the child has entered, at any
// instruction. So the host signals only after `armed`, and the child leaves a command only on the host's next frame.
// With the signal the host sends `halt`, in case the child is blocked reading. The child answers `stopped`, and skips
// its input up to `resume`, since the termination may have cut a frame in either direction.

export const V8_FRAME = {
  /** From the host, between commands: make a context for the REPL with this id, and answer `ready`. */
  open: "O",
  ready: "R",
  /** From the host, just before an outermost command: free the REPL with this id. */
  close: "C",
  /** From the child: a signal would now stop the innermost command. */
  armed: "A",
  /** From the child: no agent code runs until the next `armed`, but a garbage collection may delay a stop. */
  measuring: "M",
  /** From the host, in place of a reply: send `armed`, and wait to be stopped. */
  arm: "w",
  halt: "h",
  /** From the child, before `stopped`: it ends whatever frame the termination cut. */
  filler: " ",
  stopped: "S",
  resume: "!",
} as const;
