"""Patches the interpreter, once, so that invokes can share it and the host can drive it."""

import asyncio
import gc
import io
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from . import stopping
from .collection import patch_json
from .errors import not_awaited
from .loop import loop
from .state import Engine, current


class Terminal(io.TextIOBase):
    """Prints to whichever invoke is running, and has no input."""

    encoding = "utf-8"

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        try:
            self._write(text)
        finally:
            stops, current.stops_after_print = current.stops_after_print, False
        if stops:
            stopping.stop()
        return len(text)

    def read(self, _size: int | None = -1) -> str:
        return ""

    readline = read

    def close(self) -> None:
        """Other invokes print here too."""


def _warn_unawaited(coroutine: Any) -> None:
    """A coroutine may be collected during another invoke's turn, which must not show the warning."""
    if current.realm and coroutine.cr_frame.f_globals is current.realm.variables:
        print(f"[{not_awaited(f'{coroutine.__name__}(...)')}]", file=sys.stderr)


def _run(main: Any, **options: Any) -> Any:
    if threading.current_thread() is not threading.main_thread():
        return asyncio.runners.run(main, **options)
    if asyncio.iscoroutine(main):
        main.close()
    return loop.run_until_complete(main)


def _as_completed(awaitables: Iterable[Any], **options: Any) -> Any:
    """Starts them in their order. The original goes by their addresses, which no replay can repeat."""
    return asyncio.tasks.as_completed([asyncio.ensure_future(item) for item in awaitables], **options)


def install(engine: Engine, terminal: Terminal) -> None:
    current.engine = engine
    sys.stdin = sys.stdout = sys.stderr = sys.__stdout__ = sys.__stderr__ = terminal
    current.default_settings = sys.stdout, sys.stderr, sys.getrecursionlimit()
    # Garbage is collected during whichever turn is running, which is seldom the one that made it.
    sys.unraisablehook = lambda _: None
    warnings.simplefilter("ignore", SyntaxWarning)
    warnings._warn_unawaited_coroutine = _warn_unawaited
    patch_json()
    asyncio.run = _run
    asyncio.as_completed = _as_completed
    asyncio.new_event_loop = lambda: loop
    asyncio.set_event_loop = lambda _: None
    asyncio._set_running_loop(loop)
    stopping.install()
    # Collections take a third of the time of a pass over many rows, most of it spent on what is never garbage.
    gc.freeze()
    gc.set_threshold(20_000)
