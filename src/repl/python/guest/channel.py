"""Requests to the host, and the base class of the proxies for host values."""

import json
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from .state import HostLink, current
from .stopping import stop

Wire = str | int | float | bool | list[Any] | None

#: What the host answers for a key or an attribute that is not there.
ABSENT: Any = object()
#: The decoder for each tag of a wire that is a list.
DECODERS: dict[str, Callable[[list[Any]], Any]] = {"absent": lambda _: ABSENT}

#: Filled in by `sync.py`. Importing its functions would be circular, since they make requests themselves.
membrane = SimpleNamespace()

parse = json.JSONDecoder().raw_decode
serialise = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


class Remote:
    """A host value. Its one attribute has a name that no property is likely to have."""

    __slots__ = ("__weakref__", "_link_")
    _link_: HostLink


_set_link = Remote._link_.__set__
Kind = TypeVar("Kind", bound=Remote)


def remote(kind: type[Kind], number: int) -> Kind:
    """Returns the one proxy for a host value, creating it if there is none."""
    realm = current.realm
    link = realm.links.get(number)
    found = link and link()
    if found is None:
        found = object.__new__(kind)
        link = realm.links[number] = HostLink(found, realm.dead_links.append)
        link.id = number
        link.epoch = -1
        _set_link(found, link)
    return found


def decode(wire: Wire) -> Any:
    return DECODERS[wire[0]](wire) if type(wire) is list else wire


def request(
    operation: str,
    wires: list[Wire],
    nodes: Sequence[Wire] = (),
    sent: Sequence[Any] = (),
    on_accepted: Callable[[], None] | None = None,
) -> Any:
    """`sent` is what the nodes were made from. `on_accepted` runs before the reply is read, unless it is an error."""
    with current.host_lock:
        for has_synced in (False, True):
            message = serialise([operation, [nodes, wires], current.realm.released(), current.has_slept, has_synced])
            current.has_slept = False
            status, wire, host_code_ran, *updates = parse(current.engine.ask_host(message))[0]
            if status != "syncFirst":
                break
            membrane.sync()
        current.epoch += host_code_ran
        if status == "stop":
            stop()
        if on_accepted and status == "ok":
            on_accepted()
        if updates:
            membrane.apply_updates(updates[0], sent)
        if status == "ok":
            return decode(wire)
        raise decode(wire)
