"""The agent's lists, dicts and sets that it has stored in a host object. See `membrane/replicas.ts`."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from operator import is_
from typing import Any, NamedTuple

#: As in `channel/scan-schedule.ts`.
CREDIT_RESERVE, CREDIT_PER_CALL, RECENT_COUNT, RECENT_MAX_COST = 16_000_000, 500, 8, 200
MIN_ADDED_PER_PRUNE, MAX_SPENT_PER_PRUNE = 1024, 500_000
MISSING = object()

Data = list[Any] | dict[Any, Any] | set[Any]


class Patch(NamedTuple):
    removed: list[Any]
    #: Keys and values in turn.
    entries: list[Any]
    length: int | None


def shadow_of(data: Data) -> Data:
    return list(data) if isinstance(data, list) else dict(data) if isinstance(data, dict) else set(data)


def _cost(shadow: Data) -> int:
    return 32 + len(shadow) if type(shadow) is list else 32 + 4 * len(shadow)


def _same(before: Iterable[Any], now: Iterable[Any]) -> bool:
    return all(map(is_, before, now))


def diff(shadow: Any, data: Any) -> Patch | None:
    if type(shadow) is set:
        added = [part for member in data - shadow for part in (member, True)]
        return None if shadow == data else Patch(list(shadow - data), added, None)
    if type(shadow) is list:
        start = len(shadow) if _same(shadow, data) else 0
        if start == len(shadow) == len(data):
            return None
        changed = [at for at in range(start, len(data)) if at >= len(shadow) or data[at] is not shadow[at]]
        return Patch([], [part for at in changed for part in (at, data[at])], len(data))
    if len(shadow) == len(data) and _same(shadow, data) and _same(shadow.values(), data.values()):
        return None
    # The keys that are still in their old order stay, and all others are added at the end.
    patch, old_keys = Patch([], [], None), iter(shadow)
    for key, value in data.items():
        while (old := next(old_keys, MISSING)) is not MISSING and old != key:
            patch.removed.append(old)
        if old is MISSING or value is not shadow[key]:
            patch.entries.extend((key, value))
    patch.removed.extend(old_keys)
    return patch if patch.removed or patch.entries else None


def _own_key(data: Data, key: Any) -> Any:
    """A record's keys are strings, and a tuple is an array, on the host."""
    if type(key) is str and key.isdecimal() and key not in data and int(key) in data:
        return int(key)
    return tuple(key) if isinstance(key, list) else key


def apply_patch(data: Any, patch: Patch) -> None:
    pairs = zip(patch.entries[::2], patch.entries[1::2], strict=True)
    if isinstance(data, list):
        length = patch.length or 0
        data[length:] = [None] * (length - len(data))
        for at, value in [*((at, None) for at in patch.removed), *pairs]:
            data[at] = value
    elif isinstance(data, set):
        data.difference_update([_own_key(data, key) for key in patch.removed])
        data.update([_own_key(data, key) for key, _ in pairs])
    else:
        for key in patch.removed:
            data.pop(_own_key(data, key), None)
        for key, value in pairs:
            data[_own_key(data, key)] = value


def _splice(before: list[Any], after: list[Any]) -> tuple[int, int, list[Any]]:
    """The smallest range of `before`, and the items in its place, that give `after`."""
    shorter, start, kept = min(len(before), len(after)), 0, 0
    while start < shorter and before[start] is after[start]:
        start += 1
    while start + kept < shorter and before[-1 - kept] is after[-1 - kept]:
        kept += 1
    return start, len(before) - kept, after[start : len(after) - kept]


def _overlap(own: Patch, theirs: Patch) -> bool:
    def changes(patch: Patch) -> dict[Any, Any]:
        pairs = [*((key, MISSING) for key in patch.removed), *zip(patch.entries[::2], patch.entries[1::2], strict=True)]
        return {_own_key({}, key): value for key, value in pairs}

    mine = changes(own)
    return any(
        key in mine
        and (type(value) in (int, float) or not (value is mine[key] or (type(value) is str and value == mine[key])))
        for key, value in changes(theirs).items()
    )


def merge(data: Any, base: Any, patch: Patch) -> bool:
    """Applies a patch that was made against `base`, as `channel/merge.ts` does. Returns False after a conflict."""
    own = diff(base, data)
    if not own or (
        own.length == patch.length == (len(base) if type(base) is list else None) and not _overlap(own, patch)
    ):
        apply_patch(data, patch)
        return True
    if type(base) is not list:
        return False
    theirs = list(base)
    apply_patch(theirs, patch)
    first, second = _splice(base, data), _splice(base, theirs)
    if first[1] > second[0]:
        first, second = second, first
    if first[1] <= second[0]:
        data[:] = [*base[: first[0]], *first[2], *base[first[1] : second[0]], *second[2], *base[second[1] :]]
    elif sorted(map(id, base)) == sorted(map(id, data)) == sorted(map(id, theirs)):
        data[:] = theirs
    else:
        return False
    return True


