"""Generates the constructor of an op."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mlir import ir

from castir._native.extensible import type_key, visible_type_key
from castir.builder.scope import Scope, current_scope, is_building, memo_of
from castir.casters.handles import OPS, check_live_value, live_operation
from castir.casters.slots import AnyValue
from castir.define.constraints import Mismatch
from castir.define.fields import AttributeField, Field, ValueField
from castir.define.loading import require
from castir.define.members import MISSING
from castir.define.signature import Groups, Signature, result_types, to_group
from castir.dialect.types import current_context
from castir.errors import BuildError, at_user_line


class _FromFactory:
    def __repr__(self) -> str:
        return "<factory>"


_FROM_FACTORY = _FromFactory()

# The checks and the inference depend only on what is in `_key`, so each distinct case runs once.
_SOURCE = """
def __init__(self, {parameters}, loc=None, ip=None):
    try:
        _place = _place_for(loc, ip)
        {take_operands}
        _attributes = {{}}
        {encode_attributes}
        _key = (_signature, _types, _counts, ({results}), {deciding})
        try:
            _known = _place.memo.get(_key)
        except TypeError:  # What is unhashable is no type, as _resolve will say.
            _known = None
        _result_types, _sizes = _known or _resolve(self, _key, _operands, _attributes, _place)
        if _sizes:
            _attributes.update(_sizes)
        _frame = _getframe(1)
        _where = _place.sites.get(_id(_frame.f_code) + _frame.f_lasti)
        if loc or not _where or _Location.current is not _place.default:
            _where = loc or _place.location()
        _ip = _place.detach(_operands) if _place.__class__ is _Nowhere else _place
        _op = _create(_name, _result_types, _operands, _attributes, None, {regions}, _where, _ip)
        _init_view(self, _op)
    except Exception as _error:
        _explain(_error, self)
        raise
"""
_RESULT = "None if {0} is None else _live({0}), "
_RESULTS = "_freeze(_fields[{0!r}], {0}), "
_TAKE_ANY = "_operands, _counts, _types = _gather(_signature, ({operands}), _place)"
# One call settles the usual case. `_gather` takes an op for its result, and names what is wrong.
_TAKE_FIXED = f"""_operands, _counts = ({{operands}}), ()
        try:
            _types = _visible_type_key(_operands, _place.block, _place.ref_operation)
        except (AttributeError, TypeError):
            {_TAKE_ANY}"""


def make_constructor(cls: Any) -> Callable[..., None]:
    """Return an `__init__` that takes the fields of `cls` in their order, as a dataclass's does."""
    signature: Signature = cls._signature
    operands = "".join(f"{field.name}, " for field in signature.operands.fields)
    taking = _TAKE_ANY if signature.operands.varying else _TAKE_FIXED
    parameters, defaults = _parameters(signature)
    source = _SOURCE.format(
        parameters=parameters,
        take_operands=taking.format(operands=operands),
        encode_attributes="\n        ".join(_encoding(signature.attributes)),
        results="".join(
            (_RESULTS if f.count == "variadic" else _RESULT).format(f.name)
            for f in signature.results.fields
        ),
        deciding="".join(f"_attributes.get({name!r}), " for name in signature.deciding),
        regions=len(signature.regions),
    )
    namespace: dict[str, Any] = {
        **globals(),
        "_Location": ir.Location,
        "_live": lambda given: live_operation(given) if isinstance(given, OPS) else given,
        "_getframe": sys._getframe,
        "_id": id,
        "_create": ir.Operation.create,
        "_defaults": defaults,
        "_explain": explain,
        "_fields": {field.name: field for field in signature.fields},
        "_init_view": ir.OpView.__init__,
        "_name": cls.OPERATION_NAME,
        "_signature": signature,
        "_visible_type_key": visible_type_key,
    }
    # The file name makes its frame one of castir's own.
    exec(compile(source, f"{__file__}:{cls.__name__}", "exec"), namespace)
    namespace["__init__"].__qualname__ = f"{cls.__qualname__}.__init__"
    return namespace["__init__"]  # type: ignore[no-any-return]


def _encoding(fields: Sequence[AttributeField]) -> Iterator[str]:
    for field in fields:
        name, known = field.name, f"_fields[{field.name!r}]"
        if field.default_factory:
            yield f"if {name} is _FROM_FACTORY: {name} = {known}.default_value(_place.context)"
        yield f"_attribute = {known}.encode({name}, _place.context)"
        yield f"if _attribute is not None: _attributes[{name!r}] = _attribute"


