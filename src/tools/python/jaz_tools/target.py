"""Finds what a target such as `envs/shop.py:Shop` or `package.module` names."""

import functools
import importlib
import importlib.util
import inspect
import os
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


def import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    sys.path.insert(0, str(path.parent))
    # A file called random.py or json.py must not replace the module of that name.
    name = f"{path.stem}_" if path.stem in {*sys.modules, *sys.stdlib_module_names} else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def import_place(place: str) -> ModuleType:
    if not place.endswith(".py"):
        if re.search(r"^$|^\.|[/\\:]", place):
            raise ValueError("a target is a file that ends in .py, or a module's name, and then an optional :name")
        return importlib.import_module(place)
    try:
        return import_file(Path(place).absolute())
    except ImportError as error:
        if "relative import" in str(error):
            error.add_note("Name a file of a package as a module, as in package.module.")
        raise


def load_target(target: str, args: list[Any] | None = None, kwargs: dict[str, Any] | None = None) -> Any:
    """A module, an object in it, or what a class or function in it returns for the arguments."""
    place, name = re.fullmatch(r"(.*?)(?::([\w.]+))?", target, re.DOTALL).groups()
    sys.path.insert(0, os.getcwd())
    module = import_place(place)
    found = functools.reduce(getattr, name.split("."), module) if name else module
    if inspect.isclass(found) or inspect.isroutine(found):
        try:
            return found(*args or [], **kwargs or {})
        except TypeError as error:
            # With no deeper frame, it is the call itself that failed.
            if error.__traceback__.tb_next is None:
                error.add_note(f"{name} is called with the options args and kwargs, and its result holds the tools.")
            raise
    if args or kwargs:
        raise TypeError("args and kwargs are for a class or a function, as in shop.py:Shop")
    return found
