"""Imports and files, under the policies that the host keeps."""

import builtins
import errno
import io
import os
import random
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from .encoding import ask
from .errors import HostError, catchable_as
from .state import current

_import = builtins.__import__
real_open = io.open


def checked_import(
    name: str, variables: object = None, _locals: object = None, fromlist: Sequence[str] | None = (), level: int = 0
) -> ModuleType:
    # C code imports through its caller's built-ins, as `strptime` does, and is known by passing a list.
    is_agents = not (type(fromlist) is list and variables is not None) and level == 0
    if is_agents:
        check_import(name, fromlist or ())
    if name == "random" and not current.realm.random_state:
        # The host's seed is the recorded one in a replay.
        random.seed(ask("seed"))
        current.realm.random_state = random.getstate()
    module = load_module(name, variables, fromlist, level)
    if is_agents:
        current.realm.imports.setdefault(name, set()).update(fromlist or ())
    current.engine.after_import()
    return module


def check_import(name: str, members: Sequence[str]) -> None:
    source = current.engine.source_of(name)
    try:
        ask("mayImport", name, members, source)
    except HostError as error:
        raise catchable_as(error, ModuleNotFoundError if source == "missing" else ImportError) from None


def load_module(name: str, variables: object = None, fromlist: Sequence[str] | None = (), level: int = 0) -> ModuleType:
    if _is_loaded(name, fromlist or ()):
        return _import(name, variables, None, fromlist, level)
    # A module is loaded once for all invokes, which should not cost the first of them its time.
    ask("loading", True)
    try:
        return current.engine.load(lambda: _import(name, variables, None, fromlist, level))
    finally:
        ask("loading", False)


def _is_loaded(name: str, members: Sequence[str]) -> bool:
    """A member that a package lacks may be a submodule, as in `from scipy import stats`."""
    found = getattr(sys.modules.get(name), "__dict__", None)
    return found is not None and ("__path__" not in found or all(member in found for member in members))


def _file(operation: str, path: str, *data: bytes) -> Any:
    try:
        return ask("file", operation, path, *data)
    except HostError as error:
        if error.name == "PolicyError":
            raise catchable_as(error, PermissionError) from None
        if number := getattr(errno, str(getattr(error, "code", "")), None):
            raise OSError(number, os.strerror(number), path) from None
        raise


class _Appender(io.RawIOBase):
    def __init__(self, path: str) -> None:
        self.name = path

    def writable(self) -> bool:
        return True

    def write(self, data: bytes | memoryview) -> int:
        _file("appendFile", self.name, bytes(data))
        return len(data)


def open_on_host(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Any = None,
) -> Any:
    """Opens a file of the host, if the `read` or `write` policy allows it."""
    if isinstance(file, int) or opener:
        return real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
    path = os.fsdecode(file)
    match mode.replace("b", "").replace("t", ""):
        case "r":
            stream = io.BytesIO(_file("readBytes", path))
            stream.name = path
        case "x" if _file("exists", path):
            raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        case "w" | "x" | "a" as kind:
            _file("appendFile" if kind == "a" else "writeFile", path, b"")
            stream = io.BufferedWriter(_Appender(path))
        case _:
            raise ValueError(f"The mode {mode!r} is not supported. Use r, w, a or x, with b for bytes.")
    opened = stream if "b" in mode else io.TextIOWrapper(stream, encoding or "utf-8", errors, newline)
    if "r" not in mode:
        current.realm.files.add(opened)
    return opened


def flush_files() -> None:
    """Nothing that was written is lost, even if the file is never closed."""
    for file in list(current.realm.files):
        if not file.closed:
            file.flush()
