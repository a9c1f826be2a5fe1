"""Stand-ins for the functions that Python and NumPy do not let a value overload."""

import collections
import functools
import math
import operator
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any

import numpy as np

from castir.builder import maths, scalars, sizes
from castir.builder.carry import meet
from castir.builder.casts import cast
from castir.builder.coercion import coerce
from castir.builder.constants import operand
from castir.builder.control import fori_loop, truth
from castir.builder.memref import alloc
from castir.builder.operators import to_python_int
from castir.builder.primitives import op, select
from castir.builder.python_numbers import check_domain
from castir.builder.scope import require
from castir.builder.tensor import creation
from castir.builder.values import Array, Scalar
from castir.dtypes import dtype
from castir.errors import BuildError
from castir.syntax import effects, sequences
from castir.syntax.containers import has_values, keyed, search

# What these do is seen outside the program, or differs from call to call.
_VARYING_MODULES = {"_random", "numpy.random", "random", "secrets", "time"}
_IMPURE_MODULES = {"_io", "logging", "posix", *_VARYING_MODULES}
_IMPURE = {id(print), id(input), id(open)}
_EXAMPLES: dict[type, Any] = {sizes.Shape: (), sequences.Counted: range(0)}


def _on_values(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        return (replacement if has_values(arguments) else original)(*arguments, **options)

    return call


def _extremum(beats: Callable[[Any, Any], Any], name: str) -> Callable[..., Any]:
    def better(best: Any, other: Any) -> Any:
        if not has_values((best, other)):
            return other if beats(other, best) else best
        common = meet("the result", best, other)
        best, other = coerce(best, common), coerce(other, common)
        kind = scalars.kind_of(common)
        if kind in "iu":
            return op(f"arith.{name}{'s' if kind == 'i' else 'u'}i", best, other)
        return select(beats(other, best), other, best)  # A NaN wins only by coming first.

    def extremum(*candidates: Any, **options: Any) -> Any:
        if options:
            raise TypeError(f"castir does not support {name} with {'= or '.join(options)}=")
        if len(candidates) == 1 and (items := sequences.as_counted(candidates[0])) is not None:
            require(items.length > 0, ValueError, f"{name}() arg is an empty sequence")
            return fori_loop(
                1, items.length, lambda i, best: better(best, items.at(i)), items.at(0)
            )
        return functools.reduce(better, candidates if len(candidates) > 1 else candidates[0])

    return extremum


def _generator_aware(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Like `_on_values`, for a function whose one argument may be a generator of values."""
    dispatch = _on_values(original, replacement)

    def call(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == 1 and hasattr(arguments[0], "__next__"):
            arguments = (list(arguments[0]),)
        return dispatch(*arguments, **options)

    return call


def _sum(iterable: Any, start: Any = 0) -> Any:
    if (items := sequences.as_counted(iterable)) is not None:
        return fori_loop(0, items.length, lambda i, total: total + items.at(i), start)
    return sum(iterable, start)


def _length(sized: Any) -> Any:
    if isinstance(sized, sequences.Counted):
        return sized.length
    return sized.shape[0] if isinstance(sized, Array) and sized.ndim else len(sized)


def _stood_for(value: Any) -> Any:
    """Return an example of the object of Python's or NumPy's that `value` stands for."""
    if isinstance(value, Array):
        return np.empty(0)
    if type(value) in _EXAMPLES:
        return _EXAMPLES[type(value)]
    operand = getattr(value, "_operand", None) if isinstance(value, Scalar) else None
    return value if operand is None else getattr(operand, "type", operand)(0)


def _isinstance(candidate: Any, classes: Any) -> bool:
    return isinstance(candidate, classes) or isinstance(_stood_for(candidate), classes)


def _asking(question: Callable[..., Any]) -> Callable[..., Any]:
    return lambda value, *rest: question(_stood_for(value), *rest)


def _hashing(container: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **options: keyed(container(*arguments, **options))


def _errstate(**modes: Any) -> Any:
    if {"raise", "call"} & {*modes.values()}:
        raise BuildError("compiled code does not report floating-point errors; test the result")
    return np.errstate(**modes)


def _scalar(value: Any) -> Any:
    number = operand(value)
    if isinstance(number, Array) and number.ndim:
        raise TypeError("only a 0-d array can be converted to a Python number")
    return number[()] if isinstance(number, Array) else number


def _complex(real: Any, imag: Any = None) -> Any:
    if imag is None:
        return cast(_scalar(real), scalars.WeakComplex)
    parts = (cast(_scalar(part), scalars.WeakFloat) for part in (real, imag))
    return op("complex.create", *parts, result=scalars.WeakComplex)


def _from_math(name: str, ufunc: Any) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        if len(arguments) != getattr(ufunc, "nin", 1):
            raise TypeError(f"castir does not support math.{name} with {len(arguments)} arguments")
        operands = [cast(_scalar(argument), scalars.WeakFloat) for argument in arguments]
        result = ufunc(*operands)
        if scalars.kind_of(result._element) == "b":
            return cast(result, scalars.WeakBool)
        if name in ("floor", "ceil", "trunc"):
            is_whole = scalars.kind_of(_scalar(arguments[0])._element) != "f"
            return to_python_int(_scalar(arguments[0]) if is_whole else result)
        if name not in _TOTAL:
            check_domain(result, operands, f"math.{name}")
        return cast(result, scalars.WeakFloat)

    return function


def _allocator(fill: Any = None) -> Callable[..., Any]:
    def allocate(shape: Any, dtype: Any = None) -> Any:
        made = alloc(shape, float if dtype is None else dtype)
        if fill is not None:
            made.fill(fill)
        return made

    return allocate


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _allocator(fill_value)(shape, _dtype_of(fill_value) if dtype is None else dtype)


def _dtype_of(value: Any) -> Any:
    return dtype(value if hasattr(value, "dtype") else np.asarray(value))


def _like(allocate: Callable[..., Any], fixed: int = 0) -> Callable[..., Any]:
    """Return the `_like` form of a function that takes `fixed` arguments after the shape."""

    def allocate_like(model: Any, *arguments: Any, dtype: Any = None, shape: Any = None) -> Any:
        dtype = arguments[fixed] if len(arguments) > fixed else dtype
        shape = np.shape(model) if shape is None else shape
        return allocate(shape, *arguments[:fixed], _dtype_of(model) if dtype is None else dtype)

    return allocate_like


# The functions of `math` that have a finite result for all finite arguments.
_TOTAL = {"atan", "atan2", "asinh", "cbrt", "copysign", "cos", "erf", "erfc", "fabs", "sin", "tanh"}
_SAME_NAME = (
    "cbrt ceil copysign cos cosh degrees exp exp2 expm1 fabs floor fmod hypot isfinite isinf isnan "
    "log log10 log1p log2 nextafter radians sin sinh sqrt tan tanh trunc"
)
_MATH: dict[str, Any] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{
        f"a{n}": getattr(np, f"arc{n}")
        for n in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "pow": np.power,
    "erf": maths.erf,
    "erfc": maths.erfc,
}
_ON_VALUES: dict[Any, Callable[..., Any]] = {
    int: lambda value: to_python_int(_scalar(value)),
    operator.index: lambda value: sizes.as_value(sizes.as_size(value)),
    float: lambda value: cast(_scalar(value), scalars.WeakFloat),
    bool: lambda value: cast(truth(value), scalars.WeakBool),
    complex: _complex,
    sum: _sum,
    np.arange: creation.arange,
    np.array: creation.array,
    np.asarray: creation.asarray,
    **{getattr(math, name): _from_math(name, ufunc) for name, ufunc in _MATH.items()},
}
_STAND_INS: dict[Any, Callable[..., Any]] = {
    **{original: _on_values(original, own) for original, own in _ON_VALUES.items()},
    min: _generator_aware(min, _extremum(operator.lt, "min")),
    max: _generator_aware(max, _extremum(operator.gt, "max")),
    len: _length,
    isinstance: _isinstance,
    **{question: _asking(question) for question in (type, hasattr, np.isscalar)},
    **{kind: _hashing(kind) for kind in (set, frozenset, dict, collections.Counter)},
    np.errstate: _errstate,
    any: functools.partial(search, need_all=False),
    all: functools.partial(search, need_all=True),
    range: sequences.counted_range,
    enumerate: sequences.counted_enumerate,
    zip: sequences.counted_zip,
    reversed: sequences.counted_reversed,
    # A new array may be written to, so it is a MemRef.
    np.empty: _allocator(),
    np.zeros: _allocator(0),
    np.ones: _allocator(1),
    np.full: _full,
    np.empty_like: _like(_allocator()),
    np.zeros_like: _like(_allocator(0)),
    np.ones_like: _like(_allocator(1)),
    np.full_like: _like(_full, 1),
}
_BY_ID = {id(original): stand_in for original, stand_in in _STAND_INS.items()}


def callee(function: Any) -> Any:
    """Return what the rewritten code calls in place of `function`."""
    if id(function) in _BY_ID:
        return _BY_ID[id(function)]
    if isinstance(function, type) and issubclass(function, np.generic):
        return _on_values(function, lambda value: scalars.scalar_class(dtype(function))(value))
    is_builtin = isinstance(function, BuiltinMethodType)
    if is_builtin and isinstance(function.__self__, (dict, set, frozenset)):
        return functools.partial(_without_keys, function)
    if _is_impure(function):
        raise effects.side_effect(f"call {getattr(function, '__name__', function)}")
    # A ct.jit function is called in the IR, even if its arguments are all Python's.
    return getattr(function, "_as_func", function)


def _without_keys(method: Any, *arguments: Any, **options: Any) -> Any:
    keyed([first for first in arguments[:1] if not isinstance(first, (dict, list))])
    result = method(*arguments, **options)
    keyed(method.__self__ if method.__name__ == "update" else ())
    return result


def _is_impure(function: Any) -> bool:
    """Tell whether it matters that the call happens only once, while building."""
    if effects.in_region():
        return id(function) in _IMPURE or _is_from(function, _IMPURE_MODULES)
    return effects.in_jit() and _is_from(function, _VARYING_MODULES)


def _is_from(function: Any, modules: set[str]) -> bool:
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None) or type(owner).__module__
    return any(f"{module}.".startswith(f"{name}.") for name in modules)
