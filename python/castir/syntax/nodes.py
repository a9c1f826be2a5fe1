"""The syntax that the rewritten code is made of.

Its own names are no identifiers, so they cannot collide with the user's.
"""

import ast
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

_Node = TypeVar("_Node", bound=ast.stmt | ast.expr)

SUPPORT = "<castir>"  # The variable that holds what the rewritten code calls.


class Unsupported(Exception):
    """Syntax that cannot become IR. The function's compiler reports it at `node`."""

    def __init__(self, node: ast.stmt | ast.expr, message: str) -> None:
        super().__init__(message)
        self.line = node.lineno


def refuse(node: ast.stmt | ast.expr, what: str) -> NoReturn:
    """Refuse some syntax."""
    raise Unsupported(node, f"ct.func does not support {what}")


def load(name: str) -> ast.expr:
    """Return `name`."""
    return ast.Name(name, ast.Load())


def support(name: str) -> ast.expr:
    """Return an attribute of the support namespace."""
    return ast.Attribute(load(SUPPORT), name, ast.Load())


def call(name: str, *arguments: Any) -> ast.expr:
    """Return a call of a support function; an argument that is no syntax becomes a constant."""
    given = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(support(name), given, [])


def assign(name: str, value: Any) -> ast.stmt:
    """Return `name = value`."""
    expression = value if isinstance(value, ast.expr) else ast.Constant(value)
    return ast.Assign([ast.Name(name, ast.Store())], expression)


def signature(*names: str) -> ast.arguments:
    """Return a list of plain parameters."""
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def thunk(body: ast.expr, *parameters: str) -> ast.expr:
    """Return `lambda *parameters: body`."""
    return ast.Lambda(signature(*parameters), body)


def cells(names: Iterable[str]) -> ast.expr:
    """Return a function whose closure gives the support code access to the variables `names`."""
    return thunk(ast.Tuple([load(name) for name in sorted(names)], ast.Load()))


def define(name: str, body: list[ast.stmt], *parameters: str) -> ast.FunctionDef:
    """Return `def name(*parameters): body`."""
    return ast.FunctionDef(name, signature(*parameters), body or [ast.Pass()], [], None, None)


def at(origin: ast.stmt | ast.expr, made: _Node) -> _Node:
    """Give a new node the position of `origin`, or of its start if that spans several lines."""
    ast.copy_location(made, origin)
    if origin.end_lineno != origin.lineno:  # Python takes the line of a method call from its end.
        made.end_lineno, made.end_col_offset = origin.lineno, origin.col_offset + 1
    return made
