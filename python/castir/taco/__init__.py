"""Sparse tensor algebra in index notation, with PyTACO's spelling: `import castir.taco as pt`."""

from castir.dtypes import (
    bfloat16,
    bool,
    complex64,
    complex128,
    dtype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from castir.taco.formats import Format, ModeFormat, compressed, csc, csr, dense
from castir.taco.notation import (
    Access,
    Expression,
    IndexVar,
    absolute,
    ceil,
    floor,
    get_index_vars,
    sum_over,
)
from castir.taco.sugar import as_tensor, einsum, matmul, write
from castir.taco.tensors import Tensor

abs, sum = absolute, sum_over
Compressed, Dense = compressed, dense
access = Access
format = Format
index_expression = Expression
index_var = IndexVar
mode_format = ModeFormat
mode_format_pack = mode_ordering = tuple
tensor = Tensor

from_array = Tensor.from_array
from_sp_csc = Tensor.from_sp_csc
from_sp_csr = Tensor.from_sp_csr
read = Tensor.from_file
to_array = Tensor.to_array
to_sp_csc = Tensor.to_sp_csc
to_sp_csr = Tensor.to_sp_csr

__all__ = [
    "Compressed",
    "Dense",
    "abs",
    "access",
    "as_tensor",
    "bfloat16",
    "bool",
    "ceil",
    "complex64",
    "complex128",
    "compressed",
    "csc",
    "csr",
    "dense",
    "dtype",
    "einsum",
    "float16",
    "float32",
    "float64",
    "floor",
    "format",
    "from_array",
    "from_sp_csc",
    "from_sp_csr",
    "get_index_vars",
    "index_expression",
    "index_var",
    "int8",
    "int16",
    "int32",
    "int64",
    "matmul",
    "mode_format",
    "mode_format_pack",
    "mode_ordering",
    "read",
    "sum",
    "tensor",
    "to_array",
    "to_sp_csc",
    "to_sp_csr",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "write",
]


def __dir__() -> list[str]:
    return sorted(__all__)
