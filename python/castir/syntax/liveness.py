"""Which variables a statement assigns, and which are read later. Only those are carried."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

Names = frozenset[str]
NOTHING: Names = frozenset()

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
LOOPS = (ast.For, ast.While)


def own_nodes(nodes: Iterable[ast.AST], *, opaque: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """Walk `nodes` without going into nested functions, classes or nodes of the types `opaque`."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef, *opaque)):
            pending.extend(ast.iter_child_nodes(node))


def assigned(nodes: Iterable[ast.AST]) -> Names:
    """Return the names that the statements may bind or delete."""
    names: set[str | None] = set()
    for node in own_nodes(nodes, opaque=_COMPREHENSIONS):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, _COMPREHENSIONS):
            names.update(n.target.id for n in ast.walk(node) if isinstance(n, ast.NamedExpr))
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        else:  # Definitions and capture patterns.
            names.add(getattr(node, "name", None))
    return frozenset(name for name in names if name)


def read(node: ast.AST | None) -> Names:
    """Return the names that a node may read."""
    if node is None:
        return NOTHING
    if isinstance(node, ast.Name):
        return NOTHING if isinstance(node.ctx, ast.Store) else frozenset([node.id])
    names = NOTHING.union(*map(read, ast.iter_child_nodes(node)))
    if isinstance(node, ast.AugAssign):
        return names | assigned([node.target])
    if isinstance(node, _COMPREHENSIONS):
        own = assigned(generator.target for generator in node.generators)
        return names - own | read(node.generators[0].iter)
    if isinstance(node, FUNCTIONS):
        body = node.body if isinstance(node.body, list) else [node.body]
        shared = declared(body, ast.Nonlocal)
        return (names - parameters(node.args) - assigned(body)) | shared | read(node.args)
    return names


def parameters(arguments: ast.arguments) -> Names:
    """Return the names of a function's parameters."""
    return frozenset(
        node.arg for node in ast.iter_child_nodes(arguments) if isinstance(node, ast.arg)
    )


def declared(body: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> Names:
    """Return the names in a function's `global` or `nonlocal` statements."""
    return frozenset(n for node in own_nodes(body) if isinstance(node, kind) for n in node.names)


def captured(body: Sequence[ast.stmt]) -> Names:
    """Return the names that nested functions read, which they may do at any later time."""
    return NOTHING.union(*(read(node) for node in own_nodes(body) if isinstance(node, FUNCTIONS)))


class Targets(NamedTuple):
    """What is live where the innermost loop's `break` and `continue` go."""

    on_break: Names = NOTHING
    on_continue: Names = NOTHING


def live_before(body: Sequence[ast.stmt], after: Names, targets: Targets) -> Names:
    """Return the names that may be read, before they are assigned, from the start of `body` on."""
    for statement in reversed(body):
        after = _live_before(statement, after, targets)
    return after


def _live_before(node: ast.stmt, after: Names, targets: Targets) -> Names:
    match node:
        case ast.Break():
            return targets.on_break
        case ast.Continue():
            return targets.on_continue
        case ast.Return() | ast.Raise():
            return read(node)
        case ast.If():
            branches = (live_before(side, after, targets) for side in (node.body, node.orelse))
            return NOTHING.union(*branches) - assigned([node.test]) | read(node.test)
        case ast.For():
            return live_at_head(node, after, targets) | read(node.iter)
        case ast.While():
            return live_at_head(node, after, targets)
        case ast.With() | ast.Match():
            return after | targets.on_break | targets.on_continue | read(node)
        case ast.AnnAssign(value=None):
            return after
    return after - assigned([node]) | read(node)


def live_at_head(loop: ast.For | ast.While, after: Names, outer: Targets) -> Names:
    """Return the names that are live where `loop` decides whether to go round again."""
    leaving = NOTHING if is_endless(loop) else live_before(loop.orelse, after, outer)
    # Whatever is live at the head because the body reads it shows on one pass over the body.
    entering = live_before(loop.body, leaving, Targets(after, leaving))
    if isinstance(loop, ast.For):
        return leaving | entering - assigned([loop.target]) | read(loop.target)
    return leaving | entering | read(loop.test)


def is_endless(loop: ast.For | ast.While) -> bool:
    """Tell whether `loop` is a `while True`."""
    return (
        isinstance(loop, ast.While)
        and isinstance(loop.test, ast.Constant)
        and bool(loop.test.value)
    )


def jumps(body: Iterable[ast.stmt]) -> set[type]:
    """Return which of Break, Continue and Return may leave `body`."""
    found: set[type] = set()
    for node in own_nodes(body, opaque=(*LOOPS, ast.expr)):
        if isinstance(node, (ast.Break, ast.Continue, ast.Return)):
            found.add(type(node))
        elif isinstance(node, LOOPS):
            found |= jumps(node.body) & {ast.Return} | jumps(node.orelse)
    return found


def falls_through(body: Sequence[ast.stmt]) -> bool:
    """Tell whether running `body` may reach its end."""
    for node in body:
        if isinstance(node, (ast.Break, ast.Continue, ast.Return, ast.Raise)):
            return False
        if isinstance(node, ast.If) and not (
            falls_through(node.body) or falls_through(node.orelse)
        ):
            return False
        if isinstance(node, ast.While) and is_endless(node) and ast.Break not in jumps(node.body):
            return False
    return True
