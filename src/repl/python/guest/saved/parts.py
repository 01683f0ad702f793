"""Divides the objects of all variables into pickles, so that shared objects stay shared.

A part holds the objects that exactly the same variables lead to. So a variable needs no part with anything in it that
is not its own, and is never lost for another's sake. A cycle lies within one part, and a part refers only to parts
that more variables lead to.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from .format import TOO_DEEP, UnsavedError
from .pickler import Pickler, SaveContext

#: Copying these changes nothing that matters, and variables share many by chance.
COPIED = (str, bytes, tuple)


@dataclass(eq=False)
class Part:
    #: The objects that variables and other parts refer to. The pickle is a list of them.
    items: list[object] = field(default_factory=list)
    positions: dict[int, int] = field(default_factory=dict)
    #: Host objects and other parts.
    members: list[object] = field(default_factory=list)
    data: bytes = b""
    #: Why it could not be pickled.
    reason: str | None = None

    def position_of(self, item: object) -> int:
        if id(item) not in self.positions:
            self.positions[id(item)] = len(self.items)
            self.items.append(item)
        return self.positions[id(item)]


class _Alone(NamedTuple):
    """A value that was pickled by itself, and by `id` every object that this met."""

    part: Part
    memo: dict[int, tuple[int, object]]


def _fill(part: Part, new_pickler: Callable[[], Pickler], *, flat: bool = False) -> Pickler:
    pickler = new_pickler()
    try:
        part.data, part.members = pickler.pickled(part.items, flat=flat), pickler.members
    except UnsavedError as error:
        if str(error) == TOO_DEEP and not flat:
            return _fill(part, new_pickler, flat=True)
        part.reason = str(error)
    return pickler


def _pickle_alone(value: object, context: SaveContext) -> _Alone:
    part = Part()
    part.position_of(value)
    pickler = _fill(part, partial(Pickler, context))
    return _Alone(part, {} if part.reason else pickler.memo.copy())


class _PartPickler(Pickler):
    """Refers to the objects of other parts by a persistent id: the member, and the position in it."""

    def __init__(self, context: SaveContext, holders: int, holders_of: dict[int, int], parts: dict[int, Part]) -> None:
        super().__init__(context)
        self._holders, self._holders_of, self._parts = holders, holders_of, parts
        self._positions: dict[int, int] = {}

    def persistent_id(self, value: object) -> tuple[int, int] | None:
        holders = self._holders_of.get(id(value))
        if holders is None or holders == self._holders or holders & self._holders != self._holders:
            return None
        part = self._parts[holders]
        if holders not in self._positions:
            self._positions[holders] = len(self.members)
            self.members.append(part)
        return self._positions[holders], part.position_of(value)


def _shared_objects(alone: dict[int, _Alone], context: SaveContext) -> set[int]:
    seen, shared = set(), set()
    for _, memo in alone.values():
        shared.update(key for key in seen & memo.keys() if type(memo[key][1]) not in COPIED or key in alone)
        seen.update(memo)
    return shared - context.references


def divide(values: list[object], context: SaveContext) -> dict[int, Part]:
    """Gives the part that has each value among its items, by the value's `id`."""
    alone = {key: _pickle_alone(value, context) for key, value in {id(value): value for value in values}.items()}
    found = {key: part for key, (part, _) in alone.items()}
    shared = _shared_objects(alone, context)
    # Each value has a bit, and the holders of an object are the bits of the values that lead to it.
    holders_of: dict[int, int] = {}
    sharing = [key for key, (_, memo) in alone.items() if not shared.isdisjoint(memo)]
    for bit, key in enumerate(sharing):
        for held in {key} | (shared & alone[key].memo.keys()):
            holders_of[held] = holders_of.get(held, 0) | 1 << bit
    parts: dict[int, Part] = defaultdict(Part)
    for key in sharing:
        found[key] = parts[holders_of[key]]
        found[key].position_of(alone[key].part.items[0])
    # In this order, all that refers to a part has been pickled before it, so its items are known.
    for holders in sorted(set(holders_of.values()), key=int.bit_count):
        if holders in parts:
            _fill(parts[holders], partial(_PartPickler, context, holders, holders_of, parts))
    return found
