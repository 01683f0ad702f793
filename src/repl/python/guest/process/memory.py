"""Has Linux refuse an allocation that cannot fit, which gives a MemoryError and costs no variable.

The limit that counts is on resident memory, and the host watches that. The kernel can only limit what is reserved,
of which libraries take far more than they use, so its limit is set anew from what is reserved now.
"""

import os
import resource
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from threading import Thread

MIN_ROOM_BYTES = 32 * 2**20


def limit_allocations(max_resident_bytes: int) -> None:
    with suppress(OSError, ValueError):
        descriptor = os.open("/proc/self/statm", os.O_RDONLY)
        try:
            _, resident, _, _, _, reserved, _ = (
                int(pages) * resource.getpagesize() for pages in os.read(descriptor, 256).split()
            )
        finally:
            os.close(descriptor)
        limit = reserved + max(max_resident_bytes - resident, MIN_ROOM_BYTES)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def lift_limit() -> None:
    with suppress(OSError, ValueError):
        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (ceiling, ceiling))


def discount_stacks(renew_limit: Callable[[], None]) -> None:
    """A thread reserves megabytes of stack and uses little, so the limit is set anew as threads come and go."""
    start, join = Thread.start, Thread.join

    @wraps(start)
    def start_unlimited(thread: Thread) -> None:
        lift_limit()
        try:
            start(thread)
        finally:
            renew_limit()

    @wraps(join)
    def join_and_renew(thread: Thread, timeout: float | None = None) -> None:
        join(thread, timeout)
        renew_limit()

    Thread.start, Thread.join = start_unlimited, join_and_renew
