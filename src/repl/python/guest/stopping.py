"""Stops agent code in a way that it cannot catch.

The host raises a signal when a job's time is up. From then on each line of agent code raises again, so a handler
or a `finally` block gets no further than its first line.
"""

import os
import signal
import sys
from opcode import opmap
from traceback import walk_stack
from types import CodeType, FrameType
from typing import NoReturn

from .state import current

FOLDER = os.path.dirname(__file__)
ENTRY = f"{FOLDER}/entry.py"
#: A signal that lands in one of these files is ignored; the host raises another.
BOOKKEEPING = {
    f"{FOLDER}/{name}.py"
    for name in ("entry", "loop", "state", "stopping", "process/connection", "process/engine", "process/output")
}
TERMINAL = f"{FOLDER}/patches.py", "write"
LIBRARIES = ("/", "<frozen")
LEAVING_WITH = bytes([opmap["WITH_EXCEPT_START"]])


class Stop(BaseException):
    """The job is over. Only the host knows why."""


def _check_line(frame: FrameType) -> None:
    # A `with` block may still release its lock, or restore what it redirected.
    if LEAVING_WITH not in frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 4 : 2]:
        raise Stop


def _on_line(code: CodeType, _line: int) -> object:
    return sys.monitoring.DISABLE if code.co_filename.startswith(LIBRARIES) else _check_line(sys._getframe(1))


class _Tracer:
    """Does the work of `sys.monitoring` in Python 3.11, which lacks it.

    Python turns tracing off when a trace function raises. It then drops the frame's tracer, which turns it on again.
    """

    active = False

    def __init__(self, frame: FrameType) -> None:
        self._frame = frame

    # Static, since a traceback that held `self` would keep it from being dropped.
    @staticmethod
    def __call__(frame: FrameType, event: str, _argument: object) -> None:
        if event == "line":
            _check_line(frame)

    def __del__(self) -> None:
        if _Tracer.active and sys.gettrace() is None:
            sys.settrace(_Tracer.on_call)
            self._frame.f_trace = _Tracer(self._frame)

    @staticmethod
    def on_call(frame: FrameType, *_: object) -> "_Tracer | None":
        return None if frame.f_code.co_filename.startswith(LIBRARIES) else _Tracer(frame)

    @staticmethod
    def switch(*, on: bool) -> None:
        if on or _Tracer.active:
            _Tracer.active = on
            sys.settrace(_Tracer.on_call if on else None)
            for frame, _ in walk_stack(sys._getframe()):
                frame.f_trace = _Tracer.on_call(frame) if on else None


def watch_lines(*, on: bool) -> None:
    if not hasattr(sys, "monitoring"):
        _Tracer.switch(on=on)
    elif bool(sys.monitoring.get_events(sys.monitoring.OPTIMIZER_ID)) != on:
        sys.monitoring.set_events(sys.monitoring.OPTIMIZER_ID, sys.monitoring.events.LINE if on else 0)


def stop(frame: FrameType | None = None) -> NoReturn:
    if not current.job.stopped:
        current.job.stopped_at = current.realm.trace(list(walk_stack(frame or sys._getframe())))
        current.job.stopped = True
    watch_lines(on=True)
    raise Stop


def _is_in_operation(frame: FrameType | None) -> bool:
    """False between messages, and while `enter` sets one up or cleans up after it."""
    while frame and not (frame.f_code.co_filename == ENTRY and frame.f_code.co_name in ("enter", "_answer")):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_answer"


def _is_printing(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_filename in BOOKKEEPING:
        frame = frame.f_back
    return frame is not None and (frame.f_code.co_filename, frame.f_code.co_name) == TERMINAL


def _on_signal(_number: int, frame: FrameType | None) -> None:
    if not (frame and _is_in_operation(frame)):
        return
    if frame.f_code.co_filename not in BOOKKEEPING:
        stop(frame)
    # Code that floods the output is nearly always in a bookkeeping file, where every signal would be ignored.
    if _is_printing(frame):
        current.stops_after_print = True


def install() -> None:
    signal.signal(signal.SIGINT, _on_signal)
    if monitoring := getattr(sys, "monitoring", None):
        monitoring.use_tool_id(monitoring.OPTIMIZER_ID, __package__)
        monitoring.register_callback(monitoring.OPTIMIZER_ID, monitoring.events.LINE, _on_line)
