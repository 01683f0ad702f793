"""Has Linux refuse an allocation that cannot fit, which gives a MemoryError and costs no variable.

The limit that counts is on resident memory, and the host watches that. The kernel can only limit what is reserved,
of which libraries take far more than they use, so its limit is set anew from what is reserved now.
"""

import os
import resource
from contextlib import suppress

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
