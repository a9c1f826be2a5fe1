from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mlir import ir

# Takes the parsed parameters, as an ArrayAttr, to their canonical form. It refuses by raising.
_Reader: TypeAlias = Callable[[ir.Attribute], ir.Attribute]

def is_dialect_known(context: ir.Context, name: str, /) -> bool: ...

# Adding a name twice aborts.
def add_dialect(context: ir.Context, name: str, /) -> None: ...
def add_type(context: ir.Context, dialect: str, name: str, read: _Reader, /) -> ir.TypeID: ...
def add_attribute(context: ir.Context, dialect: str, name: str, read: _Reader, /) -> ir.TypeID: ...
def add_op(
    context: ir.Context,
    dialect: str,
    name: str,
    traits: Sequence[str],
    regions: int,
    deciding: Sequence[str],
    check_attributes: Callable[[ir.Attribute], object],
    check_types: Callable[[ir.Type, ir.Attribute], object],
    verifiers: Sequence[Callable[[ir.Operation], object]],
    /,
) -> None: ...

# Parameters are an ArrayAttr. The results are not downcast.
def get_type(dialect: str, name: str, parameters: ir.Attribute, /) -> ir.Type: ...
def get_attribute(dialect: str, name: str, parameters: ir.Attribute, /) -> ir.Attribute: ...
def type_parameters(type: ir.Type, /) -> ir.Attribute: ...
def attribute_parameters(attribute: ir.Attribute, /) -> ir.Attribute: ...

# Equal, within one context, for values of equal types.
def type_key(values: Sequence[ir.Value[Any]], /) -> bytes: ...

# The same, but a TypeError unless all are visible in `block`, ahead of `before`.
def visible_type_key(
    values: Sequence[ir.Value[Any]], block: ir.Block, before: ir.Operation | None, /
) -> bytes: ...