class Replica:
    __slots__ = ("data", "is_record", "shadow")

    def __init__(self, data: Data, shadow: Data, *, is_record: bool) -> None:
        self.data, self.shadow, self.is_record = data, shadow, is_record


class Replicas:
    """The replicas of one realm, and which of them are compared when."""

    def __init__(self) -> None:
        self.by_number: dict[int, Replica] = {}
        #: The number as which an object crosses, by the object's `id`.
        self.numbers: dict[int, int] = {}
        #: The nodes of the calls that still run, by the host's number for the call.
        self.pending_calls: dict[int, Sequence[Any]] = {}
        #: What the tags "argument" and "element" refer to in the patch that is being read.
        self.arguments: Sequence[Any] = ()
        self.elements: Any = ()
        self.dropped: list[int] = []
        self.refusal: BaseException | None = None
        self.version = 0
        self.has_missed_updates = False
        self._recent: deque[int] = deque(maxlen=RECENT_COUNT)
        self._credit, self._cost, self._spent = CREDIT_RESERVE, 0, 0
        self._has_skipped = self._found_late = False
        self._prune_at = MIN_ADDED_PER_PRUNE

    def add(self, number: int, replica: Replica) -> None:
        self.by_number[number] = replica
        self.numbers.setdefault(id(replica.data), number)
        self._cost += _cost(replica.shadow)
        self._recent.append(number)

    def _changes(self, numbers: Iterable[int]) -> dict[int, Patch]:
        found = ((number, self.by_number.get(number)) for number in numbers)
        return {number: patch for number, one in found if one and (patch := diff(one.shadow, one.data))}

    def changes_from(self, numbers: Iterable[int]) -> dict[int, Patch]:
        """Compares these replicas and all that are inside them, whatever the credit."""
        queue = list(numbers)
        seen = set(queue)
        for number in queue:
            shadow = self.by_number[number].shadow if number in self.by_number else []
            self._spent += _cost(shadow)
            inner = {self.numbers.get(id(member)) for member in (shadow.values() if type(shadow) is dict else shadow)}
            queue.extend(inner - seen - {None})
            seen |= inner
        return self._changes(queue)

    def changes(self, *, force: bool) -> dict[int, Patch]:
        self._credit = min(self._credit + CREDIT_PER_CALL, CREDIT_RESERVE)
        is_due = force or self._cost <= self._credit
        small = [n for n in self._recent if n in self.by_number and _cost(self.by_number[n].shadow) <= RECENT_MAX_COST]
        found = self._changes(self.by_number if is_due else small)
        if is_due:
            self._found_late |= self._has_skipped and any(number not in small for number in found)
            self._cost = sum(_cost(replica.shadow) for replica in self.by_number.values())
            self._credit -= 0 if force else self._cost
            self._spent += self._cost
        self._has_skipped = not is_due
        return found

    def end_turn(self) -> bool:
        found_late, self._found_late, self._credit = self._found_late, False, CREDIT_RESERVE
        return found_late

    def drop(self, number: int) -> Data:
        data = self.by_number.pop(number).data
        self.numbers.pop(id(data), None)
        self.dropped.append(number)
        return data

    def prune_if_due(self, prepare: Callable[[], None]) -> None:
        """Drops the replicas that agent code no longer holds. A list cannot be held weakly, so they are counted."""
        if len(self.by_number) < self._prune_at and self._spent < MAX_SPENT_PER_PRUNE + 4 * self._cost:
            return
        spent, self._spent, self._prune_at = self._spent, 0, sys.maxsize
        try:
            prepare()
            unheld, before = Replica([], [], is_record=False), max(self._cost, 1)
            for number in list(self.by_number):
                if sys.getrefcount(self.by_number[number].data) <= sys.getrefcount(unheld.data):
                    self.drop(number)
            self._cost = sum(_cost(replica.shadow) for replica in self.by_number.values())
            # What was spent on those will not recur.
            self._credit += spent * (before - self._cost) // before
        finally:
            self._spent, self._prune_at = 0, 2 * len(self.by_number) + MIN_ADDED_PER_PRUNE
