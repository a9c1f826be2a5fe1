"""Rewrites the expressions that Python does not let a value overload."""

import ast
from collections.abc import Callable

from castir.syntax import nodes
from castir.syntax.nodes import at, call, load, thunk

_COMPARISONS = {ast.In: "is_in", ast.NotIn: "is_in", ast.Is: "identical", ast.IsNot: "identical"}


class Expressions(ast.NodeTransformer):
    """Rewrites `and`, `or`, `not`, `a if c else b`, comparisons, calls and containers."""

    def __init__(self, first_parameter: str | None) -> None:
        self._first_parameter = first_parameter

    def test(self, node: ast.expr) -> ast.expr:
        """Rewrite an expression of which only the truth matters; its parts may differ in type."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node, lambda part: call("truth", self.test(part)))
        return self.visit(node)  # type: ignore[no-any-return]

    def message(self, node: ast.expr) -> ast.expr:
        """Rewrite what an `assert` or a `raise` says, which is fixed while building."""
        fields = [part for part in ast.walk(node) if isinstance(part, ast.FormattedValue)]
        sources = [ast.unparse(field.value) for field in fields]
        rewritten: ast.expr = self.visit(node)
        for field, source in zip(fields, sources, strict=True):
            field.value = at(field, call("shown", field.value, source))
        return rewritten

    def _later(self, node: ast.expr, rewrite: Callable[[ast.expr], ast.expr]) -> ast.expr:
        if any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
            nodes.refuse(node, ":= in a part of an expression that may not run")
        return rewrite(node)

    def _short_circuit(self, node: ast.BoolOp, rewrite: Callable[[ast.expr], ast.expr]) -> ast.expr:
        name = "both" if isinstance(node.op, ast.And) else "either"
        result, *rest = node.values
        result = rewrite(result)
        for part in rest:
            result = at(node, call(name, result, thunk(self._later(part, rewrite))))
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._short_circuit(node, self.visit)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return at(node, call("negate", self.test(node.operand)))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        branches = (thunk(self._later(side, self.visit)) for side in (node.body, node.orelse))
        return at(node, call("choose", self.test(node.test), *branches))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            kind, right_side = type(node.ops[0]), node.comparators[0]
            if kind in (ast.In, ast.NotIn) and isinstance(right_side, ast.Set):
                node.comparators = [at(right_side, ast.Tuple(right_side.elts, ast.Load()))]
            self.generic_visit(node)
            if kind not in _COMPARISONS:
                return node
            found = at(node, call(_COMPARISONS[kind], node.left, node.comparators[0]))
            return found if kind in (ast.In, ast.Is) else at(node, call("negate", found))
        # a < b < c is (lambda x, y: x < y and (y < c))(a, b), which evaluates b once.
        left, right = f"<left {len(node.ops)}>", f"<right {len(node.ops)}>"
        first = ast.copy_location(ast.Compare(load(left), node.ops[:1], [load(right)]), node)
        rest = ast.copy_location(ast.Compare(load(right), node.ops[1:], node.comparators[1:]), node)
        both = self.visit(ast.copy_location(ast.BoolOp(ast.And(), [first, rest]), node))
        operands = [self.visit(node.left), self.visit(node.comparators[0])]
        return at(node, ast.Call(thunk(both, left, right), operands, []))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        is_super = isinstance(node.func, ast.Name) and node.func.id == "super" and not node.args
        if is_super and self._first_parameter:
            # The bare form looks at its own frame, which in a branch is no longer the method's.
            node.args = [load("__class__"), load(self._first_parameter)]
        self.generic_visit(node)
        node.func = at(node, call("callee", node.func))
        return node

    def _keyed(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return at(node, call("keyed", node))

    visit_Set = visit_SetComp = visit_Dict = visit_DictComp = _keyed

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        node.iter = at(node.iter, call("unrolled", node.iter))
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = at(node, call("indexable", node.value))
        return node
