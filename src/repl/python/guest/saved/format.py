"""What saving and restoring agree on."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TypeVar

from ..steps import allow

PROTOCOL = 5
#: As in `saved/graph.ts`.
TOO_LARGE = "it is too large"
TOO_DEEP = "it is nested too deeply"
#: The agent may have raised its own so far that a long chain of objects would overflow the C stack.
RECURSION_LIMIT = 4000

#: What `__reduce__` returns.
Reduction = tuple[Any, ...]
Builder = TypeVar("Builder", bound=Callable[..., Any])

#: The functions of this package that a pickle may call. Stored pickles depend on their names and parameters, but not
#: on their modules.
BUILDERS: dict[str, Callable[..., Any]] = {}


def builder(function: Builder) -> Builder:
    BUILDERS[function.__name__] = function
    return function


class UnsavedError(Exception):
    """Its message completes "The variable was not saved, because …"."""


class Call:
    """Has the unpickler call a function at this point, before it reads what follows."""

    def __init__(self, function: Callable[..., object], *args: object) -> None:
        self.reduction = function, args


def with_state(reduction: Reduction, setter: Callable[[Any, Any], None], state: object) -> Reduction:
    """The object exists before its state is read, so the state may refer to it."""
    return *reduction, state, None, None, setter


@builder
def member(position: int) -> object:
    """Stands for a member of the pickle's node. The unpickler supplies the function."""
    raise LookupError(position)


@builder
def once(key: int, build: Callable[..., object], *args: object) -> object:
    """Builds an object only once for each key, though a cycle has it pickled twice. The unpickler supplies it too."""
    raise LookupError(key, build, args)


@builder
def set_attributes(target: object, attributes: dict[str, object]) -> None:
    for name, value in attributes.items():
        setattr(target, name, value)


@contextmanager
def quietly() -> Iterator[None]:
    """For the agent's own code that pickling runs, such as `__getstate__` and `__hash__`."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(RECURSION_LIMIT)
    allow(sys.maxsize)
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), _no_warnings():
            yield
    finally:
        allow(0)
        sys.setrecursionlimit(limit)


@contextmanager
def _no_warnings() -> Iterator[None]:
    """`catch_warnings` would make the next turn show again the warnings that the agent has already seen."""
    ignore = ("ignore", None, Warning, None, 0)
    filters = warnings.filters
    filters.insert(0, ignore)
    try:
        yield
    finally:
        if ignore in filters:
            filters.remove(ignore)