def _parameters(signature: Signature) -> tuple[str, dict[str, object]]:
    """Return the text of the constructor's parameters, and the defaults that it refers to."""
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

    keywords = [field for field in fields if field not in positional]
    return ", ".join([*map(parameter, positional), "*", *map(parameter, keywords)]), defaults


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
        error.__suppress_context__ = True
    at_user_line(error)


class _Nowhere:
    """Stands for a scope where an op is built with no insertion point."""

    def __init__(self, context: ir.Context, is_meant: bool) -> None:
        self.context, self.memo, self._is_meant = context, memo_of(context), is_meant
        self.sites: dict[int, ir.Location] = {}

    def check(self, value: AnyValue) -> None:
        if value.context is not self.context:
            raise BuildError("this value belongs to another context, so it cannot be used here")
        check_live_value(value)

    def detach(self, operands: Sequence[AnyValue]) -> bool:
        """Return MLIR's `ip` for a detached op. It aborts if such an op outlives its operands."""
        if operands and not self._is_meant:
            raise BuildError(
                "there is no place to put this op; build it inside `with b.function(...)`, "
                "a ct.func or `with ir.InsertionPoint(...)`"
            )
        return False

    def location(self) -> ir.Location:
        current = ir.Location.current
        is_chosen = current is not None and current != ir.Location.unknown(self.context)
        return current if current and is_chosen else self.memo.sites.locate()


def _place_for(loc: Any, ip: Any) -> Any:
    if loc is None and ip is None:
        try:
            return current_scope()
        except BuildError:
            pass
    if loc is not None and not isinstance(loc, ir.Location):
        raise TypeError(f"loc must be an ir.Location, not {type(loc).__name__}")
    if ip is None and is_building():
        place: Any = current_scope()
    elif ip is None or ip is False:
        place = _Nowhere(current_context(loc.context if loc else None), ip is False)
    elif isinstance(ip, ir.InsertionPoint):
        context = live_operation(ip.ref_operation or ip.block.owner).context
        place = ip if isinstance(ip, Scope) else Scope(ip.ref_operation or ip.block, context)
    else:
        raise TypeError(f"ip must be an ir.InsertionPoint or False, not {type(ip).__name__}")
    if loc is not None and loc.context is not place.context:
        raise BuildError("this location belongs to another context")
    return place


def _operand(field: ValueField, given: Any, place: Any) -> AnyValue:
    if not isinstance(given, ir.Value):
        is_op = isinstance(given, ir.Operation | ir.OpView)
        if not is_op or len(live_operation(given).results) != 1:
            raise Mismatch(f"{field.role} takes a value, not {type(given).__name__}")
        given = given.operation.result
    try:
        place.check(given)
    except BuildError as error:
        raise Mismatch(f"{field.role}: {error}") from None
    return given


def _gather(signature: Signature, given: Any, place: Any) -> tuple[list[AnyValue], object, bytes]:
    """Return the checked values of all the operand fields, how many each has, and their types."""
    values, counts = [], []
    for field, items in zip(signature.operands.fields, given, strict=True):
        group = to_group(field, items)
        counts.append(len(group))
        for item in group:
            values.append(_operand(field, item, place))
    return values, tuple(counts), type_key(values)


def _freeze(field: ValueField, given: Any) -> Sequence[Any] | None:
    return None if given is None else to_group(field, given)


def _sizes_of(
    groups: Groups, items: Sequence[Sequence[Any]], context: ir.Context
) -> dict[str, Any]:
    if groups.sizes_attribute is None:
        return {}
    return {groups.sizes_attribute: ir.DenseI32ArrayAttr.get(list(map(len, items)), context)}


def _resolve(view: Any, key: Any, operands: Any, attributes: Any, place: Any) -> Any:
    """Check a new case, and return its result types and the attributes that give group sizes."""
    signature, _, counts, given, *_ = key
    context, remaining = place.context, iter(operands)
    require(type(view), context)
    types = [[next(remaining).type for _ in range(n)] for n in counts or [1] * len(operands)]
    results = [
        None if item is None and field.is_inferred else result_types(field, item, context)
        for field, item in zip(signature.results.fields, given, strict=True)
    ]
    resolved = signature.resolve(types, attributes, results, context)
    sizes = _sizes_of(signature.operands, types, context)
    sizes |= _sizes_of(signature.results, resolved, context)
    answer = place.memo[key] = [found for group in resolved for found in group], sizes
    return answer
