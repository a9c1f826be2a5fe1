"""Rewrites `if`, `for`, `while` and the jumps out of them into calls of `flow.py`.

Each branch and loop body becomes a nested function that shares the variables as `nonlocal`. A jump
sets a flag, and what follows a statement that may jump runs only if the flag is clear.
"""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from castir.syntax import liveness, nodes
from castir.syntax.expressions import Expressions
from castir.syntax.liveness import NOTHING, Names, Targets, assigned, falls_through, jumps
from castir.syntax.nodes import assign, at, call, cells, load, thunk

RETURNED, VALUE = "<returned>", "<value>"
_RUN = 8


class _Place(NamedTuple):
    """What a jump means at some place in the function."""

    targets: Targets = Targets()
    skip: str = RETURNED  # The flag that says to skip the rest of the loop body, or the function.
    stop: str = RETURNED  # The flag that ends the innermost loop.
    flags: Names = frozenset([RETURNED])  # What a return sets.
    in_region: bool = False


class Statements:
    """Rewrites one function definition in place."""

    def __init__(self, definition: ast.FunctionDef, *, is_outermost: bool) -> None:
        self._definition, self._is_outermost = definition, is_outermost
        body, arguments = definition.body, definition.args
        positional = [*arguments.posonlyargs, *arguments.args]
        self._expressions = Expressions(positional[0].arg if positional else None)
        self._globals = liveness.declared(body, ast.Global)
        self._nonlocals = liveness.declared(body, ast.Nonlocal)
        # The variables of an enclosing ct.func can be carried. Those of plain Python cannot.
        self._fixed = self._globals | (self._nonlocals if is_outermost else NOTHING)
        self._always_live = liveness.captured(body) | self._nonlocals

    def rewrite(self) -> None:
        """Rewrite the definition."""
        definition = self._definition
        body = definition.body
        for node in liveness.own_nodes(body):
            if isinstance(node, (ast.Yield, ast.YieldFrom, ast.Await)):
                nodes.refuse(node, "yield and await")
            if isinstance(node, (ast.Try, ast.TryStar)):
                nodes.refuse(node, "try: it could not catch what the compiled code raises")
        if falls_through(body):
            body = [*body, at(body[-1], ast.Return(None))]
        variables = assigned(body) - self._globals - self._nonlocals
        # Dead code that binds the variables, so that nested functions can declare them nonlocal.
        bind = ast.If(ast.Constant(False), [assign(n, None) for n in sorted(variables)], [])
        start = [*self._declare(NOTHING, self._nonlocals), *([bind] if variables else [])]
        start += self._no_jump_yet({ast.Return}, _Place())
        rewritten = self._block(body, NOTHING, _Place())
        end = at(body[-1], ast.Return(load(VALUE)))
        definition.body = [*(at(definition, node) for node in start), *rewritten, end]

    def _declare(self, variables: Names, shared: Names = NOTHING) -> list[ast.stmt]:
        names = sorted((variables | shared) - self._globals)
        return [
            *([ast.Global(sorted(self._globals))] if self._globals else []),
            *([ast.Nonlocal(names)] if names else []),
        ]

    def _block(self, body: Sequence[ast.stmt], after: Names, place: _Place) -> list[ast.stmt]:
        body = [part for node in body for part in _without_plain_else(node)]
        lives = [after]
        for node in reversed(body):
            lives.append(liveness.live_before([node], lives[-1], place.targets))
        rewritten: list[ast.stmt] = []
        # What follows a jump is nested in a branch. A long run of jumps is cut into parts.
        cuts = [position for position, node in enumerate(body) if jumps([node])][_RUN::_RUN]
        if cuts:
            earlier: set[type] = set()
            for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True):
                part, live = body[start:end], lives[len(body) - end]
                kinds, goes_on = jumps(part), falls_through(part)
                if start:
                    rewritten += self._unless(place.skip, part, live, place, earlier)
                else:
                    rewritten += self._block(part, live, place)
                if not goes_on:
                    break
                earlier = earlier | kinds
            return rewritten
        for position, node in enumerate(body):
            if not falls_through([node]):
                return rewritten + self._statement(node, NOTHING, place)
            live, kinds = lives[len(body) - position - 1], jumps([node])
            rest = body[position + 1 :] if kinds else []
            if rest and isinstance(node, ast.If):
                # After `if c: return`, the rest is the else branch, and needs no flag.
                open_sides = [side for side in (node.body, node.orelse) if falls_through(side)]
                if len(open_sides) == 1:
                    open_sides[0].extend(rest)
                    return rewritten + self._statement(node, after, place)
            rewritten += self._statement(node, live, place)
            if rest:
                return rewritten + self._unless(place.skip, rest, after, place, kinds)
        return rewritten

    def _unless(
        self, flag: str, body: list[ast.stmt], after: Names, place: _Place, kinds: set[type]
    ) -> list[ast.stmt]:
        """Return code that runs `body` unless a jump of one of these `kinds` has set `flag`."""
        runs = [assign(flag, False), *self._no_jump_yet(jumps(body), place)]
        variables, own_kinds = self._variables(body, place) | {flag}, jumps(body)
        runs += self._block(body, after, place._replace(in_region=True))
        sides = ([assign(flag, True)], kinds), (runs, own_kinds)
        return self._branch(body[0], load(flag), sides, variables, after, place)

    def _flags_set_by(self, kinds: set[type], place: _Place) -> Names:
        flags = {
            ast.Return: place.flags | {VALUE},
            ast.Break: frozenset([place.stop, place.skip]),
            ast.Continue: frozenset([place.skip]),
        }
        return NOTHING.union(*(flags[kind] for kind in kinds))

    def _no_jump_yet(self, kinds: set[type], place: _Place) -> list[ast.stmt]:
        """Return code that says so. The flags are then Python's False again, and need no IR."""
        return [
            assign(name, nodes.support("UNUSED") if name == VALUE else False)
            for name in sorted(self._flags_set_by(kinds, place))
        ]

    def _variables(self, body: Sequence[ast.stmt], place: _Place) -> Names:
        return assigned(body) - self._fixed | self._flags_set_by(jumps(body), place)

    def _needed(self, after: Names, kinds: set[type], place: _Place) -> Names:
        """Return what is read after a jump of one of these `kinds` or, given none, at `after`."""
        targets = {
            ast.Return: self._nonlocals,
            ast.Break: place.targets.on_break | self._always_live,
            ast.Continue: place.targets.on_continue | self._always_live,
        }
        read = [targets[kind] for kind in kinds] or [after | self._always_live]
        return place.flags.union({VALUE}, *read)

    def _region(
        self, name: str, body: list[ast.stmt], variables: Names, *parameters: str
    ) -> ast.stmt:
        return nodes.define(name, [*self._declare(variables, self._nonlocals), *body], *parameters)

    def _branch(
        self,
        origin: ast.stmt,
        test: ast.expr,
        sides: Sequence[tuple[list[ast.stmt], set[type]]],
        variables: Names,
        after: Names,
        place: _Place,
    ) -> list[ast.stmt]:
        """Return an `if`; each side is its code and the kinds of jump that may end it."""
        needed = (
            tuple(sorted(variables & self._needed(after, kinds, place)))
            for kinds in (set(), sides[0][1], sides[1][1])
        )
        branches = load("<if>"), load("<else>")
        made = [
            self._region("<if>", sides[0][0], variables),
            self._region("<else>", sides[1][0], variables),
            ast.Expr(call("branch", test, *branches, cells(variables), place.skip, *needed)),
        ]
        return [at(origin, node) for node in made]

    def _statement(self, node: ast.stmt, after: Names, place: _Place) -> list[ast.stmt]:
        visit = self._expressions.visit
        made: list[ast.stmt]
        match node:
            case ast.If():
                return self._if(node, after, place)
            case ast.For() | ast.While():
                return self._loop(node, after, place)
            case ast.With() | ast.Match():
                return self._transparent(node, after, place)
            case ast.FunctionDef():
                return [self._nested(node)]
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return []
            case ast.Return():
                value = visit(node.value or ast.Constant(None))
                made = [assign(VALUE, call("returning", value) if self._is_outermost else value)]
                made += [assign(flag, True) for flag in sorted(place.flags)]
            case ast.Break() | ast.Continue():
                made = [assign(flag, True) for flag in self._flags_set_by({type(node)}, place)]
            case ast.Assert():
                message = thunk(self._expressions.message(node.msg or ast.Constant(None)))
                made = [ast.Expr(call("check", self._expressions.test(node.test), message))]
            case ast.Raise(exc=ast.expr() as error):
                node.exc = at(node, call("raising", self._expressions.message(error)))
                return [node]
            case ast.AnnAssign(value=ast.expr() as value):  # A nonlocal cannot be annotated.
                made = [visit(ast.Assign([node.target], value))]
            case _:
                made = [visit(node)]
        if place.in_region and not isinstance(node, (ast.Pass, ast.Break, ast.Continue)):
            made.append(ast.Expr(call("no_effects")))
        return [at(node, statement) for statement in made]

    def _nested(self, node: ast.FunctionDef) -> ast.stmt:
        is_generator = any(
            isinstance(n, (ast.Yield, ast.YieldFrom)) for n in liveness.own_nodes(node.body)
        )
        if not is_generator and not node.decorator_list:
            Statements(node, is_outermost=False).rewrite()
        return node

    def _transparent(
        self, node: ast.With | ast.Match, after: Names, place: _Place
    ) -> list[ast.stmt]:
        """Rewrite the blocks of a statement that itself runs while building."""
        visit = self._expressions.visit
        if isinstance(node, ast.With):
            node.items = [visit(item) for item in node.items]
        else:
            node.subject = at(node, call("matched", visit(node.subject)))
        for part in [node] if isinstance(node, ast.With) else node.cases:
            part.body = self._block(part.body, after, place) or [at(node, ast.Pass())]
        return [node]

    def _if(self, node: ast.If, after: Names, place: _Place) -> list[ast.stmt]:
        variables = self._variables([*node.body, *node.orelse], place)
        inner = place._replace(in_region=True)
        sides = [(side, jumps(side)) for side in (node.body, node.orelse)]
        sides = [(self._block(side, after, inner), kinds) for side, kinds in sides]
        return self._branch(node, self._expressions.test(node.test), sides, variables, after, place)

    def _loop(self, node: ast.For | ast.While, after: Names, place: _Place) -> list[ast.stmt]:
        if isinstance(node, ast.While) and assigned([node.test]):
            node = _with_test_inside(node)
        kinds = jumps(node.body)
        head = liveness.live_at_head(node, after, place.targets)
        where = f"{node.lineno}:{node.col_offset}"
        stop = f"<stop {where}>" if ast.Break in kinds else RETURNED
        skip = f"<skip {where}>" if ast.Continue in kinds else stop
        inner = _Place(Targets(after, head), skip, stop, place.flags | {skip, stop}, in_region=True)
        variables = self._variables(node.body, inner)
        setup: list[ast.stmt] = [assign(flag, False) for flag in {skip, stop} - {RETURNED}]
        entering = head | self._always_live | place.flags | {VALUE, stop}
        body = [*self._no_jump_yet(kinds, inner), *self._block(node.body, head, inner)]
        if isinstance(node, ast.For):
            variables |= assigned([node.target]) - self._fixed
            bind = self._expressions.visit(ast.Assign([node.target], load("<item>")))
            setup.append(self._region("<for>", [at(node, bind), *body], variables, "<item>"))
            read = cells(liveness.read(node.iter)) if ast.Break in kinds else None
            function, source = "for_loop", [self._expressions.visit(node.iter), read]
        else:
            setup.append(self._region("<for>", body, variables))
            function, source = "while_loop", [thunk(self._expressions.test(node.test))]
        names = (tuple(sorted(variables & part)) for part in (entering, after - entering))
        flag = stop if kinds & {ast.Break, ast.Return} else None
        run = call(function, *source, load("<for>"), cells(variables), *names, flag)
        made = [at(node, statement) for statement in (*setup, ast.Expr(run))]
        if liveness.is_endless(node) and ast.Break not in kinds and kinds & {ast.Return}:
            return made + [at(node, assign(flag, True)) for flag in sorted(place.flags)]
        if node.orelse:
            made += self._unless(stop, node.orelse, after, place, kinds & {ast.Return})
        return made


def _without_plain_else(node: ast.stmt) -> list[ast.stmt]:
    """Move the `else` of a loop that has no `break` to after the loop."""
    if not isinstance(node, liveness.LOOPS) or ast.Break in jumps(node.body):
        return [node]
    following, node.orelse = node.orelse, []
    return [node, *(part for each in following for part in _without_plain_else(each))]


def _with_test_inside(loop: ast.While) -> ast.While:
    """Return `while True: if not test: break`, in which the test may assign variables."""
    if loop.orelse:
        nodes.refuse(loop, ":= in the test of a while loop that has an else")
    failed = at(loop.test, ast.UnaryOp(ast.Not(), loop.test))
    leave = at(loop, ast.If(failed, [at(loop, ast.Break())], []))
    return at(loop, ast.While(at(loop, ast.Constant(True)), [leave, *loop.body], []))
