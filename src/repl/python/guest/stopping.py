"""Stops agent code in a way that it cannot catch.

The host raises a signal when a job's time is up. From then on each line of agent code raises again, so a handler
or a `finally` block gets no further than its first line.
"""

import signal
import sys
from opcode import opmap
from traceback import walk_stack
from types import CodeType, FrameType
from typing import NoReturn

from .state import current

TOOL = sys.monitoring.OPTIMIZER_ID
LINE = sys.monitoring.events.LINE
#: A signal that lands in one of these files is ignored; the host raises another.
BOOKKEEPING = tuple(f"{__package__}/{name}.py" for name in ("entry", "loop", "state", "stopping"))
LEAVING_WITH = bytes([opmap["WITH_EXCEPT_START"]])


class Stop(BaseException):
    """The job is over. Only the host knows why."""


def watch_lines(*, on: bool) -> None:
    if bool(sys.monitoring.get_events(TOOL)) != on:
        sys.monitoring.set_events(TOOL, LINE if on else 0)


def stop(frame: FrameType | None = None) -> NoReturn:
    if not current.job.stopped:
        current.job.stopped_at = current.realm.trace(list(walk_stack(frame or sys._getframe())))
        current.job.stopped = True
    watch_lines(on=True)
    raise Stop


def _on_signal(_number: int, frame: FrameType | None) -> None:
    if frame and not frame.f_code.co_filename.endswith(BOOKKEEPING):
        stop(frame)


def _on_line(code: CodeType, _line: int) -> object:
    if code.co_filename.startswith(("/", "<frozen")):
        return sys.monitoring.DISABLE
    at = sys._getframe(1).f_lasti
    # A `with` block may still release its lock, or restore what it redirected.
    if LEAVING_WITH not in code.co_code[at : at + 4 : 2]:
        raise Stop
    return None


def install() -> None:
    signal.signal(signal.SIGINT, _on_signal)
    sys.monitoring.use_tool_id(TOOL, __package__)
    sys.monitoring.register_callback(TOOL, LINE, _on_line)
