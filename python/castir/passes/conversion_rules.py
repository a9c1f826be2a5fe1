"""Which of MLIR's own ops mean the same on any element type."""

import functools

from mlir import ir

# The dialects whose ops move values without looking at them, and the exceptions both ways.
_CARRYING_DIALECTS = frozenset(
    {"affine", "bufferization", "builtin", "cf", "func", "memref", "scf", "tensor", "ub", "vector"}
)
_COMPUTING = frozenset(
    {"memref.atomic_rmw", "vector.contract", "vector.fma", "vector.multi_reduction"}
    | {"vector.outerproduct", "vector.print", "vector.reduction", "vector.scan"}
)
# Their bodies are written out, or compute nothing.
_FREE_FORM = frozenset(
    f"linalg.{name}"
    for name in ("generic", "map", "reduce", "broadcast", "transpose", "pack", "unpack", "yield")
)
_COPIES = frozenset({"linalg.fill", "linalg.copy"})
_CARRYING = _FREE_FORM | _COPIES | {"arith.constant", "arith.select"}
_DIALECTS = _CARRYING_DIALECTS | {"arith", "complex", "index", "linalg", "math"}

CONSTANTS = {"arith.constant": "value", "memref.global": "initial_value"}
"""The ops that hold data, and the attribute in which they do."""


def is_builtin(name: str) -> bool:
    """Tell whether an op of this name may stay where it has no type to convert."""
    return name.partition(".")[0] in _DIALECTS


@functools.cache
def carries_values(name: str) -> bool:
    """Tell whether an op of this name only needs its types changed."""
    in_dialect = name.partition(".")[0] in _CARRYING_DIALECTS
    return name in _CARRYING or (in_dialect and name not in _COMPUTING)


def needs_generic_form(op: ir.Operation) -> bool:
    """Tell whether a linalg op's arithmetic follows from its name and its element types."""
    if op.name in _COPIES:
        return len(op.regions[0].blocks[0].operations) > 1  # It casts.
    return op.name not in _FREE_FORM
