"""Serves the host from a process. Signals are ignored in this file.

The host sends the frames `e`, a message for `enter`, and `r`, the reply to a request. It is sent `s` once Python has
started, `a` for an answer, `q` for a request and `p` for output.
"""

import builtins
import io
import os
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from .. import patches
from ..entry import RUNS_CODE, enter
from ..state import Engine, current
from ..steps import allow
from .connection import Connection
from .files import checked_open
from .libraries import adapt_libraries, seed_numpy, use_numpy_random
from .memory import discount_stacks, lift_limit, limit_allocations
from .output import Output
from .threads import sleep, stop_threads

#: The answer when `enter` itself ran out of memory or of stack.
NO_ROOM = '["error",[[],["%s: Python had no room left to answer the host.",null]],[],true]'


class ProcessTerminal(patches.Terminal):
    """Has the members that libraries expect of a real standard output."""

    errors = "backslashreplace"
    buffer = SimpleNamespace(write=lambda data: os.write(1, data), flush=lambda: None)

    def fileno(self) -> int:
        return 1


class ProcessEngine(Engine):
    def __init__(self, memory_bytes: int) -> None:
        self.connection = Connection()
        self.output = Output(lambda text: self.connection.send("p", text))
        self.is_fork = False
        self._memory_bytes = memory_bytes
        self._depth = 0
        self._imports = 0

    def ask_host(self, message: str) -> str:
        if self.is_fork:
            raise RuntimeError("A forked process cannot use the values and functions that you were given.")
        # This calls as deep as the rest does, so a RecursionError comes before the request is sent.
        self.output.flush()
        self.connection.send("q", message)
        return self.serve_until_reply()

    def serve_until_reply(self) -> str:
        """The host may call agent code while it serves a request."""
        while True:
            kind, text = self.connection.receive()
            if kind == "r":
                return text
            outer = current.realm, current.job
            try:
                self.connection.send("a", enter(text))
            except (MemoryError, RecursionError) as error:
                current.realm, current.job = outer
                self.connection.send("a", NO_ROOM % type(error).__name__)

    def run(self, operation: str, perform: Callable[[], list[Any]]) -> list[Any]:
        if operation == "exec":
            limit_allocations(self._memory_bytes)
        outer_random = use_numpy_random(current.realm.numpy_random)
        # The main thread holds the lock at all other times, so a thread's request waits until agent code runs again.
        admits_threads = operation in RUNS_CODE and self._depth == 0
        self._depth += 1
        if admits_threads:
            current.host_lock.release()
        try:
            return perform()
        finally:
            if self.is_fork:
                os._exit(0)
            if admits_threads:
                current.host_lock.acquire()
                if current.job.stopped:
                    stop_threads()
            self._depth -= 1
            if self._depth > 0:
                use_numpy_random(outer_random)
            if operation in (*RUNS_CODE, "save", "restore"):
                self.output.flush()

    def source_of(self, module: str) -> str:
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or top in ("", "_jaz", "__main__"):
            return "standard"
        return "installed" if top in sys.modules or find_spec(top) else "missing"

    def load(self, perform: Callable[[], ModuleType]) -> ModuleType:
        # Numerical libraries reserve buffers for every core as they load, and abort if they cannot.
        lift_limit()
        self._imports += 1
        try:
            module = perform()
            adapt_libraries()
            return module
        finally:
            self._imports -= 1
            limit_allocations(self._memory_bytes)

    def renew_limit(self) -> None:
        if self._imports == 0:
            limit_allocations(self._memory_bytes)

    def after_import(self) -> None:
        adapt_libraries()
        seed_numpy()

    def checks_files(self) -> bool:
        """What a package opens while it loads is its own business."""
        return self._imports == 0 and not self.is_fork

    def after_fork(self) -> None:
        if not self.is_fork:
            os.close(self.connection.descriptor)
        self.is_fork = True
        self.output.sending_thread = None
        current.host_lock = type(current.host_lock)()
        if current.realm:
            allow(sys.maxsize)


def _variable(name: str) -> object:
    """`pickle` and `multiprocessing` look for the agent's functions and classes in the module `__main__`."""
    if name.startswith("__") or not current.realm or name not in current.realm.variables:
        raise AttributeError(f"module '__main__' has no attribute {name!r}")
    return current.realm.variables[name]


def serve(memory_bytes: int) -> NoReturn:
    engine = ProcessEngine(memory_bytes)
    current.realm = current.job = None
    current.host_lock.acquire()
    sys.modules["__main__"] = main = ModuleType("__main__")
    main.__getattr__ = _variable
    os.register_at_fork(after_in_child=engine.after_fork)
    # The usual form names the library's file, which tells the model nothing and differs between machines.
    warnings.formatwarning = lambda message, category, *_: f"{category.__name__}: {message}\n"
    patches.install(engine, ProcessTerminal(engine.output.write))
    engine.output.capture_descriptors()
    builtins.open = io.open = partial(checked_open, engine.checks_files)
    time.sleep = sleep
    discount_stacks(engine.renew_limit)
    engine.connection.send("s", "")
    while True:
        engine.serve_until_reply()
