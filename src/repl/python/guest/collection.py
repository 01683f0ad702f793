"""The base of the proxies that make host arrays, records and sets behave as lists, dicts and sets.

They do not inherit from those, since C code such as `heapq` would then read the empty storage of the base class and
give wrong answers. They pass `isinstance`, and such code refuses them.
"""

import json
import operator
import sys
from collections.abc import Callable
from opcode import opmap
from reprlib import recursive_repr
from types import FrameType
from typing import Any

from .objects import Attributes

#: The argument of BINARY_OP for `+=`. The other augmented assignments follow it.
FIRST_AUGMENTED = 13
#: These count as packages wherever they are installed. The last calls pandas' C code, which has no frame of its own.
ARRAY_LIBRARIES = ("numpy.", "pandas.", "scipy.", "_jaz.process.libraries")
#: It reads attributes for the agent, as in `df.query("n > @limits.low")`.
QUERY_MODULE = "pandas.core.computation.expr"


def hide_from_packages(collection: "HostCollection", name: str, reader: FrameType | None) -> None:
    """Packages tell types apart by attributes such as `ndim` and `keys`, so they see only those of a built-in."""
    module = reader and reader.f_globals.get("__name__")
    if type(module) is not str or module in ("__main__", QUERY_MODULE):
        return
    if module.startswith(ARRAY_LIBRARIES) or ("-packages/" in reader.f_code.co_filename and module[:4] != "_jaz"):
        raise AttributeError(f"{collection._like_.__name__!r} object has no attribute {name!r}")


class HostCollection(Attributes):
    __slots__ = ()
    __hash__ = None
    _like_: type

    def __new__(cls, *args: object, **keywords: object) -> Any:
        """Serves code that rebuilds a collection with `type(old)(...)`."""
        return cls._like_(*args, **keywords)

    @property
    def __class__(self) -> type:
        return self._like_

    def __getattr__(self, name: str) -> Any:
        hide_from_packages(self, name, sys._getframe().f_back)
        return super().__getattr__(name)

    def copy(self) -> Any:
        return self._like_(self)

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        if self._like_ is set:
            return set, (list(self),)
        return (list, (), None, iter(self)) if self._like_ is list else (dict, (), None, None, iter(self.items()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, self._like_ | frozenset):
            # The other operand may know how to compare, as a numpy array does.
            return NotImplemented
        return self is other or self.copy() == plain(other)

    @recursive_repr()
    def __repr__(self) -> str:
        return repr(self.copy())


def plain(value: Any) -> Any:
    return value.copy() if isinstance(value, HostCollection) else value


def _on_copy(name: str) -> Callable[..., Any]:
    # Through `operator`, the right operand gets its say, as it does with a real list.
    if name.startswith("__") and (operate := getattr(operator, name, None)):
        return lambda self, other: operate(self.copy(), plain(other))
    return lambda self, *others: getattr(self.copy(), name)(*map(plain, others))


def _reflected(name: str) -> Callable[..., Any]:
    def method(self: HostCollection, left: object) -> Any:
        # Python asks here for `own += given` too, which must change `own` in place.
        frame = sys._getframe(1)
        opcode, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
        in_place = opcode == opmap["BINARY_OP"] and argument >= FIRST_AUGMENTED
        return getattr(operator, f"__i{name}__" if in_place else f"__{name}__")(left, self.copy())

    return method


def looks_like(like: type, reading: str, reflected: str) -> Callable[[type], type]:
    """Adds the methods that change nothing, by running them on a copy."""

    def complete(kind: type) -> type:
        kind._like_ = like
        kind.__module__ = "builtins"
        for name in reading.split():
            setattr(kind, name, _on_copy(name))
        for name in reflected.split():
            setattr(kind, f"__r{name}__", _reflected(name))
        return kind

    return complete


def patch_json() -> None:
    """Lets `json.dumps` take host collections, also when it is given a `default` of its own."""
    initialise = json.JSONEncoder.__init__

    def with_collections(self: json.JSONEncoder, *args: object, **options: object) -> None:
        initialise(self, *args, **options)
        default = self.default
        self.default = lambda value: (
            value.copy() if isinstance(value, HostCollection) and value._like_ is not set else default(value)
        )

    json.JSONEncoder.__init__ = with_collections
    json._default_encoder = json.JSONEncoder()
