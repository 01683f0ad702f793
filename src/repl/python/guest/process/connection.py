"""Frames to and from the host: a kind, text in UTF-8, and the byte 0xff. The caller holds `current.host_lock`.

Signals are ignored in this file, so that no frame is left half done. It must therefore call only C functions.
"""

import os

END = b"\xff"
CHUNK_BYTES = 2**16
GIVEN_DESCRIPTOR = 3


class Connection:
    def __init__(self) -> None:
        # The copy is not inherited by subprocesses.
        self.descriptor = os.dup(GIVEN_DESCRIPTOR)
        os.close(GIVEN_DESCRIPTOR)
        os.set_blocking(self.descriptor, True)
        self._unread = b""

    def send(self, kind: str, text: str) -> None:
        frame = (kind + text).encode("utf-8", "backslashreplace") + END
        try:
            sent = os.write(self.descriptor, frame)
            while sent < len(frame):
                sent += os.write(self.descriptor, memoryview(frame)[sent:])
        except OSError:
            os._exit(1)

    def receive(self) -> tuple[str, str]:
        """Ends the process if the host has gone, or if part of a frame is lost."""
        parts = [self._unread]
        try:
            while END not in parts[-1]:
                parts.append(os.read(self.descriptor, CHUNK_BYTES))
                if not parts[-1]:
                    os._exit(0)
            parts[-1], _, self._unread = parts[-1].partition(END)
            frame = b"".join(parts).decode()
            return frame[0], frame[1:]
        except (OSError, MemoryError):
            os._exit(1)
