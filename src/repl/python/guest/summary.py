"""Describes a cell for the host's review. `repl/review/summary.ts` says what each field means."""

import ast
import builtins
import json
from collections.abc import Iterator
from typing import Any

from .cells import parse_cell

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
SCOPES = (*FUNCTIONS, ast.Lambda, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

#: What made-up data is built with. Any other name from outside the cell may hold real data.
LIBRARIES = {"pd", "pandas", "np", "numpy", "asyncio", "collections", "dataclasses", "datetime", "decimal", "io"}
LIBRARIES |= {"itertools", "json", "math", "random", "string", "textwrap", "time", "typing"}
BUILT_INS = set(vars(builtins)) - {"_", "open", "input", "eval", "globals", "locals", "vars", "__import__"}
FILE_READERS = ("read_", "loadtxt", "genfromtxt", "fromfile")
#: Each write costs a pass over its value.
MAX_WRITES = 100


def _reads_file(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(_, name) | ast.Name(name), [source, *_]):
            is_reader = name.startswith(FILE_READERS) or name == "load"
            return is_reader and "StringIO" not in ast.unparse(source)
    return False


def _names(node: ast.AST) -> tuple[set[str], set[str]]:
    """The variables of the enclosing scope that a node reads, and those that it writes."""
    reads, writes, shared = set(), set(), set()
    pending = [node]
    while pending:
        inner = pending.pop()
        match inner:
            case _ if inner is not node and isinstance(inner, SCOPES):
                inner_reads, inner_writes = _names(inner)
                reads |= inner_reads
                writes |= inner_writes
                continue
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                reads.add(name)
            case ast.Name(name) | ast.arg(name):
                writes.add(name)
            case ast.Global(names):
                shared.update(names)
            case _ if _reads_file(inner):
                reads.add("open")
        pending.extend(ast.iter_child_nodes(inner))
    if not isinstance(node, SCOPES):
        loop_variables = _names(node.target)[1] - _names(node.iter)[0] if isinstance(node, ast.For) else set()
        return reads - loop_variables, writes
    reads -= writes - shared
    # These are evaluated outside the scope, as the second `rows` is in `[rows for rows in rows]`.
    outside = [node.generators[0].iter] if hasattr(node, "generators") else []
    outside += node.args.defaults if hasattr(node, "args") else []
    reads.update(inner.id for part in outside for inner in ast.walk(part) if isinstance(inner, ast.Name))
    return reads, (writes & shared) | ({node.name} if isinstance(node, DEFINITIONS) else set())


def _top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, with those of the blocks that always run in place of the block."""
    for statement in body:
        match statement:
            case ast.If(ast.Compare(ast.Name("__name__"))):
                yield from _top_level(statement.body)
            case ast.Try():
                yield from _top_level(statement.body)
                yield from (*statement.handlers, *statement.orelse, *statement.finalbody)
            case _:
                yield statement


def _bindings(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.AST]]:
    match target:
        case ast.Name(name):
            yield name, value
        case ast.Starred(inner):
            yield from _bindings(inner, value)
        case ast.Tuple(targets) | ast.List(targets):
            parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
            pairs_up = len(parts) == len(targets) and not any(isinstance(part, ast.Starred) for part in parts)
            for position, inner in enumerate(targets):
                yield from _bindings(inner, parts[position] if pairs_up else value)


def _writes_of(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _bindings(target, value)
        case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value) if value:
            yield from _bindings(target, value)
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name, node


def _variable_writes(statement: ast.AST) -> Iterator[tuple[ast.AST, str, ast.AST]]:
    """Leaves out the methods and fields of classes, which are no variables."""
    members: set[ast.AST] = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.ClassDef):
            members.update(node.body)
        if node not in members:
            yield from ((node, name, value) for name, value in _writes_of(node))


def _kind(value: ast.AST) -> str:
    match value:
        case ast.Lambda() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return "function"
        case ast.List() | ast.Tuple() | ast.ListComp():
            return "list"
        case ast.Dict() | ast.DictComp() | ast.Set() | ast.Call():
            return "object"
        case ast.Constant(str()) | ast.JoinedStr():
            return "string"
        case ast.Constant(int() | float()):
            return "number"
    return "other"


def _described(value: ast.AST) -> dict[str, Any]:
    try:
        literal = ast.literal_eval(value)
        json.dumps(literal, allow_nan=False)
    except (TypeError, ValueError):
        is_empty = isinstance(value, ast.Call) and not value.args and not value.keywords
        return {"kind": _kind(value), "isEmpty": is_empty}
    return {"kind": _kind(value), "isEmpty": not literal, "literal": literal}


def _library_names(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ast.Import(aliases):
                yield from (alias.asname or alias.name for alias in aliases if alias.name in LIBRARIES)
            case ast.ImportFrom(module, aliases) if module in LIBRARIES:
                yield from (alias.asname or alias.name for alias in aliases)


def _statements(body: list[ast.stmt], inputs: set[str]) -> list[dict[str, Any]]:
    found = [(at, *write) for at, node in enumerate(body) for write in _variable_writes(node) if write[1] in inputs]
    if not found:
        return []
    names = [_names(statement) for statement in body]
    written = {name for _, writes in names for name in writes}
    no_data = (BUILT_INS | LIBRARIES | set(_library_names(body))) - inputs - written
    statements = [{"reads": [*(reads - no_data)], "writes": [*writes], "inputWrites": []} for reads, writes in names]
    for at, node, name, value in found[:MAX_WRITES]:
        form = "nested" if node is not body[at] else "declaration" if node is value else "assignment"
        reads = _names(value)[0] - no_data
        statements[at]["inputWrites"].append({"name": name, "form": form, "reads": [*reads], **_described(value)})
    return statements


def _uncalled(body: list[ast.stmt], trailing: ast.stmt) -> list[dict[str, Any]]:
    if isinstance(trailing, ast.Expr) and isinstance(trailing.value, ast.Lambda):
        return [{"parameters": [], "isAsync": False, "isLast": True}]
    unused = {node.name: node for node in body if isinstance(node, FUNCTIONS) and not node.decorator_list}
    last = None
    for statement in body if unused else []:
        match statement:
            case ast.Expr(ast.Name()):
                continue
            # Without `await` the call runs nothing. For the cell's last line, its value already says so.
            case ast.Expr(ast.Call(ast.Name(name))) if isinstance(unused.get(name), ast.AsyncFunctionDef):
                if statement is not trailing:
                    continue
        last = statement
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and unused.get(node.id) is not statement:
                unused.pop(node.id, None)
    return [
        {
            "name": name,
            "parameters": [each.arg for each in node.args.args[: len(node.args.args) - len(node.args.defaults)]],
            "isAsync": isinstance(node, ast.AsyncFunctionDef),
            "isLast": node is last,
        }
        for name, node in unused.items()
    ]


def summarise(source: str, *inputs: str) -> str | None:
    """The summary as JSON, or None for code that cannot be analysed."""
    try:
        tree = parse_cell(source, "<reply>")
        if not tree.body:
            return None
        body = list(_top_level(tree.body))
        return json.dumps({"statements": _statements(body, set(inputs)), "uncalled": _uncalled(body, tree.body[-1])})
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        return None
