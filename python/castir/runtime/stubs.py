"""The LLVM IR that moves a function's arguments and results between registers and slots.

A slot holds a scalar or a vector as NumPy does, and an array as a memref descriptor in units of
its dtype. That stays true whatever type the lowering has given the value.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlir import ir

from castir.passes.plain.footprint import element_size, scalar_size
from castir.runtime.signature import Parameter, Signature
from castir.runtime.support.layout import MAX_RANK

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}

# What kernels call. LLVM inlines these, and so sees a fault as a cold branch that never returns.
PRELUDE = """
declare void @castir_fault(i64) noreturn cold nounwind
declare noalias align 64 ptr @castir_allocate(i64, i64)
    nounwind willreturn memory(inaccessiblemem: readwrite)
declare void @castir_deallocate(ptr captures(none))
    nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)
declare void @castir_call_back(ptr, ptr) nounwind

define void @castir_check(i1 %holds, i64 %fault) alwaysinline {
  br i1 %holds, label %pass, label %fail
fail:
  call void @castir_fault(i64 %fault)
  unreachable
pass:
  ret void
}
define void @castir_check_stack(i64 %limit, i64 %fault) alwaysinline {
  %pointer = call ptr @llvm.frameaddress(i32 0)
  %address = ptrtoint ptr %pointer to i64
  %holds = icmp ugt i64 %address, %limit
  call void @castir_check(i1 %holds, i64 %fault)
  ret void
}
define ptr @_mlir_memref_to_llvm_aligned_alloc(i64 %alignment, i64 %size) alwaysinline {
  %buffer = call ptr @castir_allocate(i64 %alignment, i64 %size)
  ret ptr %buffer
}
define void @_mlir_memref_to_llvm_free(ptr %buffer) alwaysinline {
  call void @castir_deallocate(ptr %buffer)
  ret void
}
"""


class CannotCross(Exception):
    """A type has no form that Python could pass or take."""


class Piece(NamedTuple):
    """A part of a lowered value that is one LLVM scalar or vector."""

    path: tuple[int, ...]
    type: str
    offset: int = 0
    stored_type: str = ""
    """Its type in the slot, if that is wider."""
    scale: int = 1
    """How many lowered elements make one of the dtype's, where the piece counts elements."""
    constant: int | None = None
    """Its value, if the slot does not hold it."""


class Crossing(NamedTuple):
    """How one value is lowered, and the room that its slot needs."""

    type: str
    pieces: list[Piece]
    slot_bytes: int
    stride: int = 0
    alignment: int = 1
    is_memref: bool = False


