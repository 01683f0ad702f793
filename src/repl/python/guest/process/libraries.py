"""Fits pandas to live values, and numpy's random numbers to replays, once agent code has imported them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from importlib import import_module
from typing import Any

from ..channel import DECODERS, decode, request
from ..collection import HostCollection
from ..dicts import HostDict
from ..encoding import ask
from ..lists import HostList
from ..row_numbers import track_row_numbers
from ..state import current

LIVE = frozenset((HostList, HostDict))
#: How far to look for live values inside the agent's own lists and dicts.
MAX_DEPTH = 3

DECODERS["json"] = lambda wire: wire[1]


def _copy_list(live: HostList) -> list[Any]:
    """Reads a list as plain data, which takes a fraction of the time that a proxy for each row would."""
    items: list[Any] = []
    while True:
        length, page, patches = request("copyPage", [["ref", live._link_.id], len(items)])
        for *path, last, wire in patches:
            holder = page
            for key in path:
                holder = holder[key]
            holder[last] = decode(wire)
        items += page
        if len(items) >= length:
            return items


def _copied(value: Any, depth: int = MAX_DEPTH) -> Any:
    kind = type(value)
    if kind is HostList:
        return _copy_list(value)
    if isinstance(value, HostCollection):
        value = value.copy()
        kind = type(value)
    if depth == 0 or kind not in (list, dict) or LIVE.isdisjoint(map(type, value.values() if kind is dict else value)):
        return value
    if kind is dict:
        return {key: _copied(member, depth - 1) for key, member in value.items()}
    # The agent picked these out of a live list, so their contents are likely to be cached.
    return [item.copy() if type(item) is HostList else _copied(item, depth - 1) for item in value]


def _taking_copies(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def with_copies(*args: Any, **options: Any) -> Any:
        return function(*map(_copied, args), **{name: _copied(value) for name, value in options.items()})

    return with_copies


def _public_attributes(value: object) -> dict[str, object]:
    """What pandas writes for an object that it does not know, if it is given no handler."""
    found = {}
    for name in dir(value):
        with suppress(Exception):
            if not name.startswith("_") and not callable(member := getattr(value, name)):
                found[name] = member
    return found


def _writing_live_values(dumps: Callable[..., str]) -> Callable[..., str]:
    """A live value can get into a cell in many ways, and the JSON writer, which is in C, would write `{}` for it."""

    @wraps(dumps)
    def with_handler(*args: Any, default_handler: Callable[[Any], Any] | None = None, **options: Any) -> str:
        def handle(value: Any) -> Any:
            if isinstance(value, HostCollection):
                return value.copy()
            return (default_handler or _public_attributes)(value)

        return dumps(*args, default_handler=handle, **options)

    return with_handler


def _adapt_pandas(pandas: Any) -> None:
    """Its constructors copy their data anyway, and parts of them that are written in C take only real lists."""
    for kind in (pandas.DataFrame, pandas.Series):
        kind.__init__ = _taking_copies(kind.__init__)
    for name in ("from_records", "from_dict"):
        setattr(pandas.DataFrame, name, classmethod(_taking_copies(getattr(pandas.DataFrame, name).__func__)))
    pandas.json_normalize = _taking_copies(pandas.json_normalize)
    for module in (pandas.io.json, import_module("pandas.io.json._json")):
        # The writer is called `dumps` before pandas 2.1.
        for name in {"ujson_dumps", "dumps"} & vars(module).keys():
            setattr(module, name, _writing_live_values(getattr(module, name)))
    track_row_numbers(pandas)


def _random_bits(count: int) -> int:
    return int.from_bytes(ask("seed")) % 2**count


def _adapt_numpy(_numpy: Any) -> None:
    # Every generator that is given no seed draws one from here. The host's is the recorded one in a replay.
    import_module("numpy.random.bit_generator").randbits = _random_bits


_unadapted = {"numpy": _adapt_numpy, "pandas": _adapt_pandas}


def adapt_libraries() -> None:
    for name in [name for name in _unadapted if name in sys.modules]:
        _unadapted[name](sys.modules[name])
        _unadapted.pop(name, None)


def seed_numpy() -> None:
    """Gives the invoke its own state for `numpy.random`, which `DataFrame.sample` and scipy use too."""
    random = sys.modules.get("numpy.random")
    if current.realm.numpy_random is None and "numpy" not in _unadapted and hasattr(random, "set_bit_generator"):
        current.realm.numpy_random = random.MT19937()
        use_numpy_random(current.realm.numpy_random)


def use_numpy_random(generator: object) -> object:
    """Returns the bit generator that was in use, or None if there is nothing to switch."""
    if generator is None:
        return None
    random = sys.modules["numpy.random"]
    if (before := random.get_bit_generator()) is not generator:
        random.set_bit_generator(generator)
    return before
