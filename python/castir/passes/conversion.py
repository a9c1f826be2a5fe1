"""Lowering that changes types, which MLIR offers only in C++.

Patterns replace ops one at a time, between casts from the old types and back to them, so each sees
a valid module. Then the ops that only carry values change type in place, and the casts vanish.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from mlir import ir

from castir._native import queries, rewrite
from castir.bridge import to_attr
from castir.bridge.types import make_type
from castir.builder.scope import Scope, current_scope
from castir.builder.values import typed
from castir.casters.handles import is_live, live_operation
from castir.casters.slots import AnyValue
from castir.dialect.ops import element_of, with_element
from castir.dtypes import DType, dtype
from castir.errors import entry_point
from castir.passes.conversion_rules import CONSTANTS, carries_values, is_builtin, needs_generic_form
from castir.passes.failures import PassError, name_at
from castir.passes.manager import verify_ir

Pattern: TypeAlias = Callable[..., Any]
ConstantRule: TypeAlias = Callable[[Any, Any], Any]
_F = TypeVar("_F", bound=Callable[..., Any])

MAX_ROUNDS = 16
MAX_LISTED = 20


class TypeConversion:
    """A pass that replaces types, made from a function that maps one type.

    The function returns an `ir.Type`, a dtype, or None to keep the type. Vectors, tensors, memrefs,
    tuples and signatures follow their elements, and so do the ops that only carry values: calls,
    control flow, loads, stores, constants and globals. Any other op on such a type needs a pattern.

    >>> import castir as ct
    >>> @TypeConversion
    ... def to_fixed_point(type):
    ...     return ct.int32 if isinstance(type, ir.F32Type) else None
    >>> @to_fixed_point.pattern("arith.mulf")
    ... def multiply(op, lhs, rhs):
    ...     return lhs * rhs >> 8
    >>> with ct.Context():
    ...     module = ir.Module.parse('''func.func @square(%x: f32) -> f32 {
    ...         %0 = arith.mulf %x, %x : f32
    ...         return %0 : f32 }''')
    ...     to_fixed_point(module)
    ...     print(module.body.operations[0].type)
    (i32) -> i32
    """

    def __init__(self, rule: Callable[[Any], object]) -> None:
        if not callable(rule):
            raise TypeError(f"a TypeConversion is made from a function of a type, not {rule!r}")
        functools.update_wrapper(self, rule, ("__module__", "__name__", "__doc__"), ())
        del self.__wrapped__  # type: ignore[attr-defined]  # As a pass, it has its own signature.
        self._rule = rule
        self._patterns: dict[str, Pattern] = {}
        self._constant: ConstantRule | None = None

    @entry_point
    def pattern(self, *ops: type | str) -> Callable[[_F], _F]:
        """Register `function(op, *operands)` for op classes, op names, or all of a "dialect.*".

        `op` still has its old types; the operands are converted, typed values. The function builds
        and returns the new results, or NotImplemented. A pattern for one
        of MLIR's own ops is used only where that op has a type to convert.
        """
        names = [op if isinstance(op, str) else getattr(op, "OPERATION_NAME", None) for op in ops]
        if not names or not all(name and "." in name for name in names):
            raise TypeError(f"a pattern needs op classes or names such as 'arith.addf', got {ops}")

        def register(function: _F) -> _F:
            self._patterns.update(dict.fromkeys(map(str, names), function))
            return function

        return register

    def constant(self, function: _F) -> _F:
        """Register `function(attribute, new_type)`, which gives a constant's or a global's value.

        It returns an attribute, a number or an array. By default, or on None, the bits are kept.
        """
        self._constant = function
        return function

    def convert(self, old: ir.Type) -> Any:
        """Return the type that `old` becomes."""
        old = old.maybe_downcast()
        new = self._rule(old)
        if isinstance(new, ir.Type):
            return new.maybe_downcast()
        if new is not None:
            return make_type(dtype(new), True, old.context).maybe_downcast()
        if isinstance(old, ir.ShapedType):
            element = self.convert(old.element_type)
            return old if element == old.element_type else with_element(old, element)
        if isinstance(old, ir.FunctionType):
            inputs, results = ([*map(self.convert, side)] for side in (old.inputs, old.results))
            return ir.FunctionType.get(inputs, results, old.context)
        if isinstance(old, ir.TupleType):
            parts = [self.convert(old.get_type(i)) for i in range(old.num_types)]
            return ir.TupleType.get_tuple(parts, old.context)
        return old

    def changes(self, module: ir.Operation) -> dict[ir.Type, ir.Type]:
        """Return the types in `module` that change, and what each becomes."""
        pairs = ((old, self.convert(old)) for old in queries.types_in(module))
        return {old: new for old, new in pairs if old != new}

    @entry_point
    def __call__(self, module: ir.Module | ir.Operation | ir.OpView) -> None:
        """Convert `module` in place. A PassError lists the ops that are left."""
        root = live_operation(module)
        with root.context, root.location:
            changes = self.changes(root)
            own_ops = [name for name in self._patterns if not is_builtin(name)]
            if not changes and not (own_ops and queries.find_ops(root, own_ops)):
                return
            for old, new in changes.items():
                if self.convert(new) != new:
                    raise PassError(f"{old} converts to {new}, which would be converted again")
            self._convert_module(root, own_ops, changes)
            verify_ir(root, "the module does not verify after its types were converted")

    def _convert_module(
        self, root: ir.Operation, own_ops: list[str], changes: dict[ir.Type, ir.Type]
    ) -> None:
        for op in queries.find_ops(root, ["linalg.*"]):
            if needs_generic_form(op) and any(v.type in changes for v in op.operands):
                rewrite.generalize(op)

        # Users go first, so that a pattern can still look at the ops that define its operands.
        pending, declined = queries.find_ops(root, own_ops, [*changes]), []
        for _ in range(MAX_ROUNDS):
            declined += [op for op in reversed(pending) if not self._rewrite(op, changes)]
            left = {*filter(is_live, declined)}  # An op's hash changes with its operands.
            changes = self.changes(root)
            pending = [op for op in queries.find_ops(root, own_ops) if op not in left]
            if not pending:
                break
        else:
            raise PassError(f"the patterns keep making new {pending[0].name} ops", at=pending[0])

        remaining = queries.find_ops(root, own_ops, [*changes])
        carriers = [op for op in remaining if carries_values(op.name)]
        others = (op for op in remaining if not carries_values(op.name))
        # A pattern's own arithmetic on an old type is taken as meant.
        _refuse([op for op in others if op in left or not is_builtin(op.name)], changes)
        for op in carriers:
            if op.name in CONSTANTS:
                self._convert_constant(op, changes)
        rewrite.retype(carriers, [*changes.items()])
        rewrite.remove_idle_casts(root)

    def _rewrite(self, op: ir.Operation, changes: dict[ir.Type, ir.Type]) -> bool:
        """Apply the pattern of `op`, and tell whether the op is dealt with."""
        if not is_live(op):  # A pattern has erased it.
            return True
        name = op.name
        pattern = self._patterns.get(name)
        if pattern is None and not carries_values(name):
            pattern = self._patterns.get(name.partition(".")[0] + ".*")
        if pattern is None:
            return carries_values(name)
        with Scope.before(op):
            operands = [self._operand(value, changes) for value in op.operands]
            try:
                returned = pattern(op.opview, *operands)
            except Exception as error:
                error.add_note(f"while converting {name_at(op.name, op.location)}")
                raise
            if returned is NotImplemented:
                return carries_values(name)
            values = _as_list(returned)
            if len(values) != len(op.results):
                counts = f"{len(values)} values for its {len(op.results)} results"
                raise PassError(f"the pattern for {name} returned {counts}", at=op)
            for result, value in zip(op.results, values, strict=True):
                old = result.type
                new = changes.get(old, old)
                if not isinstance(value, ir.Value):
                    attributes = {"value": to_attr(value, new)}
                    value = current_scope().emit("arith.constant", [new], (), attributes).result
                if value.type != new:
                    raise PassError(f"the pattern for {name} gave {value.type}, not {new}", at=op)
                result.replace_all_uses_with(cast(value, old))
        op.erase()
        return True

    def _operand(self, value: AnyValue, changes: dict[ir.Type, ir.Type]) -> Any:
        old = value.type
        if old not in changes:
            return typed(value)
        element = self._rule(element_of(old))
        known = None if element is None or isinstance(element, ir.Type) else dtype(element)
        return typed(cast(value, changes[old]), known.element if isinstance(known, DType) else None)

    def _convert_constant(self, op: Any, changes: dict[ir.Type, ir.Type]) -> None:
        name = CONSTANTS[op.name]
        old = queries.attribute(op, name)
        if old is None or old == ir.UnitAttr.get():
            return
        new_type: Any = changes[op.result.type if op.results else op.attributes["type"].value]
        if isinstance(new_type, ir.MemRefType):
            new_type = ir.RankedTensorType.get(new_type.shape, new_type.element_type)
        new = self._constant and self._constant(old.maybe_downcast(), new_type)
        if new is None:
            new = rewrite.reinterpret(old, new_type)
        elif not isinstance(new, ir.Attribute):
            new = to_attr(new, element_of(new_type))
            new = new if new.type == new_type else rewrite.reinterpret(new, new_type)
        if new is None:
            way_out = "say what it becomes with the conversion's .constant"
            raise PassError(f"cannot keep this constant's bits as {new_type}; {way_out}", at=op)
        op.attributes[name] = new


def cast(value: AnyValue, target: ir.Type) -> Any:
    """Return `value` as a `target` that has, or will be converted to, the same bits."""
    if value.type == target:
        return value
    return current_scope().emit("builtin.unrealized_conversion_cast", [target], [value]).result


def _as_list(returned: object) -> Sequence[Any]:
    if isinstance(returned, ir.Operation | ir.OpView):
        returned = returned.results
    if isinstance(returned, list | tuple | ir.OpResultList):
        return [*returned]
    return [] if returned is None else [returned]


def _refuse(ops: list[ir.Operation], changes: Iterable[ir.Type]) -> None:
    if not ops:
        return
    first, *others = ops
    types = [t for t in queries.types_in(first) if t in changes]
    message = f"no pattern converts {first.name}" + (f", which uses {types[0]}" if types else "")
    message += "".join(f"\n  nor {name_at(op.name, op.location)}" for op in others[:MAX_LISTED])
    if len(others) > MAX_LISTED:
        message += f"\n  nor {len(others) - MAX_LISTED} more"
    raise PassError(message, at=first)
