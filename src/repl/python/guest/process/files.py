"""Holds the files that libraries open, as `pandas.read_csv` does, to the `read` and `write` policies.

A library gets the real file, which it may need to map or to hand to C code.
"""

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from ..access import real_open
from ..encoding import ask
from ..errors import HostError, catchable_as

SYSTEM = ("/etc", "/proc", "/sys", "/System", "/Library", "/nix/store")


@cache
def _own_files(*, writes: bool) -> tuple[str, ...]:
    """How the paths begin that libraries use for themselves: caches, temporary files, and their code and data."""
    import tempfile

    folders = ["/dev", os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")]
    if not writes:
        prefixes = (sys.prefix, sys.base_prefix, "/usr", "/usr/local")
        folders += [*SYSTEM, *sys.path, *(f"{prefix}/{name}" for prefix in prefixes for name in ("lib", "share"))]
    temporary = os.path.join(tempfile.gettempdir(), tempfile.gettempprefix())
    return (temporary, *(f"{os.path.abspath(folder)}/" for folder in folders))


def checked_open(applies: Callable[[], bool], /, file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
    if applies() and not isinstance(file, int) and not options.get("opener"):
        path = os.fsdecode(file)
        for writes in {"r" not in mode, "r" not in mode or "+" in mode}:
            if os.path.abspath(path).startswith(_own_files(writes=writes)):
                continue
            try:
                ask("mayOpen", path, os.path.join(os.getcwd(), path), writes)
            except HostError as error:
                raise catchable_as(error, PermissionError) from None
    return real_open(file, mode, *args, **options)
