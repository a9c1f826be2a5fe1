"""DType, and the interned instances: scalars, lanes, MX blocks and users' own."""

import builtins
import importlib
import operator
import sys
from typing import Any, NoReturn

import numpy as np

from castir.dtypes import table
from castir.dtypes.table import DataTypeCode, FloatFormat
from castir.errors import DTypeError, entry_point


class DType(str):
    """An element type, known to NumPy, DLPack and MLIR alike. Get one from `ct.dtype`.

    It is an interned string, so `is` compares two of them and NumPy takes a scalar one as it is.
    On a dtype with lanes or an MX format, `kind`, `value_bits`, `float_format` and the `is_...`
    tests of kind describe the `element`.

    >>> d = DType("bfloat16")
    >>> d == "bfloat16", d.bits, d.is_floating_point, d.with_lanes(4).itemsize
    (True, 16, True, 8)
    """

    __slots__ = (
        "abi_type",
        "bits",
        "block_size",
        "component",
        "dlpack",
        "element",
        "float_format",
        "hal_type",
        "is_block",
        "is_bool",
        "is_complex",
        "is_floating_point",
        "is_integer",
        "is_packed",
        "is_scalar",
        "is_signed",
        "itemsize",
        "kind",
        "lanes",
        "mlir_name",
        "name",
        "numpy",
        "scale",
        "type_code",
        "value_bits",
    )

    name: str
    """The name as a plain string."""
    numpy: np.dtype[Any]
    """The NumPy dtype: a subarray for lanes, a structure of bytes for packed and MX dtypes."""
    kind: str
    """One of "b", "i", "u", "f" and "c", or "V" for a dtype from `ct.register_dtype`."""
    bits: int
    """The width of one lane as DLPack counts it: 8 for bool, the whole block for an MX format."""
    value_bits: int
    """The bits of one element that carry its value: 1 for bool, 80 for longdouble."""
    lanes: int
    itemsize: int
    type_code: DataTypeCode | None
    dlpack: tuple[DataTypeCode, int, int] | None
    """DLPack's (code, bits, lanes)."""
    abi_type: str | None
    """IREE's signless ABI spelling."""
    hal_type: int | None
    """IREE's HAL element type number."""
    mlir_name: str | None
    """The text of the MLIR type; None if there is none, or only a user's own."""
    element: "DType"
    """The scalar dtype of a lane or of an MX element; a scalar is its own."""
    component: "DType | None"
    """The dtype of a complex number's two parts."""
    scale: "DType | None"
    """The dtype of an MX block's shared scale."""
    block_size: int | None
    """The number of elements in an MX block."""
    float_format: FloatFormat | None
    is_bool: bool
    is_integer: bool
    is_signed: bool
    """Whether it is a signed integer."""
    is_floating_point: bool
    is_complex: bool
    is_scalar: bool
    """Whether it is one of the built-in dtypes that hold a single number."""
    is_packed: bool
    """Whether it is sub-byte lanes that fill whole bytes."""
    is_block: bool

    def __new__(cls, description: object) -> "DType":
        from castir.dtypes.lookup import dtype

        return dtype(description)

    def __eq__(self, other: object) -> bool:
        """Also equal the scalar type, so that `x.dtype == np.float32` is as in NumPy."""
        if isinstance(other, builtins.type):
            return BY_SCALAR_TYPE.get(other) is self or (self.is_scalar and self.type is other)
        return str.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    @property
    def type(self) -> Any:
        """The NumPy scalar type, as on a NumPy dtype."""
        return self.numpy.type

    value = type  # PyTACO's name for it.

    def __repr__(self) -> str:
        return f"ct.dtype({self.name!r})"

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return DType, (self.name,)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: a DType is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot delete {name!r}: a DType is immutable")

    @entry_point
    def with_lanes(self, lanes: int) -> "DType":
        """Return the dtype with `lanes` lanes of this one's element; one lane is the element.

        >>> DType("int4").with_lanes(2).numpy
        dtype([('int4x2', 'u1')])
        """
        lanes = operator.index(lanes)
        element = self.element
        if self.is_block or not element.is_scalar:
            raise DTypeError(f"{self} cannot have lanes: only a built-in scalar dtype can")
        if not 1 <= lanes <= table.MAX_LANES:
            raise DTypeError(f"{element} cannot have {lanes} lanes: use 1 to {table.MAX_LANES}")
        if lanes == 1:
            return element
        name = f"{element}x{lanes}"
        return BY_NAME.get(name) or _make_lanes(name, element, lanes)

    @staticmethod
    @entry_point
    def from_dlpack(triple: tuple[int, int, int]) -> "DType":
        """Return the dtype of DLPack's (code, bits, lanes).

        >>> DType.from_dlpack((2, 16, 1))
        ct.dtype('float16')
        """
        try:
            code, bits, lanes = map(operator.index, triple)
        except (TypeError, ValueError):
            raise DTypeError(f"expected integers (code, bits, lanes), got {triple!r}") from None
        if (code, bits, 1) not in _BY_DLPACK:
            raise DTypeError(f"no dtype has the DLPack type code {code} and {bits} bits")
        return _BY_DLPACK[code, bits, 1].with_lanes(lanes)

    @staticmethod
    @entry_point
    def from_abi(abi_type: str) -> "DType":
        """Return the dtype of an IREE ABI spelling; these are signless, so integers come signed."""
        if abi_type not in _BY_ABI:
            raise DTypeError(f"no dtype has the ABI type {abi_type!r}; use {', '.join(_BY_ABI)}")
        return _BY_ABI[abi_type]

    @staticmethod
    @entry_point
    def from_hal(hal_type: int) -> "DType":
        """Return the dtype of an IREE HAL element type; signless integers come signed."""
        number = operator.index(getattr(hal_type, "value", hal_type))
        if number not in _BY_HAL:
            raise DTypeError(f"no dtype has the HAL element type {number:#010x}")
        return _BY_HAL[number]


