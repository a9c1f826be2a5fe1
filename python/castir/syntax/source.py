"""Finds the syntax tree of a function."""

import ast
import linecache
import pickle
from types import CodeType, FunctionType

from castir.errors import BuildError

_Definition = ast.FunctionDef | ast.Lambda

# The definitions of the file that was parsed last, by first line: a file holds many functions.
_parsed: list[tuple[list[str], dict[int, list[_Definition]]]] = []


def read_lines(function: FunctionType) -> list[str]:
    """Return the lines of the function's file. Do it at once: the file may be edited later."""
    linecache.checkcache(function.__code__.co_filename)
    return linecache.getlines(function.__code__.co_filename, function.__globals__)


def _definitions(lines: list[str]) -> dict[int, list[_Definition]]:
    for known, found in _parsed:
        if known is lines:
            return found
    found = {}
    for node in ast.walk(ast.parse("".join(lines))):
        if isinstance(node, _Definition):
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(first, []).append(node)
    _parsed[:] = [(lines, found)]
    return found


def _is_source_of(node: _Definition, code: CodeType) -> bool:
    if getattr(node, "name", "<lambda>") != code.co_name:
        return False
    parameters = [p.arg for p in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    if len(parameters) != code.co_argcount + code.co_kwonlyargcount:
        return False
    if isinstance(node, ast.FunctionDef):
        return True
    # A line may hold several lambdas: the right one's body spans all of the code's positions.
    body = node.body
    return all(
        (body.lineno, body.col_offset) <= (line, column)
        and (end_line, end_column) <= (body.end_lineno or 0, body.end_col_offset or 0)
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    )


def find_definition(code: CodeType, lines: list[str]) -> ast.FunctionDef:
    """Return a copy of the definition that `code` came from; a lambda comes as a `def`."""
    try:
        candidates = _definitions(lines).get(code.co_firstlineno, [])
    except SyntaxError:
        candidates = []
    found = [node for node in candidates if _is_source_of(node, code)]
    if not found:
        raise BuildError(
            f"cannot read the source of {code.co_name!r} from {code.co_filename}, and ct.func "
            "needs it; define the function in a file or a notebook cell, or use ct.Builder"
        )
    node = pickle.loads(pickle.dumps(found[-1]))  # Several times as fast as deepcopy.
    if isinstance(node, ast.FunctionDef):
        return node
    body: list[ast.stmt] = [ast.copy_location(ast.Return(node.body), node.body)]
    return ast.copy_location(ast.FunctionDef("<lambda>", node.args, body, [], None, None), node)
