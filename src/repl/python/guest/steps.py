"""Counts the loop passes and function calls of a turn that is recorded, so that a replay can stop where it did.

Journals hold these counts, so what counts as a step must never change.
"""

import ast
from functools import partial
from itertools import repeat
from operator import length_hint

from .encoding import ask
from .state import current


def allow(steps: int) -> None:
    """Makes the built-in `__step__` return True so many times, at the speed of C."""
    current.realm.variables["__builtins__"]["__step__"] = partial(next, repeat(True, steps), False)


def steps_left() -> int:
    return length_hint(current.realm.variables["__builtins__"]["__step__"].args[0])


def ask_for_steps() -> bool:
    allow(ask("steps") - 1)
    return True


def _step(at: ast.AST) -> ast.expr:
    step = ast.parse("__step__() or __jaz__.step()", mode="eval").body
    for node in ast.walk(step):
        ast.copy_location(node, at)
    return step


def count_steps(tree: ast.AST) -> None:
    for node in list(ast.walk(tree)):
        match node:
            case ast.For() | ast.AsyncFor() | ast.While():
                node.body.insert(0, ast.copy_location(ast.Expr(_step(node)), node))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                after_docstring = int(ast.get_docstring(node, clean=False) is not None)
                node.body.insert(after_docstring, ast.copy_location(ast.Expr(_step(node)), node))
            case ast.Lambda():
                node.body = ast.copy_location(ast.BoolOp(ast.And(), [_step(node), node.body]), node)
            case ast.comprehension():
                node.ifs.insert(0, _step(node.target))
