"""Gives typed values Python's operators, NumPy's protocols and their methods of conversion."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from castir.builder import casts, rules, scalars
from castir.builder.annotations import resolve_element
from castir.builder.constants import as_operand, literal
from castir.builder.elementwise import apply, plan_for, power_operator
from castir.builder.memref import install_in_place_operators
from castir.builder.numpy_functions import FUNCTIONS
from castir.builder.primitives import Op
from castir.builder.python_numbers import OPERAND_CHECKS
from castir.builder.scope import is_building, make, require
from castir.builder.values import Numeric, Scalar
from castir.errors import BuildError, at_user_line, entry_point

BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
ORDER = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}

_same_value = ir.Value.__eq__


class _Shortcuts(dict[tuple[type, type], Any]):
    """For the pairs of operand classes where an operator is one op: what it takes to make it."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self.ufunc = ufunc

    def __missing__(self, classes: tuple[Any, Any]) -> Any:
        self[classes] = found = self._find(classes)
        return found

    def _find(self, classes: tuple[Any, Any]) -> Any:
        if not all(cls in (int, float) or issubclass(cls, Scalar) for cls in classes):
            return None
        keys = tuple(scalars.WeakFloat if cls is float else cls for cls in classes)
        keys = tuple(getattr(key, "_element", key) for key in keys)
        plan = plan_for(self.ufunc, keys, True)
        if (
            not isinstance(plan.recipe, Op)
            or plan.computed is not plan.outputs[0]
            or plan.inputs[0]._operand is None
            or (plan.is_python and self.ufunc.__name__ in OPERAND_CHECKS)
        ):
            return None
        left, right = map(_converter, classes, plan.inputs)
        return left, right, plan.computed, *plan.recipe


def _converter(cls: Any, target: Any) -> Callable[[Any], Any] | None:
    if cls is target:
        return None
    if cls in (int, float):
        return lambda number: literal(number, target)
    if cls._operand in rules.WEAK:
        return lambda value: casts.cast(value, target, checked=True)
    return casts.conversion(cls._element, target)


def _binary(ufunc: np.ufunc, *, reflected: bool = False, identity: bool | None = None) -> Any:
    """Return an operator; `identity` is its answer for two wrappers of one value, if it has one."""
    shortcuts = _Shortcuts(ufunc)

    def operator(x: Any, y: Any) -> Any:
        try:
            if reflected:
                x, y = y, x
            elif identity is not None and isinstance(y, ir.Value):
                if (is_same := _identify(x, y)) is not None:
                    return is_same == identity
            shortcut = shortcuts[type(x), type(y)]
            if shortcut is not None:
                left, right, result, name, predicate = shortcut
                if left is right is None:
                    return make(result, name, (x, y), predicate)
                try:
                    operands = left(x) if left else x, right(y) if right else y
                except OverflowError:
                    pass  # A comparison has an answer all the same; the rest raise again.
                else:
                    return make(result, name, operands, predicate)
            if as_operand(x if reflected else y) is None:
                return NotImplemented
            return apply(ufunc, x, y, is_operator=True)
        except Exception as error:
            at_user_line(error)
            raise

    return operator


def _identify(x: Any, y: Any) -> bool | None:
    """Tell whether `x` and `y` are one SSA value, or return None if `==` is to build an op."""
    is_same = bool(_same_value(x, y))
    if is_same and x is not y:
        # A cast that needs no op makes a wrapper too, and -1 is not its view as 255.
        is_cast = getattr(x, "_is_alias", False) or getattr(y, "_is_alias", False)
        signs_known = all(getattr(v, "_element", scalars.Signless)._operand for v in (x, y))
        if not (is_cast and signs_known):
            return True
    return None if is_building() else is_same


def _pow(x: Any, y: Any) -> Any:
    if as_operand(x) is None or as_operand(y) is None:
        return NotImplemented
    return power_operator(x, y)


def _astype(self: Any, dtype: Any, *, copy: bool = True) -> Any:
    """Convert to another dtype, as NumPy does. A complex number does not become real."""
    element = resolve_element(dtype)
    return casts.cast(self._snapshot() if copy else self, element)


def _view(self: Any, dtype: Any) -> Any:
    """Read the same bits as another dtype. This also settles an unknown sign."""
    return casts.reinterpret(self, resolve_element(dtype))


def _array_ufunc(_: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    if method != "__call__" or options or ufunc.signature:
        key = ufunc if method == "__call__" and ufunc.signature else (ufunc, method)
        if key not in FUNCTIONS:
            what = ", ".join(f"{option}=" for option in options) or method
            raise TypeError(f"castir does not support {ufunc.__name__} with {what}")
        return FUNCTIONS[key](*inputs, **options)
    return apply(ufunc, *inputs)


def _array_function(_: Any, function: Any, __: Any, arguments: Any, options: Any) -> Any:
    if function not in FUNCTIONS:
        raise TypeError(f"castir does not support {function.__module__}.{function.__name__}")
    return FUNCTIONS[function](*arguments, **options)


def _refuse(what: str, way_out: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise BuildError(f"an IR value is not known while building, so it is no {what}; {way_out}")

    return refuse


def _round(self: Any, ndigits: None = None) -> Any:
    if ndigits is not None:
        raise TypeError("castir does not support round with ndigits")
    return to_python_int(np.rint(self) if scalars.kind_of(self._element) == "f" else self)


def to_python_int(value: Any) -> Any:
    """Return `int(value)`: an index, or an error in the compiled code if there is none."""
    if scalars.kind_of(value._element) == "f":
        wide = casts.cast(value, scalars.f64) if value.dtype.bits < 32 else value
        require(abs(wide) < 2.0**63, ValueError, "cannot convert this float to a 64-bit integer")
    return casts.cast(value, scalars.index)


def _install() -> None:
    fast = {
        "__eq__": _binary(np.equal, identity=True),
        "__ne__": _binary(np.not_equal, identity=False),
        **{f"__{name}__": _binary(ufunc) for name, ufunc in (BINARY | ORDER).items()},
        **{f"__r{name}__": _binary(ufunc, reflected=True) for name, ufunc in BINARY.items()},
    }
    convert = "use .astype, or put this code in a ct.func"
    others: dict[str, Callable[..., Any]] = {
        **{
            f"__{name}__": functools.partial(apply, ufunc, is_operator=True)
            for name, ufunc in UNARY.items()
        },
        "__pow__": _pow,
        "__rpow__": lambda x, y: _pow(y, x),
        "__round__": _round,
        "astype": _astype,
        "view": _view,
        "conjugate": functools.partial(apply, np.conjugate, is_operator=True),
        "conj": functools.partial(apply, np.conjugate, is_operator=True),
        "__array_ufunc__": _array_ufunc,
        "__array_function__": _array_function,
        "__array__": _refuse("NumPy array", "use the NumPy functions that castir supports"),
        "__index__": _refuse(
            "Python index", "use ct.fori_loop, or `for ... in range(...)` in a ct.func"
        ),
        "__int__": _refuse("Python int", convert),
        "__float__": _refuse("Python float", convert),
        "__complex__": _refuse("Python complex", convert),
    }
    for name, method in (fast | {name: entry_point(f) for name, f in others.items()}).items():
        method.__name__, method.__qualname__ = name, f"Numeric.{name}"
        setattr(Numeric, name, method)
    for name, part in (("real", casts.real), ("imag", casts.imag)):
        setattr(Numeric, name, property(entry_point(part)))
    install_in_place_operators(
        {**{k: v for k, v in BINARY.items() if v.nout == 1}, "pow": np.power}
    )


_install()