def _scalar(kind: ir.Type) -> tuple[str, str, int]:
    """Return the LLVM type of a number, the type that it is stored as, and its bytes."""
    text = ir.Type.__str__(kind)
    if text in _FLOATS:
        return _FLOATS[text], _FLOATS[text], scalar_size(kind)
    if text != "index" and not isinstance(kind, ir.IntegerType):
        raise CannotCross(text)
    bits = 64 if text == "index" else ir.IntegerType(kind).width
    size = -(-bits // 8)
    return f"i{bits}", f"i{8 * size}", size


def _value(kind: ir.Type) -> Crossing:
    if isinstance(kind, ir.ComplexType):
        part, _, size = _scalar(ir.ComplexType(kind).element_type)
        pieces = [Piece((index,), part, index * size) for index in (0, 1)]
        return Crossing(f"{{ {part}, {part} }}", pieces, 2 * size)
    if not isinstance(kind, ir.VectorType):
        scalar, stored, size = _scalar(kind)
        return Crossing(scalar, [Piece((), scalar, 0, stored)], size)
    *rows, lanes = ir.VectorType(kind).shape or [1]
    scalar, stored, size = _scalar(ir.VectorType(kind).element_type)
    whole = row = f"<{lanes} x {scalar}>"
    for count in reversed(rows):
        whole = f"[{count} x {whole}]"
    paths = enumerate(itertools.product(*map(range, rows)))
    pieces = [Piece(path, row, i * lanes * size, f"<{lanes} x {stored}>") for i, path in paths]
    return Crossing(whole, pieces, len(pieces) * lanes * size)


def _array(parameter: Parameter, kind: ir.Type) -> Crossing:
    if not isinstance(kind, ir.ShapedType):
        raise CannotCross(parameter.text)
    shaped = ir.ShapedType(kind)
    stride, part = element_size(shaped.element_type), shaped.element_type
    if isinstance(part, ir.VectorType):
        part = ir.VectorType(part).element_type
    elif isinstance(part, ir.ComplexType):
        part = ir.ComplexType(part).element_type
    alignment = min(scalar_size(part), 8)
    space = getattr(kind, "memory_space", None)
    pointer = f"ptr addrspace({space.value})" if isinstance(space, ir.IntegerAttr) else "ptr"
    if parameter.shape is None:
        pieces = [Piece((0,), "i64"), Piece((1,), "ptr", 8)]
        return Crossing("{ i64, ptr }", pieces, 8 * (5 + 2 * MAX_RANK), stride, alignment, True)
    rank = len(parameter.shape)
    if not shaped.has_rank or shaped.rank - rank not in (0, 1):
        raise CannotCross(parameter.text)
    scale = shaped.shape[-1] if shaped.rank > rank else 1
    pieces = [Piece((0,), pointer), Piece((1,), pointer, 8), Piece((2,), "i64", 16, scale=scale)]
    for field, first, factor, last in ((3, 3, 1, scale), (4, 3 + rank, scale, 1)):
        pieces += [Piece((field, i), "i64", 8 * (first + i), scale=factor) for i in range(rank)]
        pieces += [Piece((field, rank), "i64", constant=last)] * (shaped.rank - rank)
    lists = f", [{shaped.rank} x i64]" * 2 if shaped.rank else ""
    whole = f"{{ {pointer}, {pointer}, i64{lists} }}"
    return Crossing(whole, pieces, 8 * (3 + 2 * rank), stride * scale, alignment, True)


def crossing(parameter: Parameter, lowered: ir.Type) -> Crossing:
    """Return how `parameter` crosses, now that it has the type `lowered`."""
    if parameter.dtype is None:
        raise CannotCross(parameter.text)
    itemsize = parameter.dtype.numpy.itemsize
    if parameter.is_array:
        found = _array(parameter, lowered)
        # LLVM pads a vector to a power of two; the strides of an array of lanes can say that.
        has_lanes = parameter.dtype.numpy.subdtype is not None
        fits = found.stride == itemsize or (has_lanes and found.stride > itemsize)
    else:
        found = _value(lowered)
        fits = found.slot_bytes == itemsize * math.prod(parameter.shape or ())
    if not fits:
        raise CannotCross(f"{parameter.text}, which is lowered to {lowered} of another size")
    return found


class Place(NamedTuple):
    """Where a value's slot is, and how the lowering lays out the elements of an array."""

    offset: int
    stride: int
    alignment: int


class Stub:
    """Writes the stub of one function: an entry into it, or its body if it is a callback."""

    def __init__(self, signature: Signature, lowered: Sequence[Sequence[ir.Type]]) -> None:
        if list(map(len, signature)) != list(map(len, lowered)):
            raise CannotCross("a signature that the passes have changed")
        self.parameters = signature.arguments + signature.results
        crossings = list(map(crossing, self.parameters, itertools.chain(*lowered)))
        # The descriptor of an array that is passed by value takes its slot at first.
        sizes = (
            max(found.slot_bytes, 8 * (3 + 2 * len(parameter.shape or ()))) + 15 & -16
            for found, parameter in zip(crossings, self.parameters, strict=True)
        )
        *offsets, self.slot_bytes = itertools.accumulate(sizes, initial=0)
        slots = list(zip(crossings, offsets, strict=True))
        self.places = tuple(Place(at, found.stride, found.alignment) for found, at in slots)
        count = len(signature.arguments)
        self.arguments, self.results = slots[:count], slots[count:]
        returned = [found.type for found, _ in self.results]
        several = f"{{ {', '.join(returned)} }}"
        self.return_type = several if len(returned) > 1 else "".join(returned) or "void"
        self.parameter_types = [
            kind
            for found, _ in self.arguments
            for kind in ([p.type for p in found.pieces] if found.is_memref else [found.type])
        ]
        self.lines: list[str] = []

    @property
    def function_type(self) -> str:
        """The type that the function must have, as LLVM prints it."""
        return f"{self.return_type} ({', '.join(self.parameter_types)})"

    def entry(self, name: str, function: str) -> str:
        """Return the definition of `name`, which calls `function` on what its slots hold."""
        values = []
        for (found, offset), parameter in zip(self.arguments, self.parameters, strict=False):
            base = self._address("%slots", offset)
            if is_by_value(parameter):
                base = self._emit(f"load ptr, ptr {self._address(base, 8)}")
            pieces = [self._load(base, piece) for piece in found.pieces]
            values += pieces if found.is_memref else [self._join(found.type, found.pieces, pieces)]
        listed = ", ".join(map(" ".join, zip(self.parameter_types, values, strict=True)))
        call = f"call {self.return_type} {quote(function)}({listed})"
        if self.results:
            result = self._emit(call)
            for piece in self._result_pieces():
                self._store("%slots", piece, self._part(self.return_type, result, piece))
        else:
            self.lines.append(call)
        declaration = (
            f"declare {self.return_type} {quote(function)}({', '.join(self.parameter_types)})"
        )
        head = f"define void {quote(name)}(ptr noalias %slots) {{"
        return "\n".join([declaration, head, *self.lines, "ret void\n}\n"])

    def callback(self, name: str, handler: str) -> str:
        """Return the definition of `name`, which hands its slots to the Python object `handler`."""
        self.lines.append(f"%slots = alloca [{self.slot_bytes} x i8], align 16")
        names = [f"%p{index}" for index in range(len(self.parameter_types))]
        given = iter(names)
        for found, offset in self.arguments:
            base, whole = self._address("%slots", offset), "" if found.is_memref else next(given)
            for piece in found.pieces:
                value = next(given) if found.is_memref else self._part(found.type, whole, piece)
                self._store(base, piece, value)
        self.lines.append(f"call void @castir_call_back(ptr {quote(handler)}, ptr %slots)")
        pieces = list(self._result_pieces())
        result = self._join(self.return_type, pieces, [self._load("%slots", p) for p in pieces])
        listed = ", ".join(map(" ".join, zip(self.parameter_types, names, strict=True)))
        head = f"define {self.return_type} {quote(name)}({listed}) {{"
        end = f"ret {self.return_type} {result if self.results else ''}\n}}\n"
        return "\n".join([f"{quote(handler)} = external global i8", head, *self.lines, end])

    def _result_pieces(self) -> Iterator[Piece]:
        for index, (found, offset) in enumerate(self.results):
            outer = (index,) if len(self.results) > 1 else ()
            for piece in found.pieces:
                yield piece._replace(path=outer + piece.path, offset=offset + piece.offset)

    def _emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def _address(self, base: str, offset: int) -> str:
        return self._emit(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base

    def _load(self, base: str, piece: Piece) -> str:
        if piece.constant is not None:
            return str(piece.constant)
        stored = piece.stored_type or piece.type
        value = self._emit(f"load {stored}, ptr {self._address(base, piece.offset)}, align 1")
        if stored != piece.type:
            return self._emit(f"trunc {stored} {value} to {piece.type}")
        return value if piece.scale == 1 else self._emit(f"mul i64 {value}, {piece.scale}")

    def _store(self, base: str, piece: Piece, value: str) -> None:
        if piece.constant is not None:
            return
        stored = piece.stored_type or piece.type
        if stored != piece.type:
            value = self._emit(f"zext {piece.type} {value} to {stored}")
        elif piece.scale != 1:
            value = self._emit(f"sdiv i64 {value}, {piece.scale}")
        address = self._address(base, piece.offset)
        self.lines.append(f"store {stored} {value}, ptr {address}, align 1")

    def _part(self, kind: str, whole: str, piece: Piece) -> str:
        path = ", ".join(map(str, piece.path))
        return self._emit(f"extractvalue {kind} {whole}, {path}") if path else whole

    def _join(self, kind: str, pieces: list[Piece], values: list[str]) -> str:
        whole = "poison"
        for piece, value in zip(pieces, values, strict=True):
            if not piece.path:
                return value
            path = ", ".join(map(str, piece.path))
            whole = self._emit(f"insertvalue {kind} {whole}, {piece.type} {value}, {path}")
        return whole


def is_by_value(parameter: Parameter) -> bool:
    """Tell whether the function takes a value that Python holds in an array."""
    return parameter.form == "vector" or not (parameter.is_array or parameter.element.is_scalar)


def quote(name: str) -> str:
    """Spell a global name for LLVM."""
    return '@"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'
