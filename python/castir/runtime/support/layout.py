"""What the support code reads: CPython's and NumPy's objects, and the plan of a call."""

import enum
from typing import NamedTuple

# Byte offsets. `VALUE` is that of a number's value, and of the first of an object's `__slots__`.
TYPE = 8
VALUE = object.__basicsize__
TUPLE_ITEMS = tuple.__basicsize__
BYTES_DATA = bytes.__basicsize__ - 1

# PyArrayObject_fields and PyArray_Descr, in NumPy's ndarraytypes.h.
ARRAY_DATA, ARRAY_RANK, ARRAY_SHAPE, ARRAY_STRIDES = range(VALUE, VALUE + 32, 8)
ARRAY_DTYPE, ARRAY_FLAGS = VALUE + 40, VALUE + 48
DTYPE_BYTE_ORDER = VALUE + 10
C_CONTIGUOUS, WRITEABLE = 0x1, 0x400
MAX_RANK = 64
# Places in the table of NumPy's C API, from __multiarray_api.h.
NUMPY_API = {
    "PyArray_Type": 2,
    "PyArray_Scalar": 60,
    "PyArray_NewCopy": 85,
    "PyArray_NewFromDescr": 94,
    "PyArray_SetBaseObject": 282,
}

# A memref's "allocated" pointer tells who owns it. An argument's is its array's address plus one.
GLOBAL_MEMORY = 0xDEADBEEF  # MLIR's own mark.
DYNAMIC = -(2**63)  # A size, stride or offset that may be anything; MLIR's own mark.
PACKED = DYNAMIC + 1  # A stride that is the product of the sizes after it.
UNRANKED = -1

DESCRIPTOR = ("allocated", "aligned", "offset")  # The sizes and the strides follow.
TARGET = ("plan", "fallback", "raise_fault", "owner")  # The items of an Entry's tuple.
# What the arrays of a call have in common: the largest dimension, the flags of them all, and
# whether any dynamic size is 1.
SUMMARY = ("largest", "flags", "has_unit_size")


class Plan(NamedTuple):
    """How to call one function. A `Slot` for each argument, then for each result, follows it."""

    arguments: int
    results: int = 0
    stub: int = 0
    slot_bytes: int = 0
    needs_frame: int = 0
    """Whether the code may allocate or fault."""
    foreign: int = 0
    """Whether memory from `malloc` in linked code may turn up."""
    keeps_memory: int = 0
    """Whether buffers may be kept from one call to the next."""
    short_size: int = 0
    """The GIL is released if an array has a dimension above this."""
    decline_contiguous: int = 0
    decline_unit_sizes: int = 0


class Kind(enum.IntEnum):
    """How a value crosses the boundary."""

    BITS = 0  # A scalar that Python's numbers do not become on the fast path.
    INTEGER = 1
    FLOAT32 = 2
    FLOAT64 = 3
    SMALL_FLOAT = 4
    MEMREF = 5
    TENSOR = 6
    BY_VALUE = 7  # A vector, or one element of a structured dtype.


class Slot(NamedTuple):
    """One argument or result. Types and dtypes are addresses, and 0 matches nothing."""

    kind: int
    offset: int
    """Its place in the buffer that the stub gets."""
    dtype: int
    size: int
    """The bytes of a scalar, or from one element to the next."""
    rank: int = 0
    lanes: int = 0
    lane_size: int = 0
    misalignment: int = 0
    """The bits of an address that must be clear."""
    flags: int = 0
    """An argument needs these flags. A result that is a global gets them."""
    start: int = 0
    """The memref's offset."""
    dimensions: int = 0
    """The distance from this slot to a size and a stride for each dimension."""
    dtype_class: int = 0
    other_dtype_class: int = 0
    scalar_type: int = 0
    int_type: int = 0
    integer_base: int = 0
    """Its subclasses are taken by their `__index__`."""
    float_type: int = 0
    float32_type: int = 0
    float64_type: int = 0
    bool_type: int = 0
    complex_type: int = 0
    constructor: int = 0
    lowest: int = 0
    highest: int = 0
    mask: int = -1
    """The bits of a scalar's first word that hold its value."""


PLAN_BYTES, SLOT_BYTES = 8 * len(Plan._fields), 8 * len(Slot._fields)


class Mismatch(enum.IntEnum):
    """Why an argument does not fit its slot."""

    NONE = 0
    TYPE = 1
    DTYPE = 2
    BYTE_ORDER = 3
    RANK = 4
    SHAPE = 5
    READ_ONLY = 6
    ALIGNMENT = 7
    LAYOUT = 8


class SupportFault(enum.IntEnum):
    """The faults that the support code finds. A kernel's own count from 0."""

    NONE = -1
    PYTHON = -2  # An exception is already set.
    BAD_FREE = -3
    DEAD_RESULT = -4
