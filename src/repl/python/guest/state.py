"""The state of each invoke and job, and which of them is running. Invokes share an interpreter."""

from __future__ import annotations

import random
import sys
from collections import deque
from collections.abc import Callable
from contextvars import Context
from threading import RLock
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet, ref

from .replicas import Replicas

if TYPE_CHECKING:
    from asyncio import Future, Handle, Task, TimerHandle
    from io import IOBase

MAX_FRAMES = 5
MAX_LINE_CHARS = 160


class HostLink(ref):
    """A weak reference to a proxy, with its host object's id and the contents that were cached during `epoch`."""

    __slots__ = ("cache", "epoch", "id", "page", "size")


class Origin(NamedTuple):
    """The text that some functions were compiled from: a cell, or one restored function."""

    turn: int
    text: str
    #: The class whose private names the text uses, if it was cut out of one.
    class_name: str | None = None


class Realm:
    """All that belongs to one invoke."""

    def __init__(self) -> None:
        self.variables: dict[str, Any] = {}
        self.cells: dict[str, tuple[int, list[str]]] = {}
        #: By the `id` of each function's code, which is kept so that the id is not used again.
        self.origins: dict[int, tuple[CodeType, Origin]] = {}
        #: By the same ids, the sources that a save has cut out of those texts.
        self.sources: dict[int, tuple[object, ...]] = {}
        #: The modules that agent code has imported, each with the names that it took from them.
        self.imports: dict[str, set[str]] = {}
        #: For each variable that the host has set, whether a value is the one that it set.
        self.given: dict[str, Callable[[object], bool]] = {}
        self.invoke: Callable[..., Any] | None = None
        #: The host's function, which `invoke` wraps.
        self.host_invoke: Callable[..., Any] | None = None
        #: Whether the latest turn is replayed under version 1 of the language.
        self.is_language_v1 = False
        self.turn = 0
        self.final_error: BaseException | None = None
        self.jobs: dict[int, Job] = {}
        self.links: dict[int, HostLink] = {}
        self.dead_links: list[HostLink] = []
        self.exported: dict[int, object] = {}
        self.replicas = Replicas()
        self.files: WeakSet[IOBase] = WeakSet()
        self.context = Context()
        self.settings = current.default_settings
        self.random_state: object = None
        self.numpy_random: object = None

    def released(self) -> list[int]:
        """The host objects that Python has let go of since the last call."""
        ids, self.replicas.dropped = self.replicas.dropped, []
        while self.dead_links:
            link = self.dead_links.pop()
            link.cache = None
            if self.links.get(link.id) is link:
                del self.links[link.id]
                ids.append(link.id)
        return ids

    def note_origin(self, code: CodeType, origin: Origin) -> None:
        """Notes it for all the code that is nested in this."""
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                self.origins[id(inner)] = inner, origin
                self.note_origin(inner, origin)

    def trace(self, frames: list[tuple[FrameType, int]]) -> str | None:
        """The agent's own lines among frames that are listed innermost first."""
        found: dict[str, None] = {}
        for frame, number in frames:
            turn, lines = self.cells.get(frame.f_code.co_filename, (0, []))
            if frame.f_globals is self.variables and 0 < (number or 0) <= len(lines) and len(found) < MAX_FRAMES:
                found[self.locate(turn, number, lines[number - 1])] = None
        return "\n".join(found) or None

    def locate(self, turn: int, number: int, line: str) -> str:
        text = line.strip()
        shown = text if len(text) <= MAX_LINE_CHARS else f"{text[:MAX_LINE_CHARS]}…"
        return f"  at line {number}{'' if turn == self.turn else f' of turn {turn}'}: {shown}"


class Job:
    """One turn, or one call that the host makes of the agent's code, with its share of the event loop."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.ready: deque[Handle] = deque()
        self.timers: dict[int, TimerHandle] = {}
        self.waits: dict[int, Future[Any]] = {}
        self.tasks: dict[Task[Any], None] = {}
        self.unhandled: list[BaseException] = []
        self.outcome: tuple[str, object] | None = None
        self.scheduled = False
        self.ended = False
        self.stopped = False
        self.stopped_at: str | None = None


class Engine:
    """What differs between Pyodide and a process."""

    def ask_host(self, message: str) -> str:
        raise NotImplementedError

    def run(self, _operation: str, perform: Callable[[], list[Any]]) -> list[Any]:
        """Wraps each operation that the host asks for."""
        return perform()

    def source_of(self, _module: str) -> str | None:
        """Says whether a module is "standard", "installed" or "missing". None where no package can be installed."""
        return None

    def load(self, perform: Callable[[], ModuleType]) -> ModuleType:
        """Wraps an import that has a module to load."""
        return perform()

    def after_import(self) -> None:
        """Follows each import that agent code makes."""


class Current:
    realm: Realm
    job: Job
    #: Grows whenever host code may have run, which invalidates every cache.
    epoch = 0
    #: Whether a sleep has invalidated the caches since the last request, so that the host must drop its copies too.
    has_slept = False
    #: A signal came while output was being sent, so the code is stopped when that ends.
    stops_after_print = False
    engine: Engine
    #: Held by the one thread that may talk to the host.
    host_lock = RLock()
    default_settings: tuple[Any, Any, int]


current = Current()


def switch_realm(leaving: Realm | None, entering: Realm | None) -> None:
    """Keeps one invoke's `redirect_stdout`, recursion limit and `random.seed` from reaching another."""
    if leaving:
        leaving.settings = sys.stdout, sys.stderr, sys.getrecursionlimit()
        if leaving.random_state:
            leaving.random_state = random.getstate()
    sys.stdout, sys.stderr, limit = entering.settings if entering else current.default_settings
    sys.setrecursionlimit(max(limit, current.default_settings[2]))
    if entering and entering.random_state:
        random.setstate(entering.random_state)
