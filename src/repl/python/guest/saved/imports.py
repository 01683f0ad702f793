"""Modules and their members, which are saved by name."""

import sys
from functools import reduce
from types import ModuleType
from typing import Any

from ..access import check_import, load_module, open_on_host
from ..state import current
from .format import Reduction, UnsavedError, builder

#: The runtime replaces these, in each engine with a function of its own.
PATCHED = {"time": ("sleep",), "asyncio": ("run", "as_completed"), "io": ("open",)}
PUBLIC_NAMES = {"posixpath": "os.path"}
MISSING = object()


def _import(name: str, members: tuple[str, ...]) -> None:
    """As the agent's own import, except that it draws no seed."""
    check_import(name, members)
    load_module(name, fromlist=members)
    current.realm.imports.setdefault(name, set()).update(members)


@builder
def import_module(name: str, submodules: list[str]) -> ModuleType:
    # `import urllib.parse` binds `urllib`, which the policy does not allow by itself.
    for imported in submodules or [name]:
        _import(imported, ())
    return sys.modules[name]


@builder
def import_member(module: str, name: str) -> object:
    _import(module, (name,))
    return getattr(sys.modules[module], name)


@builder
def find_member(module: str, path: str) -> object:
    """For what a library refers to, which the import policy does not cover."""
    load_module(module)
    return reduce(getattr, path.split("."), sys.modules[module])


@builder
def given_open() -> object:
    return open_on_host


def reduce_module(module: ModuleType) -> Reduction:
    name = PUBLIC_NAMES.get(module.__name__, module.__name__)
    if sys.modules.get(name) is not module or name.partition(".")[0] in ("__main__", "_jaz"):
        raise UnsavedError(f"it holds the module {name}, which cannot be imported")
    return import_module, (name, sorted(other for other in current.realm.imports if other.startswith(f"{name}.")))


def _look_up(module: str, path: str) -> object:
    """Runs no `__getattr__` of a module, which might import more or warn."""
    first, *rest = path.split(".")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(first, MISSING)
    return reduce(lambda holder, name: getattr(holder, name, MISSING), rest, found)


def imported_members() -> dict[int, Reduction]:
    """By `id`, what the agent has imported by name. That name holds in every Python, where the private one may not."""
    found: dict[int, Reduction] = {}
    for modules, build in ((PATCHED, find_member), (current.realm.imports, import_member)):
        for module, names in modules.items():
            for name in sorted(names):
                if (value := _look_up(module, name)) is not MISSING and not isinstance(value, ModuleType):
                    found[id(value)] = build, (module, name)
    return {**found, id(open_on_host): (given_open, ())}


def name_of(value: Any, path: str | None = None) -> tuple[str, str] | None:
    """The module and the path under which a library has this very object, if it does."""
    module = getattr(value, "__module__", None) or type(getattr(value, "__self__", value)).__module__
    package = str(module).partition(".")[0]
    if package in ("__main__", "_jaz"):
        return None
    paths = [path] if path else [getattr(value, name, None) for name in ("__qualname__", "__name__")]
    # The package comes first, since its inner modules change between versions.
    places = ((place, name) for place in (package, module, "types") for name in paths if type(name) is str)
    return next((place for place in places if _look_up(*place) is value), None)
