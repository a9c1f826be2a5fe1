"""`Tensor`: a shape, a format and a dtype, with entries that index notation assigns."""

import itertools
import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from castir.dtypes import DType
from castir.errors import at_user_line, entry_point
from castir.taco import files, storage
from castir.taco.evaluation import Plan, evaluate
from castir.taco.formats import Format, FormatLike, as_format, compressed, csc, csr, dense, order_of
from castir.taco.notation import Access, Expression, ExpressionLike, IndexVar, Number, as_expression
from castir.taco.precision import Array, convert, element_dtype
from castir.taco.sharing import checked, from_scipy, to_scipy
from castir.taco.sorting import Entries, sort_entries
from castir.taco.storage import Storage, pack

Path: TypeAlias = str | os.PathLike[str]
Key: TypeAlias = IndexVar | tuple[IndexVar, ...] | int | None

_numbers = itertools.count()


class Tensor:
    """A tensor of zeros with the given shape, or a scalar with the given value.

    `fmt` is a format, a list of modes or one mode for all levels: by default compressed, or dense
    if `is_dense`. An assignment is computed at once, into new arrays.

    >>> import castir.taco as pt
    >>> A, y, (i, j) = pt.tensor([2, 3]), pt.tensor([2], pt.dense), pt.get_index_vars(2)
    >>> A.insert([1, 2], 4)
    >>> y[i] = A[i, j] + 1
    >>> y.to_array()
    array([1., 5.], dtype=float32)
    """

    __slots__ = (
        "__weakref__",
        "_dtype",
        "_format",
        "_inserted",
        "_plan",
        "_shape",
        "_storage",
        "is_named",
        "name",
    )

    @entry_point
    def __init__(
        self,
        value_or_shape: Sequence[int] | Number | None = None,
        fmt: FormatLike | None = None,
        dtype: npt.DTypeLike | None = None,
        name: str | None = None,
        is_dense: bool = False,
    ) -> None:
        is_shaped = isinstance(value_or_shape, Sequence) or np.ndim(value_or_shape) > 0  # type: ignore[arg-type]
        self._shape = _as_shape(value_or_shape) if is_shaped else ()
        default = dense if is_dense else compressed
        self._format = as_format(default if fmt is None or not is_shaped else fmt, len(self._shape))
        if is_dense and not self._format.is_dense:
            raise ValueError(f"is_dense=True contradicts {self._format}")
        self._dtype = element_dtype("float32" if dtype is None else dtype)
        self.name, self.is_named = name or f"T{next(_numbers)}", bool(name)
        self._storage: Storage | None = None  # Zeros are not stored until they are read.
        self._inserted: list[tuple[tuple[int, ...], Any]] = []
        self._plan: Plan | None = None
        if not is_shaped and value_or_shape is not None:
            self.insert([], value_or_shape)  # type: ignore[arg-type]

    @classmethod
    def _of(cls, stored: Storage) -> Self:
        made = cls(stored.shape, stored.format, stored.dtype)
        made._storage = stored
        return made

    @classmethod
    @entry_point
    def from_array(cls, array: npt.ArrayLike, copy: bool = True) -> Self:
        """Return a dense tensor with the elements and the dtype of `array`.

        Without `copy`, it shares the memory of an array that is C-contiguous.
        """
        given = np.asarray(array)
        fmt, dtype = Format([dense] * given.ndim), element_dtype(given.dtype)
        if copy:
            return cls._of(storage.from_array(given, fmt, dtype))
        return cls._of(
            Storage(given.shape, fmt, dtype, np.require(given, dtype.numpy, ["C", "A"]).reshape(-1))
        )

    @classmethod
    @entry_point
    def from_coo(
        cls,
        coordinates: npt.ArrayLike,
        values: npt.ArrayLike,
        fmt: FormatLike = compressed,
        dtype: npt.DTypeLike = "float32",
        shape: Sequence[int] | None = None,
    ) -> Self:
        """Return a tensor with `values[n]` at `coordinates[n]`. Duplicates are summed.

        The shape is by default the smallest that holds the coordinates.
        """
        element, table = element_dtype(dtype), np.asarray(coordinates)
        numbers = convert(values, element)
        if table.ndim == 1 and not table.size:
            order = order_of(fmt) if shape is None else len(shape)
            table = np.empty((0, order or 0), np.int64)
        if table.ndim != 2 or table.dtype.kind not in "iu" or numbers.shape != table.shape[:1]:
            raise ValueError(
                "expected a row of integer coordinates for each value, got coordinates of "
                f"{table.dtype} with shape {table.shape} and values with shape {numbers.shape}"
            )
        columns = [column.astype(np.int64) for column in table.T]
        least = [int(column.max(initial=-1)) + 1 for column in columns]
        sizes = _as_shape(least if shape is None else shape)
        if len(sizes) != len(columns):
            raise ValueError(f"the shape {list(sizes)} does not have {len(columns)} axes")
        for column, size, needed in zip(columns, sizes, least, strict=True):
            if needed > size or column.min(initial=0) < 0:
                outside = table[(column < 0) | (column >= size)][0].tolist()
                raise ValueError(f"the coordinates {outside} are outside the shape {list(sizes)}")
        return cls._of(pack(sizes, as_format(fmt, len(sizes)), element, (columns, numbers)))

    @classmethod
    @entry_point
    def from_sp_csr(cls, matrix: Any, copy: bool = False) -> Self:
        """Return a SciPy matrix as a CSR tensor, sharing its arrays if they are canonical."""
        return cls._of(from_scipy(matrix, csr, copy))

    @classmethod
    @entry_point
    def from_sp_csc(cls, matrix: Any, copy: bool = False) -> Self:
        """Return a SciPy matrix as a CSC tensor, sharing its arrays if they are canonical."""
        return cls._of(from_scipy(matrix, csc, copy))

    @classmethod
    @entry_point
    def from_file(
        cls, filename: Path, fmt: FormatLike = compressed, dtype: npt.DTypeLike = "float32"
    ) -> Self:
        """Read a Matrix Market (.mtx) or FROSTT (.tns) file, which may be gzipped (.gz)."""
        return cls._of(files.read(filename, fmt, element_dtype(dtype)))

    @property
    def shape(self) -> list[int]:
        """The size of each axis."""
        return list(self._shape)

    @property
    def order(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._dtype

    @property
    def format(self) -> Format:
        """How the entries are stored."""
        return self._format

    @property
    @entry_point
    def ir(self) -> str:
        """The MLIR of the kernels of the last assignment."""
        if self._plan is None:
            raise ValueError(f"{self.name} has no kernel, since no expression was assigned to it")
        return str(self._plan.module())

    def is_dense(self) -> bool:
        """Tell whether every level is dense."""
        return self._format.is_dense

    def _current(self) -> Storage:
        """Return the storage, with all that has been inserted."""
        if self._storage is None or self._inserted:
            places = np.array([place for place, _ in self._inserted], np.int64)
            columns = list(places.reshape(len(places), self.order).T)
            values = np.array([value for _, value in self._inserted], self._dtype.numpy)
            if self._storage is not None:
                old_columns, old_values = checked(self._storage).nonzeros()
                columns = [np.concatenate(pair) for pair in zip(old_columns, columns, strict=True)]
                values = np.concatenate([old_values, values])
            self._storage = pack(self._shape, self._format, self._dtype, (columns, values))
            self._inserted = []
        return self._storage

    @entry_point
    def insert(self, coords: Sequence[int], val: Number) -> None:
        """Add `val` to the element at `coords`."""
        try:
            place = tuple(map(operator.index, coords))
        except TypeError:
            raise ValueError(f"coordinates are a list of integers, not {coords!r:.80}") from None
        if len(place) != self.order or not all(map(_is_within, place, self._shape)):
            raise ValueError(f"the coordinates {list(place)} are outside the shape {self.shape}")
        number = convert(val, self._dtype)
        if number.ndim:
            raise ValueError(f"expected one number, got {val!r:.80}")
        self._inserted.append((place, number[()]))

    def _access(self, key: Any) -> Access:
        indices = key if type(key) is tuple else (key,)
        for index in indices:
            if type(index) is not IndexVar:
                if not self._shape and (key is None or (type(key) is int and key == 0)):
                    return Access("load", (), (), self)
                raise ValueError(f"index a tensor with pt.get_index_vars, not {index!r:.80}")
        if len(indices) != len(self._shape):
            raise ValueError(f"{self.name} has {self.order} axes, but got {len(indices)} indices")
        return Access("load", (), indices, self)

    def __getitem__(self, key: Key) -> Access:
        try:
            return self._access(key)
        except Exception as error:
            at_user_line(error)
            raise

    def __setitem__(self, key: Key, value: ExpressionLike) -> None:
        try:
            left = self._access(key)
            if type(value) in (int, float) and value == 0:
                self._storage = self._plan = None
            else:
                right = value if isinstance(value, Expression) else as_expression(value)
                self._storage, self._plan = evaluate(
                    left, self._shape, self._format, self._dtype, right
                )
            self._inserted = []
        except Exception as error:
            at_user_line(error)
            raise

    @entry_point
    def evaluate(self, force_recompile: bool = False) -> None:
        """Store what has been inserted. Assignments need no call: they are computed at once."""
        self._current()

    compile = assemble = compute = pack = evaluate

    @entry_point
    def to_array(self) -> Array:
        """Return all the elements. Those of a dense tensor are not copied."""
        return checked(self._current()).to_array()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and not self.is_dense():
            raise ValueError("a sparse tensor cannot become an array without a copy")
        return np.array(self.to_array(), dtype, copy=copy)

    def _entries(self) -> Entries:
        return sort_entries(self._shape, *checked(self._current()).entries())

    @entry_point
    def get_coordinates_and_values(self) -> tuple[Array, Array]:
        """Return the stored entries in row-major order: a row of coordinates each, and values."""
        columns, values = self._entries()
        if not columns:
            return np.empty(0, np.int64), values.reshape(()).copy()
        return np.stack(columns, axis=1, dtype=np.int64), values.copy()

    def __iter__(self) -> Iterator[tuple[list[int], Any]]:
        columns, values = self._entries()
        return (([int(column[at]) for column in columns], x) for at, x in enumerate(values))

    @entry_point
    def get_scalar_value(self) -> Any:
        """Return the value of a tensor without axes."""
        if self._shape:
            raise ValueError(f"{self.name} is no scalar: its shape is {self.shape}")
        return self._current().values[0]

    @entry_point
    def to_sp_csr(self) -> Any:
        """Return a `scipy.sparse.csr_array`, which shares the arrays of a CSR tensor."""
        return to_scipy(self._current(), csr)

    @entry_point
    def to_sp_csc(self) -> Any:
        """Return a `scipy.sparse.csc_array`, which shares the arrays of a CSC tensor."""
        return to_scipy(self._current(), csc)

    @entry_point
    def to_file(self, filename: Path) -> None:
        """Write a .mtx or .tns file, gzipped if the name ends in .gz. It appears only if whole."""
        files.write(filename, checked(self._current()))

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Tensor._of,
            (self._current(),),
            (None, {"name": self.name, "is_named": self.is_named}),
        )

    def __repr__(self) -> str:
        return (
            f"tensor({self.shape}, {self._format}, dtype={self._dtype.name!r}, name={self.name!r})"
        )


def _is_within(coordinate: int, size: int) -> bool:
    return 0 <= coordinate < size


def _as_shape(sizes: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        raise ValueError(f"expected a list of sizes or a number, got {sizes!r:.80}") from None
    if not all(_is_within(size, storage.AXIS_LIMIT) for size in shape):
        raise ValueError(f"each size must be from 0 to below 2**62, unlike {list(shape)}")
    return shape
