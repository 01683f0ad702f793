"""Patches the interpreter, once, so that invokes can share it and the host can drive it."""

import asyncio
import builtins
import functools
import gc
import importlib.util
import io
import itertools
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from types import CellType, FrameType, TracebackType
from typing import Any, NoReturn

from . import stopping
from .access import open_on_host
from .collection import patch_json
from .encoding import ask
from .errors import not_awaited
from .loop import loop
from .state import current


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
        self._write(text)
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


def _sleep(seconds: float) -> None:
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    ask("sleep", seconds * 1000)


def _run(main: Any, **_: object) -> NoReturn:
    if asyncio.iscoroutine(main):
        main.close()
    loop.run_until_complete(main)


def _as_completed(awaitables: Iterable[Any], **options: Any) -> Any:
    """Starts them in their order. The original goes by their addresses, which no replay can repeat."""
    return asyncio.tasks.as_completed([asyncio.ensure_future(item) for item in awaitables], **options)


def _memoise_in_python() -> None:
    """The host's stack holds few calls that pass through C, and memoised recursion needs many."""
    spec = importlib.util.find_spec("functools")
    pure = importlib.util.module_from_spec(spec)
    accelerator, sys.modules["_functools"] = sys.modules["_functools"], None
    spec.loader.exec_module(pure)
    sys.modules["_functools"] = accelerator
    functools._lru_cache_wrapper = pure._lru_cache_wrapper


def guarded_types() -> str:
    """The addresses of the types that can form long chains, and of those that can iterate almost without end."""
    # All classes are freed by one function, so any stands for the rest.
    containers = [Terminal, list, tuple, dict, CellType, FrameType, TracebackType]
    endless = ("count", "cycle", "repeat", "product", "permutations", "combinations", "combinations_with_replacement")
    iterators = [type(iter(range(1))), type(iter(range(2**64))), *(getattr(itertools, name) for name in endless)]
    return json.dumps({"containers": list(map(id, containers)), "iterators": list(map(id, iterators))})


def install(ask_host: Callable[[str], str], write: Callable[[str], None]) -> None:
    current.ask_host = ask_host
    sys.stdin = sys.stdout = sys.stderr = sys.__stdout__ = sys.__stderr__ = Terminal(write)
    current.default_settings = sys.stdout, sys.stderr, sys.getrecursionlimit()
    # Garbage is collected during whichever turn is running, which is seldom the one that made it.
    sys.unraisablehook = lambda _: None
    # Pyodide puts the path of the host's script in both.
    sys.executable = ""
    os.environ.pop("_", None)
    warnings.simplefilter("ignore", SyntaxWarning)
    warnings._warn_unawaited_coroutine = _warn_unawaited
    _memoise_in_python()
    patch_json()
    builtins.open = io.open = open_on_host
    time.sleep = _sleep
    asyncio.run = _run
    asyncio.as_completed = _as_completed
    asyncio.new_event_loop = lambda: loop
    asyncio.set_event_loop = lambda _: None
    asyncio._set_running_loop(loop)
    stopping.install()
    # Collections take a third of the time of a pass over many rows, most of it spent on what is never garbage.
    gc.freeze()
    gc.set_threshold(20_000)