class _WithoutNumPy(DType):
    """A dtype that this ml_dtypes or this platform lacks. All but its NumPy form still works."""

    __slots__ = ()

    @property
    def numpy(self) -> np.dtype[Any]:  # type: ignore[override]
        if self.element.value_bits in (80, 160):
            raise DTypeError(f"{self} has no NumPy dtype here: np.longdouble is not 80 bits wide")
        raise DTypeError(
            f"{self} has no NumPy dtype here: this ml_dtypes lacks {self.element}; "
            "upgrade ml_dtypes"
        )


class _Pending(DType):
    """One of ml_dtypes' dtypes, until that is imported. Importing it takes longer than MLIR.

    NumPy knows the name only after the import. It looks a name up in a dict, so hashing is the one
    sign that it has been given this dtype. A table built on import must therefore key on `d.name`.
    """

    __slots__ = ()

    @property
    def numpy(self) -> np.dtype[Any]:  # type: ignore[override]
        _load_ml_dtypes()
        return self.numpy

    def __hash__(self) -> int:
        _load_ml_dtypes()
        return str.__hash__(self)


BY_NAME: dict[str, DType] = {}
BY_SCALAR_TYPE: dict[object, DType] = {}
# Keyed by class: ml_dtypes' one-byte dtypes all hash alike, and the class ignores byte order.
BY_NUMPY_CLASS: dict[type, DType] = {}
# The NumPy dtypes that their class does not identify: structures, subarrays and users' own.
BY_NUMPY: dict[np.dtype[Any], DType] = {}


def has_numpy(d: DType) -> bool:
    """Tell whether the installed NumPy and ml_dtypes can hold `d`."""
    if type(d) is _Pending:
        _load_ml_dtypes()
    return type(d) is DType


def integer_range(d: DType) -> range:
    """Return the values of a bool or integer dtype."""
    low = -(1 << (d.value_bits - 1)) if d.is_signed else 0
    return range(low, low + (1 << d.value_bits))


def _set_class(d: DType, cls: type[DType]) -> None:
    vars(object)["__class__"].__set__(d, cls)


def _bind(d: DType, scalar_type: type[np.generic]) -> None:
    """Give a scalar dtype its NumPy form."""
    numpy = np.dtype(scalar_type)
    vars(DType)["numpy"].__set__(d, numpy)
    BY_SCALAR_TYPE[scalar_type] = BY_NUMPY_CLASS[type(numpy)] = d
    _set_class(d, DType)


def _load_ml_dtypes() -> None:
    ml_dtypes = importlib.import_module("ml_dtypes")
    for d in SCALARS:
        if type(d) is _Pending:
            if hasattr(ml_dtypes, d.name):
                _bind(d, getattr(ml_dtypes, d.name))
            else:
                _set_class(d, _WithoutNumPy)


def notice_ml_dtypes() -> None:
    """Enter ml_dtypes' types in the tables if the program has imported it."""
    if type(SCALARS[-1]) is _Pending and "ml_dtypes" in sys.modules:
        _load_ml_dtypes()


