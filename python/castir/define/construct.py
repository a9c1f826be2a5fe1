"""Generates the constructor of an op."""

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from castir._native.extensible import type_key
from castir.bridge.types import current_context
from castir.builder.scope import Scope, current_scope, is_building, memo_of
from castir.casters.slots import AnyValue
from castir.define.constraints import Mismatch
from castir.define.fields import AttributeField, Field, ValueField
from castir.define.loading import require
from castir.define.members import MISSING
from castir.define.signature import Groups, Signature, result_types, to_group
from castir.errors import BuildError, at_user_line
from castir.passes.handles import live_operation

_create, _init_view = ir.Operation.create, ir.OpView.__init__
_InsertionPoint, _Location, _Value = ir.InsertionPoint, ir.Location, ir.Value


class _FromFactory:
    def __repr__(self) -> str:
        return "<factory>"


_FROM_FACTORY = _FromFactory()

_SOURCE = """
def __init__(self, {parameters}, loc=None, ip=None):
    try:
        _build(self, ({operands}), ({attributes}), ({results}), loc, ip)
    except Exception as _error:
        _explain(_error, self)
        raise
"""


def make_constructor(cls: Any) -> Callable[..., None]:
    """Return an `__init__` that takes the fields of `cls` in their order, as a dataclass's does."""
    signature: Signature = cls._signature
    fields = [field for field in signature.fields if field not in signature.regions]
    defaults = {field.name: _default(field) for field in fields}
    positional = [field for field in fields if not field.kw_only]
    # What may be absent may be left out, unless that would shift a later argument.
    for field in [*(f for f in fields if f.kw_only), *reversed(positional)]:
        if defaults[field.name] is MISSING and _is_optional(field):
            defaults[field.name] = None
        elif defaults[field.name] is MISSING and not field.kw_only:
            break
    # Python has no required positional parameter after one with a default.
    for index, field in enumerate(positional[1:], 1):
        if defaults[field.name] is MISSING and defaults[positional[index - 1].name] is not MISSING:
            del positional[index:]
            break

    def parameter(field: Field) -> str:
        has_default = defaults[field.name] is not MISSING
        return f"{field.name}=_defaults[{field.name!r}]" if has_default else field.name

    def names(group: Sequence[Field]) -> str:
        return "".join(f"{field.name}, " for field in group)

    keywords = [field for field in fields if field not in positional]
    source = _SOURCE.format(
        parameters=", ".join([*map(parameter, positional), "*", *map(parameter, keywords)]),
        operands=names(signature.operands.fields),
        attributes=names(signature.attributes),
        results=names(signature.results.fields),
    )
    namespace: dict[str, Any] = {"_build": _build, "_explain": explain, "_defaults": defaults}
    # The file name makes its frame one of castir's own.
    exec(compile(source, f"{__file__}:{cls.__name__}", "exec"), namespace)
    namespace["__init__"].__qualname__ = f"{cls.__qualname__}.__init__"
    return namespace["__init__"]  # type: ignore[no-any-return]


def _default(field: Field) -> object:
    has_factory = isinstance(field, AttributeField) and field.default_factory
    return _FROM_FACTORY if has_factory else field.default


def _is_optional(field: Field) -> bool:
    if isinstance(field, ValueField):
        return field.count == "optional"
    return isinstance(field, AttributeField) and field.is_optional


def explain(error: Exception, view: Any) -> None:
    """Name the op in `error`, and end its traceback at the user's line."""
    if isinstance(error, Mismatch):
        error.args = (f"'{view.OPERATION_NAME}' op {error}",)
    at_user_line(error)


class _Nowhere:
    """Stands for a scope where an op is built with no insertion point."""

    def __init__(self, context: ir.Context) -> None:
        self.context, self.memo = context, memo_of(context)

    def check(self, value: AnyValue) -> None:
        if value.context is not self.context:
            raise BuildError("this value belongs to another context, so it cannot be used here")

    def location(self) -> ir.Location:
        current = _Location.current
        is_chosen = current is not None and current != _Location.unknown(self.context)
        return current if current and is_chosen else self.memo.sites.locate()


def _place(loc: Any, ip: Any) -> Any:
    if loc is not None and not isinstance(loc, _Location):
        raise TypeError(f"loc must be an ir.Location, not {type(loc).__name__}")
    if ip is None and is_building():
        place: Any = current_scope()
    elif ip is None or ip is False:
        place = _Nowhere(current_context(loc and loc.context))
    elif isinstance(ip, _InsertionPoint):
        context = live_operation(ip.ref_operation or ip.block.owner).context
        place = ip if isinstance(ip, Scope) else Scope(ip.ref_operation or ip.block, context)
    else:
        raise TypeError(f"ip must be an ir.InsertionPoint or False, not {type(ip).__name__}")
    if loc is not None and loc.context is not place.context:
        raise BuildError("this location belongs to another context")
    return place


def _operand(field: ValueField, given: Any, place: Any) -> AnyValue:
    if isinstance(given, ir.Operation | ir.OpView) and len(live_operation(given).results) == 1:
        given = given.operation.result
    if not isinstance(given, _Value):
        raise Mismatch(f"{field.role} takes a value, not {type(given).__name__}")
    try:
        place.check(given)
    except BuildError as error:
        raise Mismatch(f"{field.role}: {error}") from None
    return given


def _sizes(groups: Groups, items: Sequence[Sequence[Any]], context: ir.Context) -> dict[str, Any]:
    if groups.sizes_attribute is None:
        return {}
    return {groups.sizes_attribute: ir.DenseI32ArrayAttr.get(list(map(len, items)), context)}


def _build(view: Any, operands: Any, values: Any, given: Any, loc: Any, ip: Any) -> None:
    signature: Signature = view._signature
    place = _place(loc, ip)
    context = place.context

    groups = None
    if signature.operands.varying:
        pairs = zip(signature.operands.fields, operands, strict=True)
        groups = [[_operand(f, item, place) for item in to_group(f, group)] for f, group in pairs]
        operands = [value for group in groups for value in group]
    else:
        pairs = zip(signature.operands.fields, operands, strict=True)
        operands = [_operand(field, item, place) for field, item in pairs]

    attributes = {}
    for named, value in zip(signature.attributes, values, strict=True):
        chosen = named.default_value(context) if value is _FROM_FACTORY else value
        if (attribute := named.encode(chosen, context)) is not None:
            attributes[named.name] = attribute

    results = tuple(
        None if item is None and field.is_inferred else result_types(field, item, context)
        for field, item in zip(signature.results.fields, given, strict=True)
    )
    # The checks and the inference depend on nothing else, so each distinct case runs once.
    key = (
        signature,
        type_key(operands),
        groups and tuple(map(len, groups)),
        results,
        *map(attributes.get, signature.deciding),
    )
    if (known := place.memo.get(key)) is None:
        require(type(view), context)
        groups = groups or [[value] for value in operands]
        types = [[value.type for value in group] for group in groups]
        resolved = signature.resolve(types, attributes, results, context)
        sizes = _sizes(signature.operands, groups, context)
        sizes |= _sizes(signature.results, resolved, context)
        known = place.memo[key] = [found for group in resolved for found in group], sizes
    attributes.update(known[1])
    op = _create(
        view.OPERATION_NAME,
        known[0],
        operands,
        attributes,
        None,
        len(signature.regions),
        loc or place.location(),
        isinstance(place, Scope) and place,
    )
    _init_view(view, op.operation)
