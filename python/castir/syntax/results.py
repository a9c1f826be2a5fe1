"""Converts what a function returns to what its annotation declares."""

from typing import Any

import numpy as np

from castir.builder.carry import leaves
from castir.builder.coercion import coerce
from castir.builder.functions import with_layout_of
from castir.builder.scope import is_building
from castir.builder.value_types import Foreign, Shaped, describe
from castir.syntax.signature import ABSENT, Static, is_container, is_open


def is_whole(declared: Any) -> bool:
    """Tell whether an annotation says all there is to know about the results."""
    return not any(map(is_open, leaves(declared)))


def convert(value: Any, declared: Any) -> Any:
    """Return `value` as the type `declared`: in a builder as IR values, and else as NumPy's."""
    if declared is ABSENT or isinstance(declared, Static):
        return value
    if declared is None:
        if value is not None:
            raise TypeError("the function is declared to return None, but returns a value")
        return None
    if isinstance(declared, tuple):
        if not isinstance(value, tuple) or len(value) != len(declared):
            raise TypeError(f"expected a tuple of {len(declared)} results, got {value!r:.80}")
        return getattr(value, "_make", tuple)(map(convert, value, declared))
    if value is None:
        raise TypeError(
            f"the function is declared to return {describe(declared)}, but may return None"
        )
    if is_container(declared):
        return declared(value)
    if is_building():
        return coerce(value, with_layout_of(declared, value))
    if isinstance(declared, Shaped):
        is_shared = declared.container.__name__ == "MemRef"
        return value if is_shared else np.asarray(value).astype(declared.element.dtype.numpy)
    return value if isinstance(declared, Foreign) else declared(value)


def flatten(returned: Any) -> list[Any]:
    """Return the results of the function in the IR: the leaves other than None."""
    return [leaf for leaf in leaves(returned) if leaf is not None]
