"""Finds the source of a function from its code, and compiles that source alone, without running any of it."""

import __future__

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ..cells import split_lines
from ..state import MAX_LINE_CHARS, Origin, current
from ..steps import count_steps
from .format import UnsavedError

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
POSTPONED = __future__.annotations.compiler_flag
NO_SOURCE = "it holds a function whose source is not known"


class Source(NamedTuple):
    """Stored as a plain tuple."""

    turn: int
    line: int
    #: The whole lines of a `def`, without its decorators, or a lambda in parentheses.
    text: str
    #: The lines around a lambda, for tracebacks.
    shown: tuple[str, ...]
    class_name: str | None
    counts_steps: bool
    postpones_annotations: bool


def _definitions(tree: ast.AST, class_name: str | None) -> Iterator[tuple[Definition, str | None]]:
    """Each with the innermost class whose body it is in."""
    queue = [(tree, class_name)]
    for node, owner in queue:
        if isinstance(node, Definition):
            yield node, owner
        for child in ast.iter_child_nodes(node):
            is_in_body = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            queue.append((child, node.name if is_in_body else owner))


@lru_cache(maxsize=1)
def _parsed(origin: Origin) -> list[tuple[Definition, str | None]]:
    return list(_definitions(ast.parse(origin.text), origin.class_name))


def _starts_like(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.Lambda):
        return code.co_name == "<lambda>" and code.co_firstlineno == node.lineno
    first = min(part.lineno for part in (node, *node.decorator_list))
    return code.co_name == node.name and first <= code.co_firstlineno <= node.lineno


def _inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def _compile(node: Definition, source: Source, free_names: Sequence[str]) -> CodeType:
    """Returns the code of a scope whose only nested code is the function's. It changes the node."""
    arguments = node.args
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if not isinstance(node, ast.Lambda):
        node.decorator_list, node.returns, node.type_params = [], None, []
    if source.counts_steps:
        count_steps(node)
    statement = ast.Expr(node) if isinstance(node, ast.Lambda) else node
    if source.class_name:
        owner = ast.parse(f"class {source.class_name}: pass").body[0]
        owner.body, statement = [statement], owner
    module = ast.parse(f"def scope({', '.join(free_names)}): pass")
    name = getattr(statement, "name", None)
    # Otherwise a function that uses its own name, or its class's, would look for it in this scope.
    module.body[0].body = [ast.Global([name]), statement] if name and name not in free_names else [statement]
    flags = POSTPONED if source.postpones_annotations else 0
    compiled = compile(ast.fix_missing_locations(module), f"<turn {source.turn}>", "exec", flags, dont_inherit=True)
    scope = _inner_code(compiled)
    return _inner_code(scope) if source.class_name else scope


def _source(node: Definition, class_name: str | None, code: CodeType, origin: Origin) -> Source:
    span = slice(node.lineno - 1, node.end_lineno)
    lines, shown = split_lines(origin.text)[span], ()
    if isinstance(node, ast.Lambda):
        # Columns count bytes.
        lines[-1] = lines[-1].encode()[: node.end_col_offset].decode() + ")"
        lines[0] = "(" + lines[0].encode()[node.col_offset :].decode()
        shown = tuple(line.strip()[: MAX_LINE_CHARS + 1] for line in current.realm.cells[code.co_filename][1][span])
    counts_steps, postpones = "__step__" in code.co_names, bool(code.co_flags & POSTPONED)
    return Source(origin.turn, node.lineno, "\n".join(lines), shown, class_name, counts_steps, postpones)


def _fingerprint(code: CodeType) -> object:
    return set(code.co_positions()), code.co_varnames, code.co_names


def _find_source(code: CodeType, origin: Origin) -> Source:
    found = [(node, _source(node, owner, code, origin)) for node, owner in _parsed(origin) if _starts_like(node, code)]
    if len(found) > 1:
        # Several lambdas start on this line. Compiling each tells which has its instructions in the same columns.
        found = [
            (node, source)
            for node, source in found
            if _fingerprint(_inner_code(_compile(deepcopy(node), source, code.co_freevars))) == _fingerprint(code)
        ]
    if len(found) != 1:
        raise UnsavedError(NO_SOURCE)
    return found[0][1]


def source_of(code: CodeType) -> tuple[object, ...]:
    realm = current.realm
    if id(code) not in realm.origins:
        raise UnsavedError(NO_SOURCE)
    if id(code) not in realm.sources:
        realm.sources[id(code)] = tuple(_find_source(code, realm.origins[id(code)][1]))
    return realm.sources[id(code)]


def compile_source(source: Source, free_names: Sequence[str]) -> CodeType:
    """The function keeps its line numbers, and tracebacks show its lines."""
    # A `def` that is indented needs a block around it.
    opening = "if True:\n" if source.text[0].isspace() else ""
    text = "\n" * (source.line - 1 - opening.count("\n")) + opening + source.text
    node, _ = next(_definitions(ast.parse(text), None))
    scope = _compile(node, source, free_names)
    current.realm.note_origin(scope, Origin(source.turn, text, source.class_name))

    _, lines = current.realm.cells.setdefault(scope.co_filename, (source.turn, []))
    shown = source.shown or source.text.split("\n")
    end = source.line - 1 + len(shown)
    lines += [""] * (end - len(lines))
    lines[source.line - 1 : end] = shown
    return _inner_code(scope)
