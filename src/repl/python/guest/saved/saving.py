"""Reports the variables as a `GuestGraph`. See `saved/graph.ts`."""

import pickle
import random
from base64 import b64encode
from typing import Any

from ..channel import serialise
from ..encoding import MAX_SAFE_INTEGER
from ..state import current
from .format import PROTOCOL, TOO_LARGE, quietly
from .host_values import is_host_object
from .parts import Part, divide
from .pickler import SaveContext
from .randomness import random_states

PYTHONS_OWN = ("__name__", "__builtins__", "__warningregistry__")
MAX_INLINE_CHARS = 1000


def _is_inline(value: Any) -> bool:
    """Whether JSON keeps it exactly. It would make an int of the float 1.0."""
    kind = type(value)
    if kind is str:
        return len(value) <= MAX_INLINE_CHARS and value.isascii()
    return value is None or kind is bool or (kind is int and abs(value) <= MAX_SAFE_INTEGER)


def _needed_parts(part: Part) -> list[Part]:
    queue, seen = [part], {part}
    for needed in queue:
        fresh = [member for member in needed.members if type(member) is Part and member not in seen]
        seen.update(fresh)
        queue += fresh
    return queue


def _size(parts: list[Part]) -> int:
    return sum(len(part.data) for part in parts)


class _Graph:
    def __init__(self, max_bytes: float) -> None:
        self.nodes: list[list[Any]] = []
        self.host_objects: list[object] = []
        self._indexes: dict[int, int] = {}
        self._bytes_left = max_bytes
        states = random_states()
        self._random = [self._add("random", [], b64encode(pickle.dumps(states, PROTOCOL)).decode())] if states else []

    def _add(self, *node: object) -> list[int]:
        self.nodes.append(list(node))
        return [len(self.nodes) - 1]

    def host(self, value: object) -> list[int]:
        if id(value) not in self._indexes:
            [self._indexes[id(value)]] = self._add("host", [], len(self.host_objects))
            self.host_objects.append(value)
        return [self._indexes[id(value)]]

    def item(self, value: object, needed: list[Part]) -> list[int]:
        """The value is in the first part. The host applies the exact limit; this keeps the message within bounds."""
        fresh = [part for part in needed if id(part) not in self._indexes]
        if reason := next((part.reason for part in fresh if part.reason), None):
            return self._add("lost", [], reason)
        if _size(fresh) > self._bytes_left:
            return self._add("lost", [], TOO_LARGE)
        self._bytes_left -= _size(fresh)
        for part in fresh:
            [self._indexes[id(part)]] = self._add("pickle", [], b64encode(part.data).decode())
        for part in fresh:
            members = [[self._indexes[id(held)]] if type(held) is Part else self.host(held) for held in part.members]
            self.nodes[self._indexes[id(part)]][1] = members
        return self._add("item", [[self._indexes[id(needed[0])]], *self._random], needed[0].position_of(value))


def _pickle_all(values: list[object], max_bytes: float) -> dict[int, Part]:
    context = SaveContext(max_bytes)
    try:
        with quietly():
            return divide(values, context)
    finally:
        # Pickling leaves this cache on a class, where the agent would see it.
        for cls in context.classes.values():
            if "__slotnames__" in vars(cls):
                type.__delattr__(cls, "__slotnames__")
        if current.realm.random_state:
            random.setstate(current.realm.random_state)


def save(by_value: list[str], max_chars: float) -> tuple[str, list[object]]:
    """Returns the graph as JSON, and the host objects that it points at."""
    realm = current.realm
    named = {name: value for name, value in realm.variables.items() if type(name) is str and name not in PYTHONS_OWN}
    replaced = [name for name, is_given in realm.given.items() if name in named and not is_given(named[name])]
    own = {name: value for name, value in named.items() if name not in realm.given or name in (*replaced, *by_value)}
    # Base64 takes four characters for three bytes.
    max_bytes = max_chars * 3 / 4
    graph = _Graph(max_bytes)
    saved = {name: value for name, value in own.items() if _is_inline(value)}
    saved.update({name: graph.host(value) for name, value in own.items() if is_host_object(value)})
    pickled = [name for name in own if name not in saved]
    parts = _pickle_all([own[name] for name in pickled], max_bytes)
    needed = {name: _needed_parts(parts[id(own[name])]) for name in pickled}
    # Small variables go first, so that a large one cannot take their room.
    for name in sorted(pickled, key=lambda name: _size(needed[name])):
        saved[name] = graph.item(own[name], needed[name])
    variables = [[name, saved[name]] for name in own]
    return serialise({"variables": variables, "nodes": graph.nodes, "replaced": replaced}), graph.host_objects
