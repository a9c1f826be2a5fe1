"""What a function takes and gives, as plain data that needs no MLIR context."""

import keyword
from typing import NamedTuple

from mlir import ir

from castir.dtypes.core import DType, has_numpy
from castir.dtypes.lookup import dtype as find_dtype
from castir.errors import CompileError, DTypeError
from castir.passes.execution.survey import function_type, has_body
from castir.runtime.support.layout import DYNAMIC, MAX_RANK, PACKED


class Parameter(NamedTuple):
    """An argument or a result. `dtype` is None if it cannot cross to Python."""

    name: str
    text: str
    """The MLIR type."""
    form: str = "scalar"
    """One of "scalar", "vector", "memref" and "tensor"."""
    dtype: DType | None = None
    shape: tuple[int, ...] | None = ()
    """None if it is unranked."""
    strides: tuple[int, ...] = ()
    offset: int = 0

    @property
    def is_array(self) -> bool:
        """Whether it is passed as a memref."""
        return self.form in ("memref", "tensor")

    @property
    def element(self) -> DType:
        """The dtype, of a parameter that can cross."""
        if self.dtype is None:
            raise TypeError(f"{self.text} has no NumPy form")
        return self.dtype


class Signature(NamedTuple):
    """The arguments and the results of a function."""

    arguments: tuple[Parameter, ...]
    results: tuple[Parameter, ...]

    def __str__(self) -> str:
        arguments = ", ".join(f"{p.name}: {p.text}" for p in self.arguments)
        results = ", ".join(p.text for p in self.results)
        return f"({arguments}) -> " + (results if len(self.results) == 1 else f"({results})")


def read_signature(function: ir.Operation) -> Signature:
    """Return the signature of a `func.func`."""
    kind = function_type(function)
    inputs, results = list(kind.inputs), list(kind.results)
    result_names = [f"result{index}" for index in range(len(results))]
    return Signature(
        tuple(map(_read, _names(function, len(inputs)), inputs, _signs(function, "arg", inputs))),
        tuple(map(_read, result_names, results, _signs(function, "res", results))),
    )


def _names(function: ir.Operation, count: int) -> list[str]:
    defaults = [f"arg{index}" for index in range(count)]
    if not has_body(function):
        return defaults
    locations = [argument.location for argument in function.regions[0].blocks[0].arguments]
    given = [location.name_str if location.is_a_name() else "" for location in locations]
    names = [
        name if name.isidentifier() and not keyword.iskeyword(name) else default
        for name, default in zip(given, defaults, strict=True)
    ]
    return names if len(set(names)) == count else defaults


def _signs(function: ir.Operation, side: str, types: list[ir.Type]) -> list[DType | None]:
    if f"{side}_attrs" not in function.attributes:
        return [None] * len(types)
    rows = map(ir.DictAttr, ir.ArrayAttr(function.attributes[f"{side}_attrs"]))
    try:
        return [
            find_dtype(ir.StringAttr(row["castir.dtype"]).value) if "castir.dtype" in row else None
            for row in rows
        ]
    except ValueError as error:
        raise CompileError(f"{function.location}: castir.dtype is not valid: {error}") from None


def _read(name: str, kind: ir.Type, declared: DType | None) -> Parameter:
    text = ir.Type.__str__(kind)
    if not isinstance(kind, ir.ShapedType):
        return Parameter(name, text, "scalar", _dtype(kind, declared))
    shaped, form = ir.ShapedType(kind), text.partition("<")[0]
    dtype = _dtype(shaped.element_type, declared)
    if form not in ("vector", "memref", "tensor") or text.startswith("vector<["):
        return Parameter(name, text)
    if not shaped.has_rank:
        return Parameter(name, text, form, dtype, None, (PACKED,))
    shape, strides, offset = tuple(shaped.shape), (PACKED,) * shaped.rank, 0
    if shaped.rank > MAX_RANK or (form == "tensor" and ir.RankedTensorType(kind).encoding):
        return Parameter(name, text)
    if form == "memref":
        memref = ir.MemRefType(kind)
        if memref.affine_map != ir.AffineMap.get_identity(shaped.rank, kind.context) or (
            isinstance(memref.layout, ir.StridedLayoutAttr)
        ):
            try:
                given, offset = memref.get_strides_and_offset()
            except RuntimeError:  # An affine map that no strides can say.
                return Parameter(name, text)
            strides = tuple(given)
    return Parameter(name, text, form, dtype, shape, strides, 0 if offset == DYNAMIC else offset)


def _dtype(element: ir.Type, declared: DType | None) -> DType | None:
    try:
        found = find_dtype(element)
    except DTypeError:
        return None
    if found.element.value_bits in (80, 160) or not has_numpy(found):
        return None
    if declared is None or declared is found:
        return found
    if found.lanes > 1 and declared.is_scalar:
        declared = declared.with_lanes(found.lanes)
    if declared.lanes > 1 and found.is_scalar:
        declared = declared.element
    if (declared.value_bits, declared.lanes) != (found.value_bits, found.lanes):
        raise CompileError(f"castir.dtype = {declared.name!r} does not describe the type {element}")
    return declared
