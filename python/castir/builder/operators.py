"""Gives typed values Python's operators, NumPy's protocols and their methods of conversion."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from mlir import ir

from castir.builder import casts, scalars
from castir.builder.annotations import resolve_element
from castir.builder.constants import as_operand
from castir.builder.elementwise import power_operator
from castir.builder.memref import install_in_place_operators
from castir.builder.numpy_functions import FUNCTIONS
from castir.builder.scope import is_building, require
from castir.builder.shortcuts import binary, function_for, unary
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


def _reflected(operator: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: operator(y, x)


def _equality(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    compare = binary(ufunc, is_operator=True)

    def operator(x: Any, y: Any) -> Any:
        is_same = _identify(x, y) if isinstance(y, ir.Value) else None
        return compare(x, y) if is_same is None else is_same == (ufunc is np.equal)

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


def _pow(x: Any, y: Any, modulus: None = None) -> Any:
    if modulus is not None:
        raise TypeError("castir does not support pow with a modulus")
    if as_operand(x) is None or as_operand(y) is None:
        return NotImplemented
    return power_operator(x, y)


def _astype(self: Any, dtype: Any, *, copy: bool = True) -> Any:
    """Convert to another dtype, as NumPy does. A complex number does not become real."""
    try:
        element = resolve_element(dtype)
        if isinstance(self, Scalar):
            return casts.conversion(self._element, element)(self)
        return casts.cast(self._snapshot() if copy else self, element)
    except Exception as error:
        at_user_line(error)
        raise


def _view(self: Any, dtype: Any) -> Any:
    """Read the same bits as another dtype. This also settles an unknown sign."""
    return casts.reinterpret(self, resolve_element(dtype))


def _array_ufunc(_: Any, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    try:
        if method == "__call__" and not options and not ufunc.signature:
            return function_for(ufunc)(*inputs)
        key = ufunc if method == "__call__" and ufunc.signature else (ufunc, method)
        if key not in FUNCTIONS:
            what = ", ".join(f"{option}=" for option in options) or method
            raise TypeError(f"castir does not support {ufunc.__name__} with {what}")
        return FUNCTIONS[key](*inputs, **options)
    except Exception as error:
        at_user_line(error)
        raise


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


def _item(self: Any) -> Any:
    """Return a scalar as the value that stands for Python's own number."""
    if self.ndim:
        raise ValueError("item() takes a scalar or a 0-d array; index one element")
    number = self if isinstance(self, Scalar) else self[()]
    return casts.cast(number, scalars.scalar_class(type(number.dtype.type(0).item())))


def to_python_int(value: Any) -> Any:
    """Return `int(value)`: an index, or an error in the compiled code if there is none."""
    if scalars.kind_of(value._element) == "f":
        wide = casts.cast(value, scalars.f64) if value.dtype.bits < 32 else value
        require(abs(wide) < 2.0**63, ValueError, "cannot convert this float to a 64-bit integer")
    return casts.cast(value, scalars.index)


def _install() -> None:
    forward = {name: binary(ufunc, is_operator=True) for name, ufunc in (BINARY | ORDER).items()}
    # These end their own tracebacks, which spares them a call.
    quick: dict[str, Callable[..., Any]] = {
        **{f"__{name}__": operator for name, operator in forward.items()},
        **{f"__{name}__": unary(ufunc, is_operator=True) for name, ufunc in UNARY.items()},
        "astype": _astype,
        "_cast": casts.cast,
        "__array_ufunc__": _array_ufunc,
    }
    convert = "use .astype, or put this code in a ct.func"
    others: dict[str, Callable[..., Any]] = {
        **{f"__r{name}__": _reflected(forward[name]) for name in BINARY},
        "__eq__": _equality(np.equal),
        "__ne__": _equality(np.not_equal),
        "__pow__": _pow,
        "__rpow__": lambda x, y: _pow(y, x),
        "__round__": _round,
        "view": _view,
        "item": _item,
        "conjugate": unary(np.conjugate, is_operator=True),
        "conj": unary(np.conjugate, is_operator=True),
        "__array_function__": _array_function,
        "__array__": _refuse("NumPy array", "use the NumPy functions that castir supports"),
        "__index__": _refuse(
            "Python index", "use ct.fori_loop, or `for ... in range(...)` in a ct.func"
        ),
        "__int__": _refuse("Python int", convert),
        "__float__": _refuse("Python float", convert),
        "__complex__": _refuse("Python complex", convert),
    }
    for name, method in (quick | {name: entry_point(f) for name, f in others.items()}).items():
        method.__name__, method.__qualname__ = name, f"Numeric.{name}"
        setattr(Numeric, name, method)
    for name, part in (("real", casts.real), ("imag", casts.imag)):
        setattr(Numeric, name, property(entry_point(part)))
    install_in_place_operators(
        {**{k: v for k, v in BINARY.items() if v.nout == 1}, "pow": np.power}
    )


_install()