def _intern(
    name: str,
    numpy: np.dtype[Any] | None,
    kind: str,
    bits: int,
    *,
    lanes: int = 1,
    type_code: DataTypeCode | None = None,
    **facts: object,
) -> DType:
    made = str.__new__(_WithoutNumPy if numpy is None else DType, name)
    attributes = {
        **dict.fromkeys(DType.__slots__),
        **dict.fromkeys(("is_scalar", "is_packed", "is_block"), False),
        "name": name,
        "numpy": numpy,
        "kind": kind,
        "bits": bits,
        "value_bits": bits,
        "lanes": lanes,
        "itemsize": -(-bits * lanes // 8),
        "type_code": type_code,
        "dlpack": None if type_code is None else (type_code, bits, lanes),
        "element": made,
        "is_bool": kind == "b",
        "is_integer": kind in "iu",
        "is_signed": kind == "i",
        "is_floating_point": kind == "f",
        "is_complex": kind == "c",
        **facts,
    }
    for attribute, value in attributes.items():
        vars(DType)[attribute].__set__(made, value)
    # setdefault keeps one instance when two threads ask for the same new lanes.
    made = BY_NAME.setdefault(name, made)
    if numpy is not None and not made.is_scalar:
        BY_NUMPY[numpy] = made
    return made


def _make_scalar(row: table.Row) -> DType:
    made = _intern(
        row.name,
        None,
        row.kind,
        row.bits,
        type_code=row.type_code,
        value_bits=row.value_bits,
        mlir_name=row.mlir_name,
        abi_type=row.abi_type,
        hal_type=None if row.hal_class is None else row.hal_class << 24 | row.bits,
        float_format=row.float_format,
        component=None if row.component is None else BY_NAME[row.component],
        is_scalar=True,
    )
    if row.name not in vars(np):
        _set_class(made, _Pending)
    elif not row.name.endswith("longdouble") or np.finfo(np.longdouble).nmant == 63:
        _bind(made, getattr(np, row.name))
    return made


def _facts_of(element: DType) -> dict[str, Any]:
    shared = ("value_bits", "float_format", "component")
    return {"element": element, **{fact: getattr(element, fact) for fact in shared}}


def _byte_field(name: str, bits: int) -> tuple[Any, ...]:
    return (name, "u1") if bits <= 8 else (name, "u1", -(-bits // 8))


def _make_lanes(name: str, element: DType, lanes: int) -> DType:
    numpy: np.dtype[Any] | None
    is_packed = element.bits < 8 and element.bits * lanes % 8 == 0
    if element.bits < 8:
        numpy = np.dtype([_byte_field(name, element.bits * lanes)])
        mlir_name = f"!castir.packed<{lanes} x {element.mlir_name}>" if is_packed else None
    else:
        numpy = np.dtype((element.numpy, (lanes,))) if has_numpy(element) else None
        mlir_name = None if element.is_complex else f"vector<{lanes}x{element.mlir_name}>"
    return _intern(
        name,
        numpy,
        element.kind,
        element.bits,
        lanes=lanes,
        type_code=element.type_code,
        mlir_name=mlir_name,
        is_packed=is_packed,
        **_facts_of(element),
    )


def _make_block(name: str, element: DType) -> DType:
    scale, size = BY_NAME[table.MX_SCALE], table.MX_BLOCK_SIZE
    return _intern(
        name,
        np.dtype([_byte_field("scale", scale.bits), _byte_field(name, size * element.bits)]),
        element.kind,
        scale.bits + size * element.bits,
        mlir_name=f"!castir.block<{size} x {element.mlir_name}, {scale.mlir_name}>",
        scale=scale,
        block_size=size,
        is_block=True,
        **_facts_of(element),
    )


def make_user_dtype(name: str, numpy: np.dtype[Any]) -> DType:
    """Intern a dtype for a user's own NumPy dtype, in place of any that had the name."""
    previous = BY_NAME.pop(name, None)
    if previous is not None:
        BY_NUMPY.pop(previous.numpy, None)
    return _intern(name, numpy, "V", 8 * numpy.itemsize)


SCALARS = tuple(_make_scalar(row) for row in table.ROWS)
MX_FORMATS = tuple(_make_block(name, BY_NAME[of]) for name, of in table.MX_ELEMENTS.items())
notice_ml_dtypes()

# C's long and long long are two NumPy types of one width, and on some platforms so are the doubles.
for _code in np.typecodes["AllInteger"] + "gG":
    _numpy = np.dtype(_code)
    if _numpy.name in BY_NAME:
        BY_SCALAR_TYPE[_numpy.type] = BY_NUMPY_CLASS[type(_numpy)] = BY_NAME[_numpy.name]
for _python in (bool, int, float, complex):
    BY_SCALAR_TYPE[_python] = BY_NAME[np.dtype(_python).name]

_BY_DLPACK: dict[tuple[int, int, int], DType] = {d.dlpack: d for d in SCALARS if d.dlpack}
_BY_ABI = {d.abi_type: d for d in SCALARS if d.abi_type and d.kind != "u"}
_BY_HAL = {d.hal_type: d for d in SCALARS if d.hal_type} | {
    table.HAL_SIGNLESS_INTEGER << 24 | d.bits: d for d in SCALARS if d.hal_type and d.is_signed
}
