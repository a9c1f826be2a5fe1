"""A typed MLIR builder for Python.

Public names load on first use, so a program that needs only dtypes never imports MLIR.
"""

import importlib as _importlib
import typing as _typing

from castir.dtypes import *
from castir.dtypes.lookup import add_resolver as _add_resolver
from castir.errors import *

if _typing.TYPE_CHECKING:
    from castir.arrays import *
    from castir.bridge import *
    from castir.builder import *
    from castir.casters import *
    from castir.define import *
    from castir.dialect import *
    from castir.drawing import *
    from castir.passes import *
    from castir.runtime import *
    from castir.syntax import *

# The layers of one stage load together: a Context applies casters that all three register.
_STAGES = (
    ("errors", "dtypes"),
    ("casters", "dialect", "bridge"),
    ("builder",),
    ("syntax",),
    ("passes",),
    ("define",),
    ("runtime",),
    ("arrays",),
    ("drawing",),
)
_SUBPACKAGES = ("taco", "testing")


def _cast_once_the_builder_is_loaded(value: object) -> object:
    """A program that only handles types never needs the builder, which is half of start-up."""
    from castir.builder.mlir_types import cast_value

    return cast_value(value)


def _exports(stage: tuple[str, ...]) -> dict[str, object]:
    layers = [_importlib.import_module(f"castir.{layer}") for layer in stage]
    if "casters" in stage:
        hook = layers[0].builtin_values
        hook.caster = hook.caster or _cast_once_the_builder_is_loaded
    return {name: getattr(layer, name) for layer in layers for name in layer.__all__}


def __dir__() -> list[str]:
    return sorted(name for stage in _STAGES for name in _exports(stage))


if not _typing.TYPE_CHECKING:  # Type checkers would take every misspelt name as valid.

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return __dir__()
        if name == "__version__":
            return _importlib.import_module("importlib.metadata").version("castir")
        # `from castir import <layer>` asks here first, maybe while that layer's importer loads.
        if name in _SUBPACKAGES or any(name in stage for stage in _STAGES):
            return _importlib.import_module(f"castir.{name}")
        if not name.startswith("_"):
            for stage in _STAGES:
                globals().update(_exports(stage))
                if name in globals():
                    return globals()[name]
        raise AttributeError(f"module 'castir' has no attribute {name!r}")


def _dtype_of_mlir_type(candidate: object) -> DType | None:
    if not hasattr(candidate, "_CAPIPtr"):
        return None
    from castir.bridge.types import resolve_dtype

    return resolve_dtype(candidate)


_add_resolver(_dtype_of_mlir_type)
