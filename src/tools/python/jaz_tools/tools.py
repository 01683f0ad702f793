"""Makes tools of a module's functions, an object's methods, or a list or dict of functions."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from .hints import hints_of, object_schema, schema_of
from .values import argument_from_json

VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
DEFINITION_KEYS = {"run", "description", "input", "output"}


@dataclasses.dataclass(frozen=True)
class Tool:
    description: str
    input: dict[str, Any]
    output: dict[str, Any]
    call: Callable[[dict[str, Any]], Any]


def function_tool(function: Callable[..., Any]) -> Tool:
    parameters = inspect.signature(function).parameters.values()
    # What a partial has bound, such as a database or a user's id, is not the agent's to choose.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    named = [one for one in parameters if one.kind not in VARIADIC and one.name not in bound]
    hints = hints_of(function)
    defaults = {one.name: one.default for one in named if one.default is not one.empty}
    schema = object_schema({one.name: hints.get(one.name, Any) for one in named}, defaults, from_agent=True)
    if not any(one.kind is one.VAR_KEYWORD for one in parameters):
        schema["additionalProperties"] = False

    def call(arguments: dict[str, Any]) -> Any:
        if fixed := sorted(bound.keys() & arguments.keys()):
            raise TypeError(f"{fixed[0]} is fixed, and cannot be given")
        given = {name: argument_from_json(name, value, hints.get(name, Any)) for name, value in arguments.items()}
        positional = [given.pop(one.name, one.default) for one in named if one.kind is one.POSITIONAL_ONLY]
        return function(*positional, **given)

    # A partial's own docstring describes partials.
    description = inspect.getdoc(getattr(function, "func", function)) or ""
    return Tool(description, schema, schema_of(hints.get("return", Any)), call)


def tool_of(name: str, member: Any) -> Tool:
    if callable(member):
        return function_tool(member)
    if not isinstance(member, Mapping) or not callable(member.get("run")) or not member.keys() <= DEFINITION_KEYS:
        raise TypeError(f'{name} must be a function, or a dict of "run" and any of "description", "input" and "output"')
    return dataclasses.replace(function_tool(member["run"]), **{key: member[key] for key in member.keys() - {"run"}})


def members_of(holder: Any) -> Mapping[str, Any]:
    if isinstance(holder, Mapping):
        return holder
    if isinstance(holder, list | tuple):
        members = {function.__name__: function for function in holder}
        if len(members) < len(holder):
            raise ValueError("two functions of the list have one name; give a dict that names them")
        return members
    if inspect.ismodule(holder):
        own = [name for name, value in vars(holder).items() if getattr(value, "__module__", None) == holder.__name__]
        found = {name: getattr(holder, name) for name in getattr(holder, "__all__", own) if not name.startswith("_")}
        return {name: member for name, member in found.items() if is_function(member)}
    # In the order of the source. Methods that pydantic gives every model are not the user's.
    classes = [one for one in type(holder).__mro__ if one.__module__.split(".")[0] not in {"builtins", "pydantic"}]
    names = [name for owner in [*classes, holder] for name in getattr(owner, "__dict__", ())]
    # A static look-up, because reading a property would run it.
    public = [name for name in names if not name.startswith("_") and is_function(inspect.getattr_static(holder, name))]
    return {name: getattr(holder, name) for name in public}


def is_function(member: Any) -> bool:
    wraps = callable(member) and (hasattr(member, "__wrapped__") or hasattr(member, "func"))
    return wraps or isinstance(member, classmethod) or (callable(member) and inspect.isroutine(member))


def docstring_of(holder: Any) -> str:
    """What a module, or an object's own class, says about all its tools."""
    if isinstance(holder, Mapping | list | tuple):
        return ""
    text = holder.__doc__ if isinstance(holder.__doc__, str) else ""
    # A dataclass without a docstring is given its signature as one, with the default values.
    return "" if text.startswith(f"{type(holder).__name__}(") else inspect.cleandoc(text)


def tools_of(holder: Any) -> dict[str, Tool]:
    if holder is None:
        raise TypeError("the target gave None; a function that it names must return the tools, or an object with them")
    tools = {name: tool_of(name, member) for name, member in members_of(holder).items()}
    if not tools:
        kind = "module" if inspect.ismodule(holder) else type(holder).__name__
        raise TypeError(f"the {kind} has no public function; to use a class or a factory, name it, as in shop.py:Shop")
    return tools
