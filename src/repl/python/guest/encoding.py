"""Python values on their way to the host: data as a copy, with cycles kept, and the rest by reference."""

import dataclasses
import math
import sys
from base64 import b64encode
from collections import UserList, deque
from collections.abc import AsyncIterable, Iterable, Mapping, MappingView, Set
from datetime import UTC, date, datetime, time, timedelta
from enum import Enum
from inspect import isawaitable
from numbers import Real
from pathlib import PurePath
from types import FunctionType, SimpleNamespace
from typing import Any

from .channel import Remote, Wire, membrane, request
from .errors import HostError, describe_error, not_awaited
from .replicas import shadow_of
from .scalars import BigInt
from .state import current
from .tables import as_plain

MAX_SAFE_INTEGER = 2**53 - 1
MAX_DOC_CHARS = 4000


def ask(operation: str, *values: object) -> Any:
    """Sends a request to the host, and returns its answer or raises its error."""
    with current.host_lock:
        replicas = current.realm.replicas
        if operation != "forgetReplica":
            replicas.prune_if_due(membrane.prepare_to_prune)
        if operation == "call" and (replicas.by_number or replicas.refusal):
            membrane.sync()
        encoder = Encoder()
        wires = encoder.encode(values)
        if operation == "call" and encoder.replica_numbers:
            membrane.sync(encoder.replica_numbers)
        return request(operation, wires, encoder.nodes, encoder.sources)


def _is_from(value: object, module: str, name: str) -> bool:
    """Spares the import of a module that the agent has not used."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _fields_of(value: Any) -> dict[str, object] | None:
    """The fields of an instance that is nothing but data."""
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        # scipy's results list their private fields too.
        return {name: field for name, field in value._asdict().items() if name in value._fields or name[0] != "_"}
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return None
    members = (item for owner in type(value).__mro__ for item in vars(owner).items())
    if any(isinstance(member, FunctionType) and not name.startswith("_") for name, member in members):
        return None
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def export(value: object) -> int:
    current.realm.exported[id(value)] = value
    return id(value)


class Encoder:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        #: The object, the kind and the shadow of each node, and the replicas that the values mention.
        self.sources: list[tuple[object, str, object]] = []
        self.replica_numbers: list[int] = []
        self._replicas = current.realm.replicas.numbers
        self._positions: dict[int, int] = {}
        self._queue: list[tuple[object, Any]] = []
        self._originals: list[object] = []
        self._converting = False

    def encode(self, values: Iterable[object]) -> list[Wire]:
        wire = self._wire
        wires = [wire(value) for value in values]
        # A queue, since data can be nested deeper than the stack allows.
        for position, (_, members) in enumerate(self._queue):
            node = self.nodes[position]
            if node[0] in ("object", "error"):
                node[1] = [part for key, member in members.items() for part in (key, wire(member))]
            else:
                node[1] = [wire(member) for member in members]
        return wires

    def _node(self, value: object, kind: str, members: object, *details: Wire) -> Wire:
        position = self._positions[id(value)] = len(self.nodes)
        # What was converted from another type, such as a tuple or a DataFrame, can take no changes from the host.
        is_copy_only = not details and (self._converting or not isinstance(value, list | dict | set))
        self.nodes.append([kind, None, True] if is_copy_only else [kind, None, *details])
        self.sources.append((value, kind, None if is_copy_only or details else shadow_of(value)))
        self._queue.append((value, members))
        return ["node", position]

    def _wire(self, value: Any) -> Wire:
        kind = type(value)
        if kind is str or kind is bool or value is None:
            return value
        if kind is int:
            return value if -MAX_SAFE_INTEGER <= value <= MAX_SAFE_INTEGER else ["bigint", f"{value:x}"]
        if kind is float:
            return value if math.isfinite(value) else ["number", repr(value).replace("inf", "Infinity")]
        if issubclass(kind, Remote):
            return value._wire_() if hasattr(kind, "_wire_") else ["ref", value._link_.id]
        if id(value) in self._replicas:
            self.replica_numbers.append(self._replicas[id(value)])
            return ["ref", self._replicas[id(value)]]
        if id(value) in self._positions:
            return ["node", self._positions[id(value)]]
        if kind is list or kind is tuple:
            return self._node(value, "array", value)
        if kind is dict:
            return self._mapping(value)
        return self._uncommon(value)

    def _mapping(self, value: Mapping[Any, Any]) -> Wire:
        if all(isinstance(key, str) for key in value):
            return self._node(value, "object", value)
        return self._node(value, "map", [part for pair in value.items() for part in pair])

    def _uncommon(self, value: Any) -> Wire:
        if "numpy" in sys.modules and (plain := as_plain(value)) is not value:
            self._converting = True
            wire = self._wire(plain)
            self._converting = False
            if id(plain) in self._positions and type(plain) in (list, dict):
                # An object array may hold itself. The original is kept, so that its id is not used again.
                self._positions[id(value)] = self._positions[id(plain)]
                self._originals.append(value)
            return wire
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, HostError):
            return self._wire(value._host_)
        if isinstance(value, BaseException):
            message, fields = describe_error(value)
            name = type(value).__name__
            return self._node(value, "error", fields, name, name, message, export(value))
        if (fields := _fields_of(value)) is not None:
            return self._node(value, "object", fields)
        if isinstance(value, list | tuple | range | deque | MappingView | UserList):
            return self._node(value, "array", value)
        if isinstance(value, Set):
            return self._node(value, "set", value)
        return self._scalar(value)

    def _scalar(self, value: Any) -> Wire:
        if isinstance(value, BigInt):
            return ["bigint", f"{value:x}"]
        if isinstance(value, Enum):
            return self._wire(value.value)
        if isinstance(value, int):
            return self._wire(int(value))
        if isinstance(value, Real) or _is_from(value, "decimal", "Decimal"):
            return self._wire(float(value))
        if isinstance(value, str | PurePath | time) or _is_from(value, "uuid", "UUID"):
            return str(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return ["bytes", "Uint8Array", b64encode(bytes(value)).decode()]
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time(), UTC)
            return ["date", str(round(moment.timestamp() * 1000))]
        if isinstance(value, timedelta):
            return value / timedelta(milliseconds=1)
        return _by_reference(value)


def _by_reference(value: Any) -> Wire:
    if isawaitable(value):
        name = getattr(value, "__name__", type(value).__name__)
        raise TypeError(not_awaited(f"{name}(...)"))
    if callable(value):
        doc = value.__doc__ if isinstance(value.__doc__, str) else ""
        return ["own", export(value), "function", str(getattr(value, "__name__", "")), doc[:MAX_DOC_CHARS]]
    iterates = "sync" if isinstance(value, Iterable) else "async" if isinstance(value, AsyncIterable) else None
    return ["own", export(value), "instance", type(value).__name__, iterates]
