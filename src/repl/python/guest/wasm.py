"""What only Pyodide needs."""

import builtins
import functools
import importlib.util
import io
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from types import CellType, FrameType, ModuleType, TracebackType

from . import patches
from .access import open_on_host
from .encoding import ask
from .patches import Terminal
from .state import Engine


class WasmEngine(Engine):
    def __init__(self, ask_host: Callable[[str], str]) -> None:
        self.ask_host = ask_host

    def load(self, perform: Callable[[], ModuleType]) -> ModuleType:
        try:
            return perform()
        except ModuleNotFoundError as error:
            # Pyodide's own message tells how to download packages.
            raise ModuleNotFoundError(f"No module named {error.name!r}; only the standard library is here.") from None


def _sleep(seconds: float) -> None:
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    ask("sleep", seconds * 1000)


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
    # Pyodide puts the path of the host's script in both.
    sys.executable = ""
    os.environ.pop("_", None)
    _memoise_in_python()
    builtins.open = io.open = open_on_host
    time.sleep = _sleep
    patches.install(WasmEngine(ask_host), Terminal(write))
