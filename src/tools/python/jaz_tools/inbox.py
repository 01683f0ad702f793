"""The host's requests, and the interruption of one that the host no longer waits for."""

import _thread
import contextlib
import json
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

EXIT_SECONDS = 5


def interrupt() -> None:
    raise KeyboardInterrupt


def signal_group(number: int) -> None:
    """Signals this process and those that it started. The host makes them a group, where the system has groups."""
    if hasattr(os, "killpg") and os.getpgrp() == os.getpid():
        os.killpg(0, number)


class Inbox:
    """Reads on a thread of its own, so that a cancellation arrives while the main thread runs a call."""

    def __init__(self, channel: BinaryIO) -> None:
        self.queue: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self.wanted: set[int] = set()
        self.running: int | None = None
        self.stop: Callable[[], Any] = interrupt
        threading.Thread(target=self.read, args=(channel,), daemon=True).start()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.queue.get, None)

    def run(self, request_id: int, work: Callable[[], str]) -> str | None:
        """Gives the result of the work, or None if the request is cancelled before or during it."""
        # Set anew each time, because the user's code may have installed a handler that shuts it down.
        signal.signal(signal.SIGINT, self.on_signal)
        result = None
        with contextlib.suppress(KeyboardInterrupt):
            self.running, self.stop = request_id, interrupt
            if request_id in self.wanted:
                result = work()
            self.running = None
        self.running = None
        is_wanted = request_id in self.wanted
        self.wanted.discard(request_id)
        return result if is_wanted else None

    def is_cancelled(self) -> bool:
        running = self.running
        return running is not None and running not in self.wanted

    def on_signal(self, *_: Any) -> None:
        if self.is_cancelled():
            self.running = None
            self.stop()

    def wake(self) -> None:
        if not self.is_cancelled():
            return
        if hasattr(signal, "pthread_kill"):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        else:
            _thread.interrupt_main()

    def read(self, channel: BinaryIO) -> None:
        # The last line is cut short if the host is killed while it writes.
        with contextlib.suppress(ValueError):
            for message in map(json.loads, channel):
                if message.get("method") == "notifications/cancelled":
                    self.wanted.discard(message["params"]["requestId"])
                    self.wake()
                elif "id" in message:
                    self.wanted.add(message["id"])
                    self.queue.put(message)
        self.wanted.clear()
        self.wake()
        self.queue.put(None)
        # The host may be gone, so a call that hangs, or a thread that one started, must not keep this process alive.
        threading.Event().wait(EXIT_SECONDS)
        signal_group(getattr(signal, "SIGKILL", signal.SIGTERM))
        os._exit(1)
