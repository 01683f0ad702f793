// A process of its own, which kills the host's guest processes when the host has gone, even by SIGKILL. A guest that
// is busy could not notice that by itself. The host writes a line "+PID" for each guest, and "-PID" once it has ended.
import { createInterface } from "node:readline";

const guests = new Set<number>();

for await (const line of createInterface({ input: process.stdin })) {
  if (line.startsWith("+")) guests.add(Number(line.slice(1)));
  else guests.delete(Number(line.slice(1)));
}
for (const pid of guests) {
  try {
    // Each guest leads a process group, which holds whatever it started.
    process.kill(-pid, "SIGKILL");
  } catch {
    // It saw its channel close, and has ended.
  }
}
