"""The threads of agent code: their sleep, and stopping them, since a signal reaches only the main one."""

import sys
import time
from _thread import get_ident
from traceback import walk_stack

from ..state import current
from ..stopping import Stop

#: A pool goes on to its next item when one is stopped, so this is done again and again, for a while.
MAX_SECONDS = 0.3
PAUSE_SECONDS = 0.005

_real_sleep = time.sleep


def sleep(seconds: float, /) -> None:
    _real_sleep(seconds)
    # Code that sleeps in a loop may be waiting for the host to change something.
    if seconds > 0 and sys._getframe(1).f_code.co_filename.startswith("<turn"):
        current.epoch += 1
        current.has_slept = True


def _in_agent_code() -> list[int]:
    variables = current.realm.variables
    return [
        thread
        for thread, innermost in sys._current_frames().items()
        if thread != get_ident() and any(frame.f_globals is variables for frame, _ in walk_stack(innermost))
    ]


def stop_threads() -> None:
    """A thread that is blocked gets its Stop when it wakes. The caller holds the lock, so none is inside a frame."""
    until = time.monotonic() + MAX_SECONDS
    while (threads := _in_agent_code()) and time.monotonic() < until:
        import ctypes

        for thread in threads:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stop))
        current.host_lock.release()
        try:
            _real_sleep(PAUSE_SECONDS)
        finally:
            current.host_lock.acquire()
