"""Compiles the rewritten syntax of a function into the function that is traced."""

import ast
from types import CellType, CodeType, FunctionType, SimpleNamespace

from castir.builder.carry import UNUSED
from castir.builder.control import truth
from castir.errors import BuildError, traceback_at
from castir.syntax import calls, containers, effects, flow, loops, nodes, sequences
from castir.syntax.statements import Statements

_SUPPORT = SimpleNamespace(
    UNUSED=UNUSED,
    truth=truth,
    no_effects=effects.no_effects,
    callee=calls.callee,
    indexable=containers.indexable,
    is_in=containers.is_in,
    identical=containers.identical,
    keyed=containers.keyed,
    unrolled=sequences.unrolled,
    matched=containers.matched,
    for_loop=loops.for_loop,
    while_loop=loops.while_loop,
    **{name: getattr(flow, name) for name in flow.__all__},
)


def rewrite(function: FunctionType, definition: ast.FunctionDef) -> FunctionType:
    """Return a function like `function` whose statements also work on IR values.

    It shares the globals and the closure, and takes every parameter by position.
    """
    code = function.__code__
    try:
        Statements(definition, is_outermost=True).rewrite()
    except nodes.Unsupported as error:
        where = traceback_at(code.co_filename, error.line, code.co_name)
        raise BuildError(str(error)).with_traceback(where) from None
    given = definition.args
    parameters = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
    definition.args = nodes.signature(*(parameter.arg for parameter in parameters if parameter))
    # Under its own name, a recursive call would find this function and not the decorated one.
    definition.name, definition.decorator_list, definition.returns = "<traced>", [], None
    vars(definition)["type_params"] = []

    # An enclosing function makes the free variables free again, and a class mangles `__names`.
    outer: ast.stmt = nodes.define("<outer>", [definition], nodes.SUPPORT, *code.co_freevars)
    scopes = [part for part in code.co_qualname.split(".")[:-1] if part != "<locals>"]
    if code.co_qualname.split(".")[-2:-1] not in ([], ["<locals>"]):
        outer = ast.ClassDef(scopes[-1], [], [], [nodes.at(definition, outer)], [])
    module = ast.Module([nodes.at(definition, outer)], [])
    compiled = compile(
        ast.fix_missing_locations(module), code.co_filename, "exec", dont_inherit=True
    )
    while compiled.co_name != "<traced>":
        compiled = next(c for c in compiled.co_consts if isinstance(c, CodeType))
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells[nodes.SUPPORT] = CellType(_SUPPORT)
    closure = tuple(cells[name] for name in compiled.co_freevars)
    compiled = compiled.replace(co_name=code.co_name, co_qualname=code.co_qualname)
    return FunctionType(compiled, function.__globals__, closure=closure)
