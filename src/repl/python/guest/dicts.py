"""Host records and Maps as dicts, and host Sets as sets."""

import sys
from collections.abc import Iterable, Iterator, MutableMapping, MutableSet
from reprlib import recursive_repr
from typing import Any, Self

from .channel import ABSENT, DECODERS, decode, remote
from .collection import HostCollection, hide_from_packages, looks_like
from .encoding import ask
from .objects import bound
from .state import current


@looks_like(dict, reading="__or__ __reversed__", reflected="or")
class HostDict(HostCollection, MutableMapping[Any, Any]):
    """A small record arrives whole, and is read from that copy until host code runs."""

    __slots__ = ()

    def _look_(self, key: object) -> Any:
        link = self._link_
        if link.epoch == current.epoch and type(key) is str:
            return link.cache.get(key, ABSENT)
        return ask("item", self, key)[0]

    def _pairs_(self) -> Iterable[tuple[Any, Any]]:
        link = self._link_
        if link.epoch == current.epoch:
            return link.cache.copy().items()
        keys, values = ask("entries", self)
        try:
            return dict(zip(keys, values, strict=True)).items()
        except TypeError:
            # A Map can have records for keys.
            return list(zip(keys, values, strict=True))

    def __getitem__(self, key: object) -> Any:
        link = self._link_
        if link.epoch == current.epoch and type(key) is str and key in link.cache:
            return link.cache[key]
        if (value := self._look_(key)) is ABSENT:
            raise KeyError(key)
        return value

    def __getattr__(self, name: str) -> Any:
        hide_from_packages(self, name, sys._getframe().f_back)
        link = self._link_
        if link.epoch == current.epoch and name in link.cache:
            return bound(link.cache[name], self, name)
        return super().__getattr__(name)

    @property
    def __array_struct__(self) -> object:
        """Tells numpy that this is one object. It would take it for a sequence, and make an array of the keys."""
        if "numpy" not in sys.modules:
            raise AttributeError("__array_struct__")
        holder = sys.modules["numpy"].empty((), object)
        holder[()] = self
        return holder.__array_struct__

    def __setitem__(self, key: object, value: object) -> None:
        link = self._link_
        epoch, link.epoch = link.epoch, -1
        ask("put", self, key, value)
        if epoch == current.epoch and type(value) in (str, int, bool) and type(key) is str and key in link.cache:
            link.cache[key], link.epoch = value, epoch

    __setattr__ = __setitem__

    def __delitem__(self, key: object) -> None:
        self._link_.epoch = -1
        if not ask("remove", self, key):
            raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        link = self._link_
        return key in link.cache if link.epoch == current.epoch and type(key) is str else ask("has", self, key)

    def _keys_(self) -> list[Any]:
        link = self._link_
        return list(link.cache) if link.epoch == current.epoch else ask("keys", self)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys_())

    def __len__(self) -> int:
        link = self._link_
        return len(link.cache) if link.epoch == current.epoch else ask("size", self)

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    @recursive_repr("{...}")
    def __repr__(self) -> str:
        return f"{{{', '.join([f'{key!r}: {value!r}' for key, value in self._pairs_()])}}}"

    def copy(self) -> dict[Any, Any]:
        return dict(self._pairs_())

    def get(self, key: object, default: object = None) -> Any:
        return default if (value := self._look_(key)) is ABSENT else value

    def setdefault(self, key: object, default: object = None) -> Any:
        """Reads the value back, since the host has a copy of a default that is no list, dict or set."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[Any, Any]:
        if not (keys := self._keys_()):
            raise KeyError("popitem(): dictionary is empty")
        return keys[-1], self.pop(keys[-1])

    def clear(self) -> None:
        for key in self:
            del self[key]

    def keys(self) -> Iterable[Any]:
        keys = self._keys_()
        return keys if any(isinstance(key, HostCollection) for key in keys) else dict.fromkeys(keys).keys()

    def values(self) -> Iterable[Any]:
        return {at: value for at, (_, value) in enumerate(self._pairs_())}.values()

    items = _pairs_


@looks_like(
    set,
    reading="""__or__ __and__ __sub__ __xor__ __lt__ __le__ __gt__ __ge__ union intersection difference
        symmetric_difference issubset issuperset""",
    reflected="or and sub xor",
)
class HostSet(HostCollection, MutableSet[Any]):
    __slots__ = ()

    def __contains__(self, value: object) -> bool:
        return ask("has", self, value)

    def __iter__(self) -> Iterator[Any]:
        return iter(ask("keys", self))

    def __len__(self) -> int:
        return ask("size", self)

    @recursive_repr()
    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def add(self, value: object) -> None:
        ask("put", self, value)

    def discard(self, value: object) -> None:
        ask("remove", self, value)

    def update(self, *others: Iterable[Any]) -> None:
        for other in others:
            self |= other

    def difference_update(self, *others: Iterable[Any]) -> None:
        for other in others:
            self -= other

    def intersection_update(self, *others: Iterable[Any]) -> None:
        self -= self.difference(self.intersection(*others))

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        self ^= set(other)


def _read_dict(wire: list[Any]) -> HostDict:
    found = remote(HostDict, wire[1])
    if len(wire) > 2:
        fields = wire[2]
        for key in wire[3]:
            fields[key] = decode(fields[key])
        link = found._link_
        link.cache = fields
        link.epoch = current.epoch
    return found


DECODERS.update(dict=_read_dict, set=lambda wire: remote(HostSet, wire[1]))
