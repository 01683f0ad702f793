"""Makes tools of a module's functions, an object's methods, or a list or dict of functions."""

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from types import ModuleType, SimpleNamespace
from typing import Annotated, Any, Unpack, get_args, get_origin

from .hints import annotations_of, fields_of, hints_of, is_pydantic_field, object_schema, schema_of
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
    declared = hints_of(function)
    hints = {one.name: declared.get(one.name, Any) for one in named}
    defaults = {one.name: one.default for one in named if one.default is not one.empty}
    # In `limit: int = Field(10)`, Python's own default is the Field, and not 10.
    fields = {name: defaults.pop(name) for name, default in list(defaults.items()) if is_pydantic_field(default)}
    hints |= {name: Annotated[hints[name], field] for name, field in fields.items()}
    defaults |= {name: field.default for name, field in fields.items() if not field.is_required()}
    rest = next((declared.get(one.name, Any) for one in parameters if one.kind is one.VAR_KEYWORD), None)
    if get_origin(rest) is Unpack:
        more_hints, more_defaults = fields_of(get_args(rest)[0], from_agent=True)
        hints |= {name: hint for name, hint in more_hints.items() if name not in bound}
        defaults |= {name: default for name, default in more_defaults.items() if name not in bound}
        rest = None
    schema = object_schema(hints, defaults, from_agent=True)
    if rest is not Any:
        schema["additionalProperties"] = False if rest is None else schema_of(rest, from_agent=True)

    def call(arguments: dict[str, Any]) -> Any:
        if fixed := sorted(bound.keys() & arguments.keys()):
            raise TypeError(f"{fixed[0]} is fixed, and cannot be given")
        given = {name: argument_from_json(name, value, hints.get(name, rest)) for name, value in arguments.items()}
        for name in fields.keys() - given.keys():
            given[name] = fields[name].get_default(call_default_factory=True)
        positional = [given.pop(one.name, one.default) for one in named if one.kind is one.POSITIONAL_ONLY]
        return function(*positional, **given)

    return Tool(description_of(function), schema, schema_of(declared.get("return", Any)), call)


def description_of(function: Callable[..., Any]) -> str:
    # A partial's own docstring describes partials.
    function = getattr(function, "func", function)
    inner = inspect.unwrap(function)
    if inspect.isroutine(inner):
        return inspect.getdoc(function) or ""
    method = type(inner).__call__
    return inspect.cleandoc(method.__doc__) if inspect.isfunction(method) and method.__doc__ else docstring_of(inner)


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
        return functions_of(holder)
    if type(holder) is SimpleNamespace:
        return {name: member for name, member in vars(holder).items() if name[0] != "_" and is_function(member)}
    # In the order of the source. Methods that pydantic gives every model are not the user's.
    kind = class_of(holder)
    classes = [one for one in kind.__mro__ if one.__module__.split(".")[0] not in {"builtins", "pydantic"}]
    # A field may hold a function, such as one that gives the answer, and a dataclass keeps its default in the class.
    fields = {name for one in classes if dataclasses.is_dataclass(one) for name in annotations_of(one)}
    names = [name for one in classes for name in vars(one) if not name.startswith("_") and name not in fields]
    # A static look-up, because reading a property would run it.
    return {name: getattr(holder, name) for name in names if is_function(inspect.getattr_static(kind, name))}


def functions_of(module: ModuleType) -> dict[str, Any]:
    # A decorator from another module may give back a function that does not say where it was defined.
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):
        statements = []
    defined = {one.name for one in statements if isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef)}

    def is_own(name: str, member: Any) -> bool:
        function = member.func if isinstance(member, functools.partial) else member
        return name in defined or getattr(function, "__module__", None) == module.__name__

    own = [name for name, member in vars(module).items() if is_own(name, member)]
    found = {name: getattr(module, name) for name in getattr(module, "__all__", own) if not name.startswith("_")}
    return {
        name: member for name, member in found.items() if is_function(member) or (name in defined and callable(member))
    }


def class_of(holder: Any) -> type:
    return holder if inspect.isclass(holder) else type(holder)


def is_function(member: Any) -> bool:
    wraps = callable(member) and (hasattr(member, "__wrapped__") or hasattr(member, "func"))
    return wraps or isinstance(member, classmethod) or (callable(member) and inspect.isroutine(member))


def docstring_of(holder: Any) -> str:
    """What a module, or an object's own class, says about all its tools."""
    if isinstance(holder, Mapping | list | tuple) or type(holder) is SimpleNamespace:
        return ""
    text = holder.__doc__ if isinstance(holder.__doc__, str) else ""
    # A dataclass without a docstring is given its signature as one, with the default values.
    return "" if text.startswith(f"{class_of(holder).__name__}(") else inspect.cleandoc(text)


def tools_of(holder: Any) -> dict[str, Tool]:
    if holder is None:
        raise TypeError("the target gave None; a function that it names must return the tools, or an object with them")
    tools = {name: tool_of(name, member) for name, member in members_of(holder).items()}
    if not tools:
        kind = "module" if inspect.ismodule(holder) else type(holder).__name__
        raise TypeError(f"the {kind} has no public function; to use a class or a factory, name it, as in shop.py:Shop")
    return tools
