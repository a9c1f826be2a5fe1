"""Constants: from Python and NumPy numbers and arrays to values."""

from typing import Any, NamedTuple

import numpy as np
from mlir import ir

from castir.bridge.constants import to_attr
from castir.builder import rules, scalars
from castir.builder.scope import Scope, current_scope, is_building, make
from castir.builder.value_types import Shaped, known_dtype
from castir.builder.values import Array, Numeric, Scalar, alias, typed
from castir.casters.handles import live_value
from castir.dtypes import dtype as find_dtype
from castir.errors import entry_point


def as_operand(candidate: Any) -> Any:
    """Return a typed value, a Python number, a NumPy scalar or array; or None for anything else."""
    if isinstance(candidate, Numeric) or type(candidate) in rules.WEAK:
        return candidate
    if isinstance(candidate, (ir.OpView, ir.Operation)):
        candidate = live_value(candidate)
    if isinstance(candidate, ir.Value):
        current_scope().check(candidate)  # Before its type is read: it may be stale.
        value = typed(candidate)
        return value if isinstance(value, Numeric) else None
    if isinstance(candidate, (np.ndarray, np.generic, int, float, complex)):
        return np.asarray(candidate)[()]
    return None


def operand(candidate: Any) -> Any:
    """Like `as_operand`, but raise for anything else."""
    found = as_operand(candidate)
    if found is None:
        shown = f"a value of type {candidate.type}" if isinstance(candidate, ir.Value) else None
        raise TypeError(f"expected a number or an array, got {shown or repr(candidate)[:80]}")
    return found


def element_of(number: Any) -> Any:
    """Return the scalar class of an operand or of its elements."""
    if isinstance(number, Numeric):
        return number._element
    kind = type(number)
    return scalars.scalar_class(kind if kind in rules.WEAK else find_dtype(number.dtype))


def literal_of(number: Any) -> Any:
    """Return the number that an operand is known to be while building, or None."""
    if isinstance(number, ir.Value):
        return getattr(number, "_literal", None)
    return None if isinstance(number, np.ndarray) else number


def literal(number: Any, element: Any, shaped: Shaped | None = None, shared: bool = True) -> Any:
    """Return `number` as a constant of the class `element`, or as a Vector of type `shaped`.

    Equal constants have one op if they are `shared`.
    """
    scope = current_scope()
    kind = type(number)
    key: tuple[Any, ...]
    if kind is int or (kind is float and (number > 0 or number < 0)):
        key = shaped or element, number
    else:  # 0.0 and -0.0 are equal, and NaNs are not.
        key = shaped or element, kind, np.array(number).tobytes()
    outer: Scope | None = scope if shared else None
    while outer is not None:
        found = outer.constants.get(key)
        if found is not None and found._scope.root is scope.root:
            return found
        outer = outer.parent
    recipe = scope.memo.constants.get(key)
    if recipe is None:
        recipe = scope.memo.constants[key] = _recipe(number, element, shaped)
    made = _emit(recipe)
    if shared:
        scope.constants[key] = made
    return made


class _Recipe(NamedTuple):
    value_type: Any
    name: str
    attributes: dict[str, ir.Attribute]
    number: Any
    converted: Any = None  # The type to convert to, if no attribute can hold that one.


def _emit(recipe: _Recipe) -> Any:
    made = make(recipe.value_type, recipe.name, (), recipe.attributes)
    if recipe.converted:
        made = make(recipe.converted, "castir.convert", (made,))
    made._literal = recipe.number
    return made


def _recipe(number: Any, element: Any, shaped: Shaped | None = None) -> _Recipe:
    scope = current_scope()
    if element._operand is None:
        attribute = _signless_attribute(number, element._bits, scope.context)
    else:
        d = element.dtype
        number = rules.to_numpy(number, d)
        if d.is_complex:
            parts = np.array([number]).view(d.component.numpy)
            both = ir.ArrayAttr.get([to_attr(part, context=scope.context) for part in parts])
            return _Recipe(element, "complex.constant", {"value": both}, number)
        if d.mlir_name.startswith("!"):
            exact = _recipe(number, scalars.f32, shaped and shaped.with_element(scalars.f32))
            return exact._replace(converted=shaped or element)
        if element is scalars.index:
            attribute = ir.IntegerAttr.get(scope.type(element), int(number))
        else:
            attribute = to_attr(number, signless=True, context=scope.context)
    if shaped is not None:
        attribute = ir.DenseElementsAttr.get_splat(scope.type(shaped), attribute)
    return _Recipe(shaped or element, "arith.constant", {"value": attribute}, number)


def _signless_attribute(number: Any, bits: int, context: ir.Context) -> ir.Attribute:
    if not -(1 << (bits - 1)) <= int(number) < 1 << bits:
        raise OverflowError(f"Python int {number} is out of bounds for i{bits}")
    return ir.Attribute.parse(f"{int(number)} : i{bits}", context)


def tensor_constant(array: Any, resource: str | None = None) -> Any:
    """Return a copy of a NumPy array as a constant Tensor."""
    from castir.builder.tensor import Tensor

    attribute = to_attr(array, resource=resource, signless=True, context=current_scope().context)
    return make(
        Shaped(Tensor, element_of(array), array.shape), "arith.constant", (), {"value": attribute}
    )


@entry_point
def constant(value: Any, dtype: Any = None, *, resource: str | None = None) -> Any:
    """Return a number as a scalar constant, and an array or a list as a constant Tensor.

    Without `dtype`, a Python number takes NumPy's default. `resource` names a `dense_resource` to
    hold a large array. Outside a builder the result is a NumPy scalar or array.
    """
    from castir.builder.annotations import resolve_element

    if isinstance(value, ir.Value):
        raise TypeError("a constant is made from a number or an array; use .astype on a value")
    element = None if dtype is None else resolve_element(dtype)
    if isinstance(value, (np.ndarray, list, tuple, np.void)) or hasattr(value, "__dlpack__"):
        array = np.asarray(value, None if element is None else element.dtype.numpy)
        return tensor_constant(array, resource) if is_building() else array.copy()
    number = operand(value)
    return (element or strong(element_of(number)))(number)


def strong(element: Any) -> Any:
    """Return the class that NumPy makes of a weak one, and any other as it is."""
    return element if element._operand is None else scalars.scalar_class(element.dtype)


def _construct(cls: Any, value: Any) -> Any:
    """Return `cls(value)`, which converts as `np.float32(value)` does."""
    element = getattr(cls, "_element", None)
    if element is None:
        raise TypeError(f"{cls.__name__} stands for many dtypes; call one, such as ct.f32")
    if not isinstance(value, ir.Value) and not is_building():
        number = rules.to_numpy(value, cls.dtype)
        return number.item() if cls._operand in rules.WEAK else number
    if isinstance(value, ir.Value) and cls is not element and not isinstance(value, Numeric):
        # A user's subclass, at work as a value caster.
        if live_value(value).type == element._mlir_type(value.context):
            return alias(value, cls)
    source = operand(value)
    if isinstance(source, np.ndarray):
        return constant(source, known_dtype(element))
    if isinstance(source, Numeric):
        made = source._cast(element, checked=True)
    else:
        made = literal(source, element, shared=False)
    return made if cls is element or isinstance(made, Array) else alias(made, cls)


Scalar._construct = classmethod(_construct)  # type: ignore[assignment]
