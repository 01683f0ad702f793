"""The host's only entry point. Each message names a realm, a job, an operation and its arguments."""

import builtins
import sys
from collections.abc import Awaitable, Callable
from contextvars import Context
from functools import cache
from importlib import import_module
from inspect import isawaitable
from types import ModuleType
from typing import Any
from weakref import ref

from . import dicts, exports, lists, loop  # noqa: F401 (dicts and lists add their readers)
from .access import checked_import, flush_files, open_on_host
from .cells import Helpers, check, run_cell
from .channel import Remote, decode, parse, serialise
from .encoding import Encoder
from .errors import trace_of
from .invoking import with_keywords
from .state import Job, Realm, current, switch_realm
from .steps import allow, steps_left
from .stopping import Stop, watch_lines
from .summary import summarise
from .sync import apply_updates, recover, sync, sync_fully, sync_quietly

#: The operations that run agent code on behalf of a job.
RUNS_CODE = ("exec", "runSlice", "callExport")

realms: dict[int, Realm] = {}


def _new_realm() -> Realm:
    realm = Realm()
    own = {**vars(builtins), "__import__": checked_import, "open": open_on_host, "__jaz__": Helpers}
    realm.variables.update(__name__="__main__", __builtins__=own)
    return realm


def _recogniser(value: object) -> Callable[[object], bool]:
    """Holds nothing large, so that `del` still frees an input."""
    if isinstance(value, Remote):
        held = ref(value)
        return lambda other: other is not None and other is held()
    if type(value) in (str, bytes):
        kind, size, digest = type(value), len(value), hash(value)
        return lambda other: type(other) is kind and len(other) == size and hash(other) == digest
    return lambda other: other is value


def _assign(name: str, value: Any) -> None:
    realm = current.realm
    if name == "invoke":
        realm.host_invoke = value
        value = realm.invoke = with_keywords(value)
    realm.variables[name] = value
    realm.given[name] = _recogniser(value)


def _drop(name: str) -> None:
    current.realm.variables.pop(name, None)
    current.realm.given.pop(name, None)
    if name == "invoke":
        current.realm.invoke = current.realm.host_invoke = None


@cache
def _saved() -> ModuleType:
    """Most invokes never save, so this loads on first use. As for the rest of the package, no bytecode is cached."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return import_module(".saved", __package__)
    finally:
        sys.dont_write_bytecode = before


def _release(number: int) -> None:
    current.realm.exported.pop(number, None)


def _start(work: Callable[[], Awaitable[tuple[str, object]]], context: Context) -> None:
    job, realm = current.job, current.realm

    async def main() -> None:
        try:
            job.outcome = await work()
        except (Stop, GeneratorExit):
            raise
        except BaseException as error:
            job.outcome = "throw" if error is realm.final_error else "error", error

    job.scheduled = True
    loop.loop.create_task(main(), context=context)


def _exec(source: str, turn: int, counted: bool, is_language_v1: bool) -> list[Any]:
    realm = current.realm
    realm.is_language_v1 = is_language_v1
    # Context variables, such as the precision of `decimal`, last between turns as others do.
    realm.context = realm.context.copy()
    allow(0)
    _start(lambda: run_cell(realm, source, turn, counted=counted), realm.context)
    return _run_slice([])


def _run_slice(events: list[list[Any]]) -> list[Any]:
    job = current.job
    job.scheduled = True
    for item in events:
        loop.deliver(job, *item)
    loop.run_slice(job)
    (kind, value), job.outcome = job.outcome or (None, None), None
    return [job.scheduled, kind, value, trace_of(value) if kind in ("error", "throw") else None]


def _call_export(operation: str, *values: Any) -> list[Any]:
    """Returns the result in a list, or an empty list if the job goes on to await it."""
    if operation == "syncFully":
        return [sync_fully()]
    context = current.realm.context.copy()
    context.run(loop.JOB.set, current.job)
    result = context.run(exports.OPERATIONS[operation], *values)
    if not isawaitable(result):
        return [result]

    async def awaited() -> tuple[str, object]:
        return "return", await result

    _start(awaited, context)
    return []


def _end(cut_short: bool) -> list[Any]:
    unhandled = loop.end(current.job, cut_short=cut_short)
    current.realm.jobs.pop(current.job.number, None)
    return [[error, trace_of(error)] for error in unhandled]


def _close(number: int) -> None:
    realm = realms.pop(number)
    # Garbage of this realm may be finalised in another's turn, where it must not print.
    realm.variables.get("__builtins__", {}).clear()
    realm.variables.clear()
    for link in realm.links.values():
        link.cache = None
    vars(realm).update(vars(Realm()))


OPERATIONS: dict[str, Callable[..., Any]] = {
    "check": check,
    "summarise": summarise,
    "assign": _assign,
    "drop": _drop,
    "release": _release,
    "exec": _exec,
    "runSlice": _run_slice,
    "stepsLeft": steps_left,
    "callExport": _call_export,
    "save": lambda *values: _saved().save(*values),
    "restore": lambda *values: _saved().restore(*values),
    "end": _end,
    "close": _close,
}


def _answer(operation: str, wires: list[Any], updates: list[Any]) -> list[Any]:
    encoder = Encoder()
    try:
        if updates:
            apply_updates(updates[0], ())
        if operation in RUNS_CODE:
            recover()
        result = OPERATIONS[operation](*map(decode, wires))
        goes_on = operation in RUNS_CODE and not current.job.stopped
        if goes_on and current.realm.files:
            flush_files()
        if goes_on:
            # Host code runs next. Only a call of the host's has a caller that a refusal could go to.
            sync() if operation == "callExport" else sync_quietly()
        encoded = encoder.encode([result])
        if goes_on and encoder.replica_numbers:
            sync(encoder.replica_numbers)
        return ["ok", [encoder.nodes, encoded]]
    except Stop:
        raise
    except BaseException as error:
        encoder = Encoder()
        return ["error", [encoder.nodes, encoder.encode([error, trace_of(error)])]]


def enter(message: str) -> str:
    realm_number, job_number, operation, wires, *updates = parse(message)[0]
    outer = vars(current).get("realm"), vars(current).get("job")
    if realm_number not in realms:
        realms[realm_number] = _new_realm()
    realm = current.realm = realms[realm_number]
    job = current.job = realm.jobs.get(job_number) or Job(job_number)
    current.epoch += 1
    switch_realm(outer[0], realm)
    try:
        try:
            answer = current.engine.run(operation, lambda: _answer(operation, wires, updates))
        except Stop:
            answer = None
        if answer is None or (job.stopped and not job.ended):
            answer = ["stop", [[], [job.stopped_at]]]
        return serialise([*answer, realm.released(), job_number in realm.jobs])
    finally:
        # The host sends no "end" for a job that left nothing in the event loop.
        job.ended = job_number not in realm.jobs
        watch_lines(on=False)
        switch_realm(realm, outer[0])
        current.realm, current.job = outer
