"""Collects, in order, what agent code prints and what C code and subprocesses write to descriptors 1 and 2.

Those two lead to a file with no name. A pipe would block C code that holds the GIL, with nothing left to read it.
Signals are ignored in this file.
"""

import codecs
import fcntl
import os
import time
from _thread import RLock, get_ident, start_new_thread
from collections.abc import Callable
from contextlib import suppress

from ..state import current

#: Of a flood that arrives between two reads, this much is kept at each end.
KEPT_BYTES = 2**20
FRAME_CHARS = 2**16
TRIM_EVERY_SECONDS = 0.1


def _unnamed_file() -> int:
    with suppress(AttributeError, OSError):
        return os.memfd_create("output")
    import tempfile

    descriptor, path = tempfile.mkstemp()
    os.unlink(path)
    return descriptor


class Output:
    def __init__(self, send: Callable[[str], None]) -> None:
        self._send = send
        self._file = _unnamed_file()
        fcntl.fcntl(self._file, fcntl.F_SETFL, os.O_APPEND)
        self._read_to = 0
        self._lock = RLock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unsent: list[str] = []
        self._unsent_chars = 0
        #: Any other thread, and a forked process, writes to the file as C code does.
        self.sending_thread: int | None = get_ident()

    def capture_descriptors(self) -> None:
        for descriptor in (1, 2):
            os.dup2(self._file, descriptor)
        start_new_thread(self._trim_forever, (time.sleep,))

    def write(self, text: str) -> None:
        if get_ident() != self.sending_thread:
            os.write(self._file, text.encode("utf-8", "backslashreplace"))
            return
        with self._lock:
            self._read_file()
            self._add(text)
        # Each line is sent at once, so that a crash loses none.
        if "\n" in text or self._unsent_chars > FRAME_CHARS:
            self.flush()

    def flush(self) -> None:
        with current.host_lock:
            with self._lock:
                self._read_file()
                text, self._unsent, self._unsent_chars = "".join(self._unsent), [], 0
            for start in range(0, len(text), FRAME_CHARS):
                self._send(text[start : start + FRAME_CHARS])

    def _add(self, text: str) -> None:
        self._unsent.append(text)
        self._unsent_chars += len(text)

    def _read_file(self) -> None:
        size = os.lseek(self._file, 0, os.SEEK_END)
        if size == self._read_to:
            return
        # A shell's `> /dev/stderr` empties the file.
        start = self._read_to if size > self._read_to else 0
        self._read_to = size
        if size - start > 2 * KEPT_BYTES:
            self._add(self._decoder.decode(os.pread(self._file, KEPT_BYTES, start)) + "\n[…]\n")
            start = size - KEPT_BYTES
        self._add(self._decoder.decode(os.pread(self._file, size - start, start)))

    def _trim_forever(self, sleep: Callable[[float], None]) -> None:
        """Keeps a subprocess that prints without end from filling the memory."""
        while True:
            sleep(TRIM_EVERY_SECONDS)
            with self._lock, suppress(MemoryError):
                if os.lseek(self._file, 0, os.SEEK_END) <= 16 * KEPT_BYTES:
                    continue
                self._read_file()
                os.ftruncate(self._file, 0)
                self._read_to = 0
                if self._unsent_chars > 4 * KEPT_BYTES:
                    text = "".join(self._unsent)
                    self._unsent, self._unsent_chars = [], 0
                    self._add(f"{text[:KEPT_BYTES]}\n[…]\n{text[-KEPT_BYTES:]}")
