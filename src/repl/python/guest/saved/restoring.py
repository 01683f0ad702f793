"""Defines the variables of a `SavedGraph`. See `saved/graph.ts`."""

import io
import json
import pickle
from base64 import b64decode
from collections.abc import Callable
from typing import Any

from ..state import current
from .format import BUILDERS, UnsavedError, quietly
from .imports import find_member
from .randomness import set_random_states


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: str, members: list[Any]) -> None:
        pickles = b64decode(data)
        self._input, self._size = io.BytesIO(pickles), len(pickles)
        super().__init__(self._input)
        built: dict[int, object] = {}

        def once(key: int, build: Callable[..., object], *args: object) -> object:
            if key not in built:
                built[key] = build(*args)
            return built[key]

        self._members = members
        self._builders = {**BUILDERS, "member": members.__getitem__, "once": once}

    def load_all(self) -> Any:
        """Gives the value of the first pickle. Any others fill in its instances."""
        value = self.load()
        while self._input.tell() < self._size:
            self.load()
        return value

    def find_class(self, module: str, name: str) -> Any:
        return self._builders[name] if module.startswith("_jaz.") else find_member(module, name)

    def persistent_load(self, reference: tuple[int, int]) -> object:
        member, position = reference
        return self._members[member][position]


class _FailedError(Exception):
    """A node that is needed could not be rebuilt."""


def _reason(error: BaseException) -> str:
    return str(error) if type(error) is UnsavedError else f"it could not be rebuilt ({type(error).__name__}: {error})"


class _Reader:
    def __init__(self, nodes: list[Any], host_values: list[object]) -> None:
        self._nodes, self._host_values = nodes, host_values
        self._values: dict[int, object] = {}
        self.failed: dict[int, str] = {}
        self.random_states: tuple[Any, Any] = None, None

    def read(self, saved: Any) -> Any:
        if type(saved) is not list:
            return saved
        [index] = saved
        if index not in self._values and index not in self.failed:
            try:
                self._values[index] = self._rebuild(*self._nodes[index])
            except _FailedError:
                raise
            except (Exception, SystemExit) as error:
                self.failed[index] = _reason(error)
        if index in self.failed:
            raise _FailedError
        return self._values[index]

    def _rebuild(self, kind: str, saved_members: list[Any], *details: Any) -> object:
        members = [self.read(member) for member in saved_members]
        match kind:
            case "host":
                return self._host_values[details[0]]
            case "pickle":
                return _Unpickler(details[0], members).load_all()
            case "item":
                return members[0][details[0]]
            case "random":
                self.random_states = _Unpickler(details[0], members).load_all()
                return None
        raise UnsavedError(f"its type, {kind}, is unknown")


def _define(reader: _Reader, variables: list[list[Any]]) -> list[list[Any]]:
    """Returns those that failed."""
    reader.failed.clear()
    failed = []
    for variable in variables:
        try:
            current.realm.variables[variable[0]] = reader.read(variable[1])
        except _FailedError:
            failed.append(variable)
    return failed


def restore(text: str, host_values: list[object]) -> list[tuple[int, str]]:
    """Returns the nodes that could not be rebuilt, each with the reason."""
    graph = json.loads(text)
    reader, waiting = _Reader(graph["nodes"], host_values), graph["variables"]
    with quietly():
        # A `__hash__` or a `__setstate__` of the agent's may use a variable that comes later.
        while 0 < len(failed := _define(reader, waiting)) < len(waiting):
            waiting = failed
    set_random_states(*reader.random_states)
    return list(reader.failed.items())
