"""Host arrays as lists, read in pages that grow while access is sequential."""

import operator
from collections.abc import Callable, Iterable, Iterator, MutableSequence
from typing import Any, Self

from .channel import DECODERS, decode, remote, request
from .collection import HostCollection, looks_like
from .encoding import ask
from .state import HostLink, current

MAX_PAGE = 1024
MAX_CACHED = 200_000


@looks_like(
    list,
    reading="__add__ __mul__ __rmul__ __lt__ __le__ __gt__ __ge__ __reversed__ count",
    reflected="add",
)
class HostList(HostCollection, MutableSequence[Any]):
    __slots__ = ()

    def _read_(self, at: int) -> HostLink:
        link = self._link_
        if link.epoch != current.epoch or (at not in link.cache and at < link.size):
            follows = link.epoch == current.epoch and at - 1 in link.cache
            link.page = min(4 * link.page, MAX_PAGE) if follows else 1
            request("page", [["ref", link.id], at, link.page])
        return link

    def _index_(self, index: int, doing: str = "list") -> int:
        if not hasattr(type(index), "__index__"):
            raise TypeError(f"list indices must be integers or slices, not {index.__class__.__name__}")
        size = len(self)
        if not -size <= index < size:
            raise IndexError(f"{doing} index out of range")
        return operator.index(index) % size

    def _change_(self, operation: str, *values: object) -> None:
        try:
            ask(operation, self, *values)
        finally:
            self._link_.epoch = -1

    def __len__(self) -> int:
        link = self._link_
        return link.size if link.epoch == current.epoch else self._read_(0).size

    def __iter__(self) -> Iterator[Any]:
        link = self._link_
        at = 0
        while (link.epoch == current.epoch and at in link.cache) or at < self._read_(at).size:
            yield link.cache[at]
            at += 1

    def __getitem__(self, index: int | slice) -> Any:
        if type(index) is int and index >= 0 and index < (link := self._read_(index)).size:
            return link.cache[index]
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        at = self._index_(index)
        return self._read_(at).cache[at]

    def __setitem__(self, index: int | slice, value: Any) -> None:
        if not isinstance(index, slice):
            self._change_("splice", self._index_(index, "list assignment"), 1, (value,))
        elif (span := range(len(self))[index]).step == 1:
            self._change_("splice", span.start, len(span), tuple(value))
        else:
            for at, item in list(zip(span, value, strict=True)):
                self[at] = item

    def __delitem__(self, index: int | slice) -> None:
        gone = range(len(self))[index] if isinstance(index, slice) else range(at := self._index_(index), at + 1)
        if gone.step == 1:
            self._change_("splice", gone.start, len(gone), ())
        else:
            self._change_("arrange", [at for at in range(len(self)) if at not in gone])

    def __imul__(self, times: int) -> Self:
        self._change_("arrange", list(range(len(self))) * times)
        return self

    def insert(self, index: int, value: object) -> None:
        self._change_("splice", index, 0, (value,))

    def append(self, value: object) -> None:
        self.extend([value])

    def extend(self, values: Iterable[object]) -> None:
        self._change_("splice", None, 0, tuple(values))

    def clear(self) -> None:
        del self[:]

    def index(self, value: object, *bounds: int) -> int:
        return list(self).index(value, *bounds)

    # Moving items by position leaves each as the host has it, be it undefined or a Date.
    def reverse(self) -> None:
        self._change_("arrange", range(len(self))[::-1])

    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        keys = [key(item) for item in self] if key else list(self)
        self._change_("arrange", sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))


def _read_list(wire: list[Any]) -> HostList:
    found = remote(HostList, wire[1])
    if len(wire) > 2:
        link = found._link_
        items = [decode(item) if type(item) is list else item for item in wire[4]]
        if link.epoch != current.epoch:
            link.cache, link.epoch, link.page = {}, current.epoch, 1
        elif len(link.cache) > MAX_CACHED:
            link.cache = {}
        link.size = wire[2]
        link.cache.update(enumerate(items, wire[3]))
    return found


DECODERS["list"] = _read_list
