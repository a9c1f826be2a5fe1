"""The table of NumPy's ufuncs: for each, how it is built for each kind of element.

A key has the kind letters of the loop's inputs (b, i, u, f, c). An entry is one `Op`, or a function
of operands that have been cast already. What has no entry is refused.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from castir.builder import scalars
from castir.builder.casts import cast
from castir.builder.primitives import Op
from castir.builder.ufuncs import complexes, floats, integers

Recipe: TypeAlias = Op | Callable[..., Any]


def _compare(signed: int, unsigned: int, ordered: int) -> dict[str, Recipe]:
    return {
        "i": Op("arith.cmpi", signed),
        "bu": Op("arith.cmpi", unsigned),
        "f": Op("arith.cmpf", ordered),
    }


def _logical(combine: Callable[..., Any]) -> dict[str, Recipe]:
    return {"biufc": lambda *operands: combine(*(cast(x, scalars.boolean) for x in operands))}


def _extremum(which: str, on_floats: Recipe) -> dict[str, Recipe]:
    return {"i": Op(f"arith.{which}si"), "bu": Op(f"arith.{which}ui"), "f": on_floats}


def _rounding(name: str) -> dict[str, Recipe]:
    return {"biu": integers.identity, "f": Op(name)}


_ABS: dict[str, Recipe] = {
    "bu": integers.identity,
    "i": Op("math.absi"),
    "f": Op("math.absf"),
    "c": lambda z: np.hypot(z.real, z.imag),
}
_POWER: dict[str, Recipe] = {"iu": integers.power, "f": floats.power, "c": complexes.power}

_ROWS: dict[str, dict[str, Recipe]] = {
    "add": {
        "b": Op("arith.ori"),
        "iu": Op("arith.addi"),
        "f": Op("arith.addf"),
        "c": Op("complex.add"),
    },
    "subtract": {"iu": Op("arith.subi"), "f": Op("arith.subf"), "c": Op("complex.sub")},
    "multiply": {
        "b": Op("arith.andi"),
        "iu": Op("arith.muli"),
        "f": Op("arith.mulf"),
        "c": Op("complex.mul"),
    },
    "divide": {"f": Op("arith.divf"), "c": complexes.divide},
    "floor_divide": {"i": Op("arith.floordivsi"), "u": Op("arith.divui"), "f": floats.floor_divide},
    "remainder": {"i": integers.remainder, "u": Op("arith.remui"), "f": floats.remainder},
    "fmod": {"i": Op("arith.remsi"), "u": Op("arith.remui"), "f": Op("arith.remf")},
    "divmod": {"iuf": lambda x, y: (x // y, x % y)},
    "power": _POWER,
    "float_power": _POWER,
    "square": {"iufc": lambda x: x * x},
    "reciprocal": {"f": lambda x: 1 / x, "c": complexes.reciprocal},
    "negative": {"iu": integers.negative, "f": Op("arith.negf"), "c": Op("complex.neg")},
    "positive": {"iufc": integers.identity},
    "conjugate": {"iuf": integers.identity, "c": Op("complex.conj")},
    "absolute": _ABS,
    "fabs": _ABS,
    "sign": {"iu": integers.sign, "f": floats.numpy_sign},
    "gcd": {"iu": integers.gcd},
    "lcm": {"iu": integers.lcm},
    # Bits
    "bitwise_and": {"biu": Op("arith.andi")},
    "bitwise_or": {"biu": Op("arith.ori")},
    "bitwise_xor": {"biu": Op("arith.xori")},
    "invert": {"biu": integers.invert},
    "left_shift": {"iu": integers.shift("arith.shli")},
    "right_shift": {"i": integers.shift("arith.shrsi"), "u": integers.shift("arith.shrui")},
    "bitwise_count": {"iu": integers.bitwise_count},
    # Comparisons: the predicates are arith's. Only != holds for a NaN.
    "equal": {**_compare(0, 0, 1), "c": Op("complex.eq")},
    "not_equal": {**_compare(1, 1, 13), "c": Op("complex.neq")},
    "less": _compare(2, 6, 4),
    "less_equal": _compare(3, 7, 5),
    "greater": _compare(4, 8, 2),
    "greater_equal": _compare(5, 9, 3),
    "logical_and": _logical(np.bitwise_and),
    "logical_or": _logical(np.bitwise_or),
    "logical_xor": _logical(np.bitwise_xor),
    "logical_not": _logical(np.invert),
    "maximum": _extremum("max", floats.extremum(np.maximum, "arith.maximumf", 0.0)),
    "minimum": _extremum("min", floats.extremum(np.minimum, "arith.minimumf", -0.0)),
    "fmax": _extremum("max", Op("arith.maxnumf")),
    "fmin": _extremum("min", Op("arith.minnumf")),
    # Floats
    "isnan": {
        "biu": integers.always(False),
        "f": lambda x: x != x,
        "c": lambda z: np.isnan(z.real) | np.isnan(z.imag),
    },
    "isinf": {
        "biu": integers.always(False),
        "f": floats.in_float32(lambda x: abs(x) == math.inf),
        "c": lambda z: np.isinf(z.real) | np.isinf(z.imag),
    },
    "isfinite": {
        "biu": integers.always(True),
        "f": floats.in_float32(lambda x: abs(x) < math.inf),
        "c": lambda z: np.isfinite(z.real) & np.isfinite(z.imag),
    },
    "signbit": {"f": floats.signbit},
    "copysign": {"f": Op("math.copysign")},
    "nextafter": {"f": floats.nextafter},
    "heaviside": {"f": floats.heaviside},
    "modf": {"f": floats.modf},
    "floor": _rounding("math.floor"),
    "ceil": _rounding("math.ceil"),
    "trunc": _rounding("math.trunc"),
    "rint": {"f": Op("math.roundeven"), "c": complexes.on_parts(np.rint)},
    "deg2rad": {"f": floats.scaling(np.deg2rad)},
    "radians": {"f": floats.scaling(np.radians)},
    "rad2deg": {"f": floats.scaling(np.rad2deg)},
    "degrees": {"f": floats.scaling(np.degrees)},
    # Transcendentals
    "sqrt": {"f": Op("math.sqrt"), "c": complexes.in_double("complex.sqrt")},
    "cbrt": {"f": Op("math.cbrt")},
    "hypot": {"f": floats.hypot},
    "exp": {"f": Op("math.exp"), "c": complexes.in_double("complex.exp")},
    "exp2": {
        "f": Op("math.exp2"),
        "c": lambda z: np.exp(complexes.on_parts(lambda part: part * math.log(2))(z)),
    },
    "expm1": {"f": Op("math.expm1"), "c": complexes.expm1},
    "log": {"f": Op("math.log"), "c": complexes.in_double("complex.log")},
    "log2": {"f": Op("math.log2"), "c": complexes.log_in_base(2)},
    "log10": {"f": Op("math.log10"), "c": complexes.log_in_base(10)},
    "log1p": {"f": Op("math.log1p"), "c": complexes.log1p},
    "logaddexp": {"f": floats.log_of_sum(np.exp, 1)},
    "logaddexp2": {"f": floats.log_of_sum(np.exp2, math.log(2))},
    "sin": {"f": Op("math.sin"), "c": complexes.in_double("complex.sin")},
    "cos": {"f": Op("math.cos"), "c": complexes.in_double("complex.cos")},
    "tan": {"f": Op("math.tan"), "c": complexes.in_double("complex.tan")},
    "sinh": {"f": Op("math.sinh"), "c": complexes.sinh},
    "cosh": {"f": Op("math.cosh"), "c": lambda z: np.cos(complexes.times_i(z))},
    "tanh": {"f": Op("math.tanh"), "c": complexes.in_double("complex.tanh")},
    "arcsin": {"f": Op("math.asin")},
    "arccos": {"f": Op("math.acos")},
    "arctan": {"f": Op("math.atan")},
    "arctan2": {"f": Op("math.atan2")},
    "arcsinh": {"f": Op("math.asinh")},
    "arccosh": {"f": Op("math.acosh")},
    "arctanh": {"f": Op("math.atanh")},
    # scipy.special's
    "erf": {"f": Op("math.erf")},
    "erfc": {"f": Op("math.erfc")},
}

# These depend on the format itself, so they are not computed in a wider one.
NEVER_WIDENED = frozenset({"sign", "nextafter"})

RECIPES = {
    (name, kind): recipe
    for name, row in _ROWS.items()
    for kinds, recipe in row.items()
    for kind in kinds
}
