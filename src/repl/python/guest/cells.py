"""Compiles a reply into a coroutine whose variables are the invoke's globals."""

import __future__

import ast
import asyncio
import re
import time
from collections.abc import Callable
from importlib import import_module
from inspect import CO_NEWLOCALS, CO_OPTIMIZED, isawaitable, iscoroutine
from textwrap import dedent
from types import CodeType
from typing import Any

from .errors import not_awaited
from .invoking import tail_call
from .state import Origin, Realm, current
from .steps import ask_for_steps, count_steps

LOAD = ast.Load()


class Done:
    """What a cell returns when it ran to its end without `return`."""

    def __init__(self, trailing: object = None) -> None:
        self.trailing = trailing


class Helpers:
    """What compiled cells call, under the built-in name `__jaz__`."""

    done = Done
    step = ask_for_steps
    tail = tail_call

    @staticmethod
    def final(error: Any) -> Any:
        current.realm.final_error = error
        return error

    @staticmethod
    async def unblocked(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
        if function is asyncio.run or function == asyncio.get_running_loop().run_until_complete:
            return await args[0]
        return await asyncio.sleep(*args) if function is time.sleep else function(*args, **keywords)

    @staticmethod
    def import_all(name: str) -> None:
        variables = current.realm.variables
        variables["__builtins__"]["__import__"](name)
        module = import_module(name)
        for member in getattr(module, "__all__", None) or [key for key in vars(module) if not key.startswith("_")]:
            variables[member] = getattr(module, member)
            current.realm.imports.setdefault(name, set()).add(member)


def _helper(name: str, at: ast.AST, *args: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Attribute(ast.Name("__jaz__", LOAD), name, LOAD), list(args), []), at)


def _mark_tail_calls(result: ast.expr | None) -> None:
    """Finds the calls of `invoke` whose result is the value of this expression."""
    match result:
        case ast.Call(ast.Name("invoke")):
            result.func = _helper("tail", result.func, result.func)
        case ast.Await(last) | ast.BoolOp(_, [*_, last]):
            _mark_tail_calls(last)
        case ast.IfExp(_, body, orelse):
            _mark_tail_calls(body)
            _mark_tail_calls(orelse)


class TopLevel(ast.NodeTransformer):
    """Rewrites what is outside every function and class."""

    flags = 0

    def _leave(self, node: ast.AST) -> ast.AST:
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = visit_Lambda = visit_GeneratorExp = _leave

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        _mark_tail_calls(node.value)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.exc, ast.Call):
            node.exc = _helper("final", node.exc, node.exc)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Scripts are written with `asyncio.run` and `time.sleep`, which here can simply wait."""
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(ast.Name("asyncio"), "run") | ast.Attribute(ast.Name("time"), "sleep"):
                pass
            case ast.Attribute(_, "run_until_complete"):
                pass
            case _:
                return node
        call = _helper("unblocked", node, node.func, *node.args)
        call.keywords = node.keywords
        return ast.copy_location(ast.Await(call), node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A global cannot be annotated in a function."""
        self.generic_visit(node)
        return ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.copy_location(ast.Pass(), node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module == "__future__":
            if any(alias.name == "annotations" for alias in node.names):
                self.flags = __future__.annotations.compiler_flag
            return ast.copy_location(ast.Pass(), node)
        if node.names[0].name == "*":
            return ast.copy_location(ast.Expr(_helper("import_all", node, ast.Constant(node.module))), node)
        return node


def _as_function(body: list[ast.stmt], file: str, flags: int) -> CodeType:
    tree = ast.parse("async def cell(): pass")
    tree.body[0].name, tree.body[0].body = "<module>", body
    module = compile(ast.fix_missing_locations(tree), file, "exec", flags, dont_inherit=True)
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))


def _unindented(source: str) -> str:
    # A fence inside a Markdown list is indented as a whole.
    return dedent(source) if source.lstrip("\r\n").startswith((" ", "\t")) else source


def parse_cell(source: str, file: str) -> ast.Module:
    return ast.parse(_unindented(source), file)


def compile_cell(source: str, file: str, *, counted: bool = False) -> CodeType | None:
    """None if it holds only comments. In a function `return` needs no tricks, so no handler can intercept it."""
    tree = parse_cell(source, file)
    if not tree.body:
        return None
    if counted:
        count_steps(tree)
    top_level = TopLevel()
    body = top_level.visit(tree).body
    trailing = [body.pop().value] if isinstance(body[-1], ast.Expr) else []
    at = trailing[0] if trailing else body[-1]
    body.append(ast.copy_location(ast.Return(_helper("done", at, *trailing)), at))

    draft = _as_function(body, file, top_level.flags)
    names = sorted({*draft.co_varnames, *draft.co_cellvars})
    code = _as_function([ast.Global(names), *body], file, top_level.flags) if names else draft
    # Without these flags `locals()`, `dir()` and `exec` see the variables, as they do in a module.
    return code.replace(co_flags=code.co_flags & ~(CO_OPTIMIZED | CO_NEWLOCALS))


def split_lines(source: str) -> list[str]:
    return re.split(r"\r\n?|\n", source)


def _explained(error: SyntaxError, source: str) -> tuple[str, int, str]:
    lines = split_lines(source)
    number = min(max(error.lineno or 1, 1), len(lines))
    return (
        error.msg.replace("'return' with value in async generator", "'yield' outside function"),
        number,
        lines[number - 1],
    )


def check(source: str) -> bool | str:
    try:
        return compile_cell(source, "<reply>") is not None or "it holds only comments."
    except SyntaxError as error:
        message, number, line = _explained(error, source)
        return f"it is not valid code: {message}\n{current.realm.locate(0, number, line)}"
    except (RecursionError, MemoryError, ValueError) as error:
        return f"it is not valid code: {error}"


async def run_cell(realm: Realm, source: str, turn: int, *, counted: bool) -> tuple[str, object]:
    file = f"<turn {turn}>"
    realm.turn = turn
    realm.cells[file] = turn, split_lines(source)
    try:
        code = compile_cell(source, file, counted=counted)
    except SyntaxError as error:
        message, number, line = _explained(error, source)
        plain = SyntaxError(message)
        plain._trace_ = realm.locate(turn, number, line)
        return "error", plain
    if code:
        realm.note_origin(code, Origin(turn, _unindented(source)))
    try:
        result = await eval(code, realm.variables) if code else Done()
    except RuntimeError as error:
        # A coroutine turns StopIteration into RuntimeError, but the model wrote no coroutine.
        if isinstance(error.__cause__, StopIteration) and error.__traceback__.tb_next is None:
            return "error", error.__cause__
        raise
    if type(result) is not Done:
        return "return", await result if isawaitable(result) else result
    if result.trailing is not None:
        realm.variables["_"] = result.trailing
        shown = result.trailing
        print(f"<{not_awaited(f'{shown.__name__}(...)')}>" if iscoroutine(shown) else repr(shown))
    return "done", None
